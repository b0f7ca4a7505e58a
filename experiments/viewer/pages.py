"""Each view: from a store and a URL's arguments to HTML."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from harp.experiments.results.analysis import replays
from harp.experiments.results.analysis.compare import compare_sides
from harp.experiments.results.analysis.doubts import paired
from harp.experiments.results.analysis.loops import LoopComparison
from harp.experiments.results.analysis.segments import columns_of
from harp.experiments.results.analysis.verdict import HEADERS, SEGMENT_HEADERS
from harp.experiments.results.groups import Group, members_of, open_run
from harp.experiments.results.trace.causes import causes, effects
from harp.experiments.results.trace.parting import parting, parting_if_traced
from harp.experiments.results.trace.reader import Trace
from harp.experiments.viewer.groups import comparable_groups, finished_groups, group_page
from harp.experiments.viewer.moves import moves
from harp.experiments.viewer.overview import comparable, headline, run_page
from harp.experiments.viewer.paging import paged
from harp.experiments.viewer.population import events_page, population_page, spread_page
from harp.experiments.viewer.rendering import render
from harp.experiments.viewer.sequence import arrows
from harp.experiments.viewer.users import user_page
from harp.protocols import Address, InputError
from harp.store import Store

Arguments = Mapping[str, str]


def runs(store: Store, arguments: Arguments) -> str:
    records = store.runs.all()[::-1]
    listed = [headline(Trace(store, record)) for record in records]
    groups = finished_groups(store)[::-1]
    pairs = [(other, each.name) for each in groups for other in comparable_groups(each, store)]
    pairs += [
        (other, each.name) for each in records[:50] for other in comparable(each, records)[:1]
    ]
    about: dict[str, Any] = {"runs": listed, "groups": groups, "store": store.path.name}
    return render("runs.html", pair=next(iter(pairs), None), **about)


def run(store: Store, arguments: Arguments) -> str:
    if isinstance(group := open_run(_required(arguments, "run"), store.path), Group):
        return render("group.html", **group_page(group, store))
    trace = _trace(store, arguments)
    search, show, sort = (arguments.get(name, "") for name in ("q", "show", "sort"))
    page = run_page(trace, search, show, sort or "user", _number(arguments, "page") or 1)
    return render("run.html", trace=trace, **page)


def user(store: Store, arguments: Arguments) -> str:
    trace = _trace(store, arguments)
    page = user_page(
        trace, _user(trace, arguments), *(_number(arguments, n) for n in ("round", "step"))
    )
    return render("user.html", trace=trace, page=page)


def item(store: Store, arguments: Arguments) -> str:
    trace, me = _trace(store, arguments), Address.item(_required(arguments, "id"))
    profiles, notes = trace.log.profiles([me]), trace.log.notes(me)
    events = [each for each in trace.log.barrier_events() if each.item == me]
    sellers = [link.source for link in trace.links() if link.target == me]
    sellers += [each.agent for each in events if each.kind == "listed" and each.agent.id]
    if not (profiles or notes or events or trace.title(me.id) or trace.log.has_answered(me)):
        raise InputError(
            f"Run {trace.record.name!r} has no title, profile or memory for an item {me.id!r}. "
            "Search the run's cases by title, or follow an item's link from a user's page."
        )
    page = paged(notes[::-1], _number(arguments, "page") or 1)
    return render(
        "item.html",
        trace=trace,
        me=me,
        profiles=profiles,
        notes=page,
        events=events,
        sellers=sellers,
    )


def agent(store: Store, arguments: Arguments) -> str:
    """Of any kind: its profile, links, memory and own turns."""
    trace, me = _trace(store, arguments), Address(_required(arguments, "id"))
    turns, notes = list(trace.turns(me)), trace.log.notes(me)
    links = [link for link in trace.links() if me in (link.source, link.target)]
    events = list(trace.log.events(agent=me))
    if not (turns or notes or links or events):
        raise InputError(f"Run {trace.record.name!r} has no turn, note or link of {me!r}.")
    return render(
        "agent.html",
        trace=trace,
        me=me,
        profiles=trace.log.profiles([me]),
        notes=notes[::-1],
        events=events,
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


def events(store: Store, arguments: Arguments) -> str:
    trace = _trace(store, arguments)
    wanted = {name: arguments.get(name, "") for name in ("kind", "agent", "item")}
    page = events_page(trace, _number(arguments, "round"), wanted, _number(arguments, "page") or 1)
    return render("events.html", trace=trace, **page)


def comparison(store: Store, arguments: Arguments) -> str:
    sides = [members_of(_required(arguments, name), store.path) for name in ("a", "b")]
    found = compare_sides(sides[0], sides[1], arguments.get("on") or None, arguments.get("by"))
    pairs = [(Trace(store, a.record), Trace(store, b.record)) for a, b in paired(*sides)[0]]
    a, b = pairs[0]
    groups = [[g.name for g in finished_groups(store) if side[0].name in g.runs] for side in sides]
    wider = [names[0] for names in groups if names] if not found.seeds[1:] else []
    about: dict[str, Any] = {"found": found, "trace": a, "a": a, "b": b, "pairs": pairs}
    about |= {"wider": wider if len(set(wider)) == 2 else [], "headers": HEADERS}
    about |= {"segment_headers": SEGMENT_HEADERS, "columns": columns_of(sides[0][0])}
    about["changed"] = _changed(pairs)
    if isinstance(found, LoopComparison):
        return render("compare_loops.html", **about)
    seed, show = _number(arguments, "seed"), arguments.get("show", "")
    moved = moves([pair for pair in pairs if seed in (None, pair[0].settings.seed)])
    wanted = [each for each in moved if show in ("", each.change)]
    page = paged(wanted, _number(arguments, "page") or 1, 15)
    rows = [(each, parting_if_traced(*each.runs, each.user)) for each in page.rows]
    counts = Counter(each.change for each in moved)
    about |= {"page": page, "rows": rows, "show": show, "counts": counts, "seed": seed}
    return render("compare.html", **about)


def parted(store: Store, arguments: Arguments) -> str:
    a, b = _trace(store, arguments, "a"), _trace(store, arguments, "b")
    user = _user(a, arguments)
    theirs = {each.round: each.ranking for each in b.log.rankings(user=user)}
    results = [each for each in a.log.rankings(user=user) if each.round in theirs]
    differing = [each.round for each in results if each.ranking != theirs[each.round]]
    # The test is what a ranking run is judged on. In a loop, later changes follow from the first.
    tested = [each.round for each in results if each.final and each.round in differing]
    round = _number(arguments, "round") or next(iter(tested or differing), None)
    sides = [(trace, user_page(trace, user, round)) for trace in (a, b)]
    about: dict[str, Any] = {
        "user": user,
        "sides": sides,
        "results": results,
        "differing": differing,
    }
    return render("parting.html", a=a, b=b, trace=a, parted=parting(a, b, user), **about)


VIEWS: dict[str, Callable[[Store, Arguments], str]] = {
    "": runs,
    "run": run,
    "user": user,
    "item": item,
    "agent": agent,
    "message": message,
    "spread": spreading,
    "population": population,
    "events": events,
    "compare": comparison,
    "parting": parted,
}


def _trace(store: Store, arguments: Arguments, name: str = "run") -> Trace:
    """Of a group, its first run, which the page then names."""
    found = open_run(_required(arguments, name), store.path)
    first = members_of(found.name, store.path)[0] if isinstance(found, Group) else found
    return Trace(store, first.record)


def _changed(pairs: list[tuple[Trace, Trace]]) -> list[tuple[Trace, Trace, replays.Moved]] | None:
    """Of a replay: every ranking that differs, in every seed."""
    a, b = pairs[0]
    if a.settings.without == b.settings.without or replays.is_confounded(a, b):
        return None
    return [(a, b, each) for a, b in pairs for each in replays.moved(a, b)]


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
