"""Lets one connection read an older store as a current one, without changing the file."""

import sqlite3

from harp.store.migrations.old_events import OLD_EVENTS, add_functions
from harp.store.migrations.old_settings import current_settings

# By format, what stands in for the tables that it added or changed.
_STAND_INS = {
    2: """
        CREATE TEMP VIEW calls AS
            SELECT *, 0 AS cached_tokens, 0 AS thinking_tokens, 0 AS presumed FROM main.calls;
        CREATE TEMP VIEW notes AS SELECT *, NULL AS author FROM main.notes;
        CREATE TEMP TABLE replays (run, user, round, body);
        CREATE TEMP TABLE shortcuts (key, run);
        CREATE TEMP TABLE reserves (id, run, prompt_tokens, completion_tokens, cost);
        CREATE TEMP TABLE carried (run, tokens, cost);
        CREATE TEMP TABLE deeds (run, phase, agent, body);
        CREATE TEMP TABLE call_uses (run, call);
    """,
    4: """
        CREATE TEMP VIEW runs AS
            SELECT id, name, dataset, status, cause, created, seconds,
                current_settings(settings) AS settings, facts, phases, phases_done, summary
            FROM main.runs;
        CREATE TEMP VIEW keyed_limits AS
            SELECT 4000 AS tokens
            UNION SELECT value FROM main.runs, json_each(settings, '$.chat.max_tokens')
            UNION SELECT value FROM main.runs, json_each(settings, '$.chat.extra_body')
            WHERE key IN ('max_tokens', 'max_completion_tokens') AND type = 'integer';
    """,
    5: f"CREATE TEMP VIEW events AS {OLD_EVENTS};",
    7: "CREATE TEMP TABLE checks (content, user_model, result);",
}


def show_as_current(connection: sqlite3.Connection, version: int) -> None:
    connection.create_function("current_settings", 1, current_settings, deterministic=True)
    add_functions(connection)
    for since, script in _STAND_INS.items():
        if version < since:
            connection.executescript(script)
