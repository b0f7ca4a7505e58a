"""The loop that every trained model shares: steps, checks on the warm-up cases, an early stop."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import torch
from pydantic import JsonValue
from torch import Tensor, nn

from harp.agents.recommenders.model import Arrays, Model
from harp.agents.recommenders.trained.settings import Trained
from harp.agents.steps import report_steps
from harp.graph.matrix import Floats, Ints, Matrix
from harp.protocols import Address, InputError, WarmupRecord, World, keyed_hash

MOST_CHECKED = 2000
CHECKED_AT_ONCE = 250


class Network(nn.Module, ABC):
    @abstractmethod
    def loss(self, known: Matrix, batch: int, draw: np.random.Generator) -> Tensor: ...

    @abstractmethod
    def scores(self, known: Matrix, users: Ints) -> Tensor:
        """For each of these users, a score for every item."""

    def tensor(self, array: Any) -> Tensor:
        return torch.as_tensor(array, device=next(self.parameters()).device)

    def optimiser(self, rate: float) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), rate)


N = TypeVar("N", bound=Network)


def train(
    make: Callable[[Matrix], N], settings: Trained, world: World, records: Sequence[WarmupRecord]
) -> tuple[N, dict[str, JsonValue]]:
    """Learns from the edges known before warm-up, and keeps the weights best on its first round."""
    cases = [record for record in records if record.round == 1]
    if not cases:
        raise InputError("A trained model stops early on warm-up cases. Set warmup_rounds to 1.")
    cases.sort(key=lambda case: keyed_hash(world.seed, "checked", case.user))
    known, seed = world.derived(Matrix).before(1), keyed_hash(world.seed, "training")
    device = _device(settings.device)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        draw, network = np.random.default_rng(seed), make(known).to(device)
        optimiser = network.optimiser(settings.learning_rate)
        best, best_step, best_weights, step = -1.0, 0, network.state_dict(), 0
        while step < settings.steps and step - best_step < settings.patience * settings.check_every:
            step += 1
            network.train()
            optimiser.zero_grad()
            if not (loss := network.loss(known, settings.batch, draw)).isfinite():
                raise InputError(f"Training diverged at step {step}. Lower sync.fit.learning_rate.")
            torch.autograd.backward(loss)
            optimiser.step()
            report_steps(step, settings.steps)
            is_check = step % settings.check_every == 0 or step == settings.steps
            if is_check and (found := _check(network, known, cases[:MOST_CHECKED])) > best:
                best, best_step, best_weights = found, step, copy.deepcopy(network.state_dict())
    network.load_state_dict(best_weights)
    stopped = {"steps": step, "best_step": best_step}
    return network.eval(), {**stopped, "warm_up_mrr": round(best, 4), "device": device}


def _device(name: str) -> str:
    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = name.partition(":")
    found = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": torch.backends.mps.is_available()}
    if int(number or 0) >= found[kind]:
        raise InputError(f"PyTorch finds no device {name}. Set sync.fit.device to auto or cpu.")
    return name


def _check(network: Network, known: Matrix, cases: Sequence[WarmupRecord]) -> float:
    """The mean reciprocal rank. An item with no known edge goes last, as one does at test."""
    network.eval()
    total = 0.0
    for start in range(0, len(cases), CHECKED_AT_ONCE):
        part = cases[start : start + CHECKED_AT_ONCE]
        with torch.no_grad():
            scores = network.scores(known, np.array([known.users[c.user] for c in part])).cpu()
        for case, row in zip(part, scores.numpy(), strict=True):
            columns = known.columns_of(case.candidates)
            given = np.where((columns >= 0) & (known.counts[columns] > 0), row[columns], -np.inf)
            order = np.argsort(-given, kind="stable").tolist()
            total += 1 / (order.index(case.candidates.index(case.target)) + 1)
    return total / len(cases)


def windows(known: Matrix, users: Ints, ends: Ints, length: int) -> Ints:
    """The `length` items before each edge in `ends`, counted from 1, padded on the left with 0."""
    edges = ends[:, None] + np.arange(-length, 0)
    own = edges >= known.starts[users][:, None]
    return np.where(own, known.columns[np.maximum(edges, 0)] + 1, 0)


def weights_of(network: nn.Module, kind: type = np.float32) -> Arrays:
    return {f"w:{name}": t.cpu().numpy().astype(kind) for name, t in network.state_dict().items()}


@contextmanager
def _one_thread() -> Iterator[None]:
    """So that a score is the same in every process, however many threads each was given."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class SequenceModel(Model):
    """A stored network that maps a window of items to a score for every item."""

    def __init__(self, arrays: Arrays, network: nn.Module) -> None:
        super().__init__(arrays)
        stored = {name[2:]: torch.tensor(a) for name, a in arrays.items() if name.startswith("w:")}
        network.load_state_dict(stored)
        self._network, self._length = network.eval(), int(arrays["length"])

    def score_all(self, world: World, users: Sequence[Address]) -> Floats:
        # One at a time, since a network's sums depend on the size of its batch.
        return np.array([self._scores(self.history(world, user)) for user in users])

    def unseen(self, table: Floats) -> Floats:
        lowest: Floats = table.min(axis=1, keepdims=True)
        return lowest

    def _scores(self, history: Ints) -> Floats:
        window = np.concatenate([np.zeros(self._length, np.intp), history + 1])
        with torch.no_grad(), _one_thread():
            scores: Floats = self._network(torch.tensor(window[None, -self._length :]))[0].numpy()
        return scores
