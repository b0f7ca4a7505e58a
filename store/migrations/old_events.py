"""The events of a run from before format 5, worked out from its results, acts and settings."""

import json
import sqlite3
from collections.abc import Iterator
from typing import Any

from harp.protocols import ENVIRONMENT, Address, Event
from harp.store.compression import decompress
from harp.store.events import Part, pack_events

OLD_EVENTS = f"""
    WITH phases AS (
        SELECT runs.id AS run, phase.key AS phase, settings, phases_done,
            json_extract(phase.value, '$.name') AS name,
            json_extract(phase.value, '$.round') AS round,
            json_extract(phase.value, '$.round') - json_extract(settings, '$.warmup_rounds')
                AS number,
            json_extract(settings, '$.loop.slate') AS slate,
            json_extract(settings, '$.loop.rounds') > 0 AS is_loop
        FROM main.runs, json_each(runs.phases) AS phase
    )
    SELECT run, phase, {Part.TURN} AS part, 'user:' || user AS agent, number AS round,
        events_of_result(body, slate) AS body
    FROM results JOIN phases USING (run, round) WHERE name = 'offer'
    UNION ALL
    SELECT run, phase, {Part.AFTER}, agent, is_loop * (max(number, 0) + 1), events_of_acts(body)
    FROM deeds JOIN phases USING (run, phase) WHERE phase < phases_done
    UNION ALL
    SELECT run, min(phase), {Part.BEFORE}, '', number, events_of_added(settings, number)
    FROM phases WHERE name = 'add items' AND phase < phases_done GROUP BY run, number
"""


def add_functions(connection: sqlite3.Connection) -> None:
    """Those that `OLD_EVENTS` calls."""
    connection.create_function("events_of_result", 2, _of_result, deterministic=True)
    connection.create_function("events_of_acts", 1, _of_acts, deterministic=True)
    connection.create_function("events_of_added", 2, _of_added, deterministic=True)


def _of_result(body: bytes, size: int) -> str:
    result = json.loads(decompress(body))
    user = Address.user(result["user"])
    slate = enumerate(result.get("ranking", [])[:size], 1)
    sources = {Address.item(id): f"slate:{place}" for place, id in slate}
    events = [Event(0, 0, user, "visited")]
    events += [Event(0, 1, user, "shown", item, source) for item, source in sources.items()]
    if failure := result.get("failure"):
        events.append(Event(0, 1, user, "failed", values={"cause": failure}))
    if result["target"]:
        item = Address.item(result["target"])
        known = {"rating": result.get("rating"), **result.get("measured", {})}
        values = {n: known[n] for n in ("rating", "satisfaction") if known.get(n) is not None}
        events.append(Event(0, 1, user, "took", item, sources.get(item, "tip"), values))
    else:
        events.append(Event(0, 1, user, "skipped"))
    if result.get("left"):
        events.append(Event(0, 1, user, "left"))
    return pack_events(events, user)


def _of_acts(body: str) -> str:
    return pack_events((event for row in json.loads(body) for event in _of_act(*row)), "")


def _of_act(sender: Address, to: list[str], act: dict[str, Any], extends: str) -> Iterator[Event]:
    match extends or act["kind"]:
        case "Listed":
            yield _listed(sender, act["item"], act["like"])
        case "Withdrawn":
            yield from (Event(0, 0, sender, "withdrew", item) for item in act["items"])
        case "Tip":
            yield Event(0, 0, sender, "tipped", act["item"], "", {"to": to, "pull": act["pull"]})


def _of_added(settings: str, number: int) -> str:
    due = [
        each for each in json.loads(settings)["loop"]["interventions"] if each["round"] == number
    ]
    return pack_events(
        [_listed(ENVIRONMENT, i, None) for each in due for i in each["add_items"]], ""
    )


def _listed(sender: Address, listing: dict[str, Any], like: str | None) -> Event:
    values = {"listing": {name: each for name, each in listing.items() if each}, "like": like}
    given = {name: each for name, each in values.items() if each}
    return Event(0, 0, sender, "listed", Address.item(listing["id"]), "", given)
