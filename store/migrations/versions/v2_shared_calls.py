"""Format 2: claims and reserves for calls, authors and hearings of notes, replays and deeds."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    for name in ("cached_tokens", "thinking_tokens", "presumed"):
        kind = sa.Boolean() if name == "presumed" else sa.Integer()
        op.add_column("calls", sa.Column(name, kind, nullable=False, server_default="0"))
    op.add_column("notes", sa.Column("author", sa.Text()))
    op.create_table(
        "claims",
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("holder", sa.Integer(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "reserves",
        sa.Column("id", sa.Integer(), primary_key=True),
        _run(),
        sa.Column("prompt_tokens", sa.Integer(), nullable=False),
        sa.Column("completion_tokens", sa.Integer(), nullable=False),
        sa.Column("cost", sa.Float()),
    )
    op.create_table(
        "carried",
        _run(primary_key=True),
        sa.Column("tokens", sa.Integer(), nullable=False),
        sa.Column("cost", sa.Float()),
    )
    op.create_table(
        "call_uses",
        _run(primary_key=True),
        sa.Column("call", sa.Integer(), primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "hearings",
        _run(primary_key=True),
        sa.Column("phase", sa.Integer(), primary_key=True),
        sa.Column("agent", sa.Text(), primary_key=True),
        sa.Column("listener", sa.Text(), primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "replays",
        _run(primary_key=True),
        sa.Column("user", sa.Text(), primary_key=True),
        sa.Column("round", sa.Integer(), primary_key=True),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.create_table(
        "deeds",
        _run(primary_key=True),
        sa.Column("phase", sa.Integer(), primary_key=True),
        sa.Column("agent", sa.Text(), primary_key=True),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.create_table(
        "shortcuts", sa.Column("key", sa.Text(), primary_key=True), _run(primary_key=True)
    )
    op.create_table("keyed_limits", sa.Column("tokens", sa.Integer(), primary_key=True))
    op.execute(
        "INSERT INTO keyed_limits"
        " SELECT DISTINCT value FROM runs, json_each(settings, '$.chat.max_tokens')"
        " UNION SELECT value FROM runs, json_each(settings, '$.chat.extra_body')"
        " WHERE key IN ('max_tokens', 'max_completion_tokens') AND type = 'integer'"
    )


def _run(*, primary_key: bool = False) -> sa.Column[int]:
    owner = sa.ForeignKey("runs.id", ondelete="CASCADE")
    return sa.Column("run", sa.Integer(), owner, primary_key=primary_key, nullable=False)
