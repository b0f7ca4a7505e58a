"""Each view: from a store and a URL's arguments to HTML."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from harp.experiments.environments.measures import titles_of
from harp.experiments.results.analysis import replays
from harp.experiments.results.analysis.compare import compare
from harp.experiments.results.analysis.loops import LoopComparison
from harp.experiments.results.groups import group_of, members_of
from harp.experiments.results.trace.causes import causes, effects
from harp.experiments.results.trace.parting import parting, parting_if_traced
from harp.experiments.results.trace.reader import Trace
from harp.experiments.viewer.moves import moves
from harp.experiments.viewer.overview import comparable, headline, run_page
from harp.experiments.viewer.paging import paged
from harp.experiments.viewer.population import population_page, spread_page
from harp.experiments.viewer.rendering import render
from harp.experiments.viewer.sequence import arrows
from harp.experiments.viewer.users import user_page
from harp.protocols import Address, InputError
from harp.store import Store

Arguments = Mapping[str, str]


def runs(store: Store, arguments: Arguments) -> str:
    records = store.runs.all()[::-1]
    listed = [headline(Trace(store, record)) for record in records]
    pairs = ((other, each.name) for each in records for other in comparable(each, records))
    return render("runs.html", runs=listed, pair=next(pairs, None), store=store.path.name)


def run(store: Store, arguments: Arguments) -> str:
    trace = _trace(store, arguments)
    search, show, sort = (arguments.get(name, "") for name in ("q", "show", "sort"))
    page = run_page(trace, search, show, sort or "user", _number(arguments, "page") or 1)
    return render("run.html", trace=trace, **page)


def user(store: Store, arguments: Arguments) -> str:
    trace = _trace(store, arguments)
    page = user_page(trace, _user(trace, arguments), _number(arguments, "round"))
    return render("user.html", trace=trace, page=page)


def item(store: Store, arguments: Arguments) -> str:
    trace, me = _trace(store, arguments), Address.item(_required(arguments, "id"))
    profiles, notes = trace.log.profiles([me]), trace.log.notes(me)
    if not (profiles or notes or trace.title(me.id) or trace.log.has_answered(me)):
        raise InputError(
            f"Run {trace.record.name!r} has no title, profile or memory for an item {me.id!r}. "
            "Search the run's cases by title, or follow an item's link from a user's page."
        )
    page = paged(notes[::-1], _number(arguments, "page") or 1)
    return render("item.html", trace=trace, me=me, profiles=profiles, notes=page)


def agent(store: Store, arguments: Arguments) -> str:
    """Of any kind: its profile, links, memory and own turns."""
    trace, me = _trace(store, arguments), Address(_required(arguments, "id"))
    turns, notes = list(trace.turns(me)), trace.log.notes(me)
    links = [link for link in trace.links() if me in (link.source, link.target)]
    if not (turns or notes or links):
        raise InputError(f"Run {trace.record.name!r} has no turn, note or link of {me!r}.")
    return render(
        "agent.html",
        trace=trace,
        me=me,
        profiles=trace.log.profiles([me]),
        notes=notes[::-1],
        links=paged(links, _number(arguments, "page") or 1),
        conversation=[(turn, arrows(turn)) for turn in turns],
    )


def message(store: Store, arguments: Arguments) -> str:
    trace = _trace(store, arguments)
    root = causes(trace, _required(arguments, "id"))
    return render("message.html", trace=trace, root=root, effects=effects(trace, root.message))


def spreading(store: Store, arguments: Arguments) -> str:
    trace, id = _trace(store, arguments), _required(arguments, "id")
    page = spread_page(trace, id, _number(arguments, "hops"), _number(arguments, "page") or 1)
    return render("spread.html", trace=trace, **page)


def population(store: Store, arguments: Arguments) -> str:
    trace = _trace(store, arguments)
    page = population_page(trace, arguments.get("show", ""), _number(arguments, "page") or 1)
    return render("population.html", trace=trace, **page)


def comparison(store: Store, arguments: Arguments) -> str:
    names = _required(arguments, "a"), _required(arguments, "b")
    found = compare(*names, store=store.path)
    a, b = (Trace(store, members_of(name, store.path)[0].record) for name in names)
    if isinstance(found, LoopComparison):
        groups = [group_of(each.record) for each in (a, b) if not found.seeds[1:]]
        wider = groups if all(groups) and len(set(groups)) == 2 else []
        titles = titles_of(found.measures)
        return render(
            "compare_loops.html", found=found, a=a, b=b, trace=a, titles=titles, wider=wider
        )
    moved, show = moves(a, b), arguments.get("show", "")
    wanted = [each for each in moved if show in ("", each.change)]
    page = paged(wanted, _number(arguments, "page") or 1, 15)
    rows = [(each, parting_if_traced(a, b, each.user)) for each in page.rows]
    counts = Counter(each.change for each in moved)
    about: dict[str, Any] = {"page": page, "rows": rows, "show": show, "counts": counts}
    return render("compare.html", found=found, trace=a, a=a, b=b, changed=_changed(a, b), **about)


def parted(store: Store, arguments: Arguments) -> str:
    a, b = _trace(store, arguments, "a"), _trace(store, arguments, "b")
    user = _user(a, arguments)
    found = parting(a, b, user)
    sides = [(trace, user_page(trace, user)) for trace in (a, b)]
    return render("parting.html", a=a, b=b, trace=a, user=user, parted=found, sides=sides)


VIEWS: dict[str, Callable[[Store, Arguments], str]] = {
    "": runs,
    "run": run,
    "user": user,
    "item": item,
    "agent": agent,
    "message": message,
    "spread": spreading,
    "population": population,
    "compare": comparison,
    "parting": parted,
}


def _trace(store: Store, arguments: Arguments, name: str = "run") -> Trace:
    return Trace(store, store.runs.get(_required(arguments, name)))


def _changed(a: Trace, b: Trace) -> list[replays.Moved] | None:
    is_replay = a.settings.without != b.settings.without and not replays.is_confounded(a, b)
    return replays.moved(a, b) if is_replay else None


def _user(trace: Trace, arguments: Arguments) -> str:
    """By its id, or as a page names it: "User 29"."""
    given = _required(arguments, "id")
    named = re.fullmatch(r"\s*user[ :]\s*(.+?)\s*", given, re.IGNORECASE)
    return named[1] if named and not any(trace.log.results(user=given)) else given


def _required(arguments: Arguments, name: str) -> str:
    if not arguments.get(name):
        raise InputError(f"This address lacks its {name!r}. It may have been cut short.")
    return arguments[name]


def _number(arguments: Arguments, name: str) -> int | None:
    try:
        return int(arguments[name]) if arguments.get(name) else None
    except ValueError:
        raise InputError(f"The {name} in this address must be a whole number.") from None
