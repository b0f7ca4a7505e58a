"""The groups of a store of format 1 or 2, in which a member was a run called NAME-seedN."""

import json
import re
from typing import Any

from sqlalchemy import Connection

Rows = list[dict[str, Any]]
_MEMBER = re.compile(r"(.+)-seed-?\d+(-replicate\d+)?(-\d+)?")


def groups_by_name(connection: Connection) -> tuple[Rows, Rows]:
    """The rows of `groups` and of `members`. Of several runs of one seed, the newest is taken."""
    groups: dict[str, dict[str, Any]] = {}
    members: dict[tuple[int, str], dict[str, Any]] = {}
    query = "SELECT id, name, dataset, settings, facts FROM runs ORDER BY id"
    for run in connection.exec_driver_sql(query):
        settings, facts = json.loads(run.settings), json.loads(run.facts)
        if not (named := _MEMBER.fullmatch(facts.get("retry_of") or run.name)):
            continue
        # Only the first run's settings have the whole budget: the others got what was left.
        first = {"id": len(groups) + 1, "name": named[1], "budget": settings.get("budget", {})}
        group = groups.setdefault(named[1], first)
        group["study"] = facts.get("study") or group.get("study", "")
        group["code"] = {"harp": facts["versions"].get("code", ""), "files": facts["fingerprints"]}
        repeat = f"{settings['seed']}/{settings.get('replicate', 0)}"
        members[group["id"], repeat] = {
            **{"group": group["id"], "repeat": repeat, "run": run.id},
            **{"dataset": run.dataset, "settings": settings, "fork": None},
        }
    return list(groups.values()), list(members.values())
