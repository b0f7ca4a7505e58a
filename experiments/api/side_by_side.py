"""Whole runs at once, one on each worker. That scales better than sharing each run's turns."""

import asyncio
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from harp.agents.blocking import wait_for
from harp.experiments.api.run import Fork, start
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import fingerprints
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.runner.executors import bundle
from harp.experiments.runner.executors.engines import DaskEngine, Engine, ProcessEngine
from harp.experiments.runner.launch import keep_dataset
from harp.experiments.runner.progress import Progress, Watcher
from harp.experiments.runner.temporary import temporary_folder
from harp.protocols import Stopped
from harp.protocols.errors import Unavailable
from harp.store import Store


class Job(NamedTuple):
    dataset: Dataset
    settings: Settings
    name: str
    key: str
    fork: Fork | None
    facts: dict[str, Any]
    made: float
    """When its name was found to be free."""


def can_go_alone(settings: Settings, fork: Fork | None) -> bool:
    """A chat model's budget and limits need one driver, and a cluster has no store to fork from."""
    return not settings.uses_chat and (not fork if settings.cluster else settings.workers > 1)


def side_by_side(jobs: Sequence[Job], store: Path, watch: Watcher | None) -> dict[str, Unavailable]:
    """Makes each run in the store, and returns by name why any could not be made."""
    Store(store, create=True).close()
    try:
        return wait_for(_share_out(jobs, store, watch))
    except KeyboardInterrupt:
        raise Stopped("Interrupted.") from None


async def _share_out(
    jobs: Sequence[Job], store: Path, watch: Watcher | None
) -> dict[str, Unavailable]:
    cluster, workers = jobs[0].settings.cluster, min(jobs[0].settings.workers, len(jobs))
    engine: Engine = DaskEngine(cluster) if cluster else ProcessEngine(workers)
    waiting, absent, done = iter(jobs), dict[str, Unavailable](), 0

    async def take_jobs() -> None:
        nonlocal done
        for job in waiting:
            if watch:
                watch(
                    Progress(f"{len(jobs)} runs, side by side", 0, "runs", done, len(jobs), 0, None)
                )
            alone = job.settings.model_copy(update={"workers": 1, "cluster": ""})
            code, hashes = (
                bundle.pack({}, alone, None, is_remote=bool(cluster)),
                fingerprints(alone),
            )
            where = None if cluster else store.resolve()
            try:
                made = await engine.run(
                    partial(_play, job._replace(settings=alone), code, hashes, where)
                )
            except Unavailable as error:
                absent[job.name] = error
            else:
                if made:
                    _take(made, job.dataset, alone, store)
            done += 1

    takers: list[asyncio.Task[None]] = []
    try:
        await engine.open()
        takers += [asyncio.create_task(take_jobs()) for _ in range(await engine.size())]
        await asyncio.gather(*takers)
    finally:
        for each in takers:
            each.cancel()
        await engine.aclose()
    return absent


def _play(job: Job, code: bytes, hashes: dict[str, str], store: Path | None) -> bytes | None:
    """In a worker. On another machine it uses a store of its own, which it sends back."""
    known: dict[str, Any] = {"fingerprints": hashes, "key": job.key, **job.facts}
    with ExitStack() as lasting:
        _, moved, _ = bundle.unpack(code, lasting)
        if store:
            with Store(store) as opened:
                records = (each for each in opened.runs.all() if each.name == job.name)
                if any(each.status == "stopped" and each.created > job.made for each in records):
                    opened.runs.delete(job.name)  # it was begun by a worker that has died
            start(job.dataset, job.settings, job.name, store, fork=job.fork, **known)
            return None
        folder = lasting.enter_context(temporary_folder())
        own = start(job.dataset, moved, job.name, folder / "own.db", **known)
        with Store(own.store) as opened:
            opened.copy(sent := folder / "sent.db")
        return sent.read_bytes()


def _take(made: bytes, dataset: Dataset, settings: Settings, store: Path) -> None:
    with temporary_folder() as folder:
        (path := folder / "sent.db").write_bytes(made)
        with Store(path) as sent, Store(store) as opened:
            kept = keep_dataset(opened, dataset)
            opened.take(sent, kept, settings=settings.model_dump(mode="json"))
