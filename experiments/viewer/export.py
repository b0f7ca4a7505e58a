"""Chosen users as one page that needs no server, no script and no network."""

import base64
import hashlib
from collections.abc import Iterable
from pathlib import Path

from markupsafe import Markup

from harp.experiments.results.groups import Runs, one_run
from harp.experiments.results.stored_run import DEFAULT_STORE
from harp.experiments.results.trace.files import PAGE, check_destination
from harp.experiments.viewer.overview import headline
from harp.experiments.viewer.rendering import anchor, render, stylesheet
from harp.experiments.viewer.users import user_page
from harp.protocols import InputError

MOST_USERS = 50


def export_page(
    run: Runs, users: Iterable[str], file: str | Path, *, store: str | Path = DEFAULT_STORE
) -> Path:
    """Writes every round of these users, with their messages and model calls."""
    run = one_run(run, store)
    file = Path(file).expanduser()
    chosen = [users] if isinstance(users, str) else list(dict.fromkeys(map(str, users)))
    if not 0 < len(chosen) <= MOST_USERS:
        raise InputError(f"A page holds 1 to {MOST_USERS} users, not {len(chosen):,}.")
    with run.traced() as trace:
        check_destination(file, *PAGE)
        if others := [name for name in chosen if not trace.address(name).is_user]:
            raise InputError(
                f"A page holds users, and {others[0]} is another kind of agent. For its turns: "
                f"{run.command('trace', others[0])}"
            )
        pages = [user_page(trace, user, whole=True) for user in chosen]
        turns = (turn for page in pages for turn, _ in page["conversation"])
        present = {"message": {m.id for turn in turns for m in turn.messages}, "user": set(chosen)}

        def link(view: str, id: str = "", **_: object) -> str:
            target = f"user:{id}" if view == "user" else id
            return f"#{anchor(target)}" if id in present.get(view, ()) else ""

        style = stylesheet()
        digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
        context = {"pages": pages, "style": Markup(style), "digest": digest, **headline(trace)}
        html = render("export.html", link, trace=trace, **context)
    file.write_text(html, "utf-8")
    return file
