"""Format 3: groups of seeds, which earlier formats knew only by their runs' names."""

import sqlalchemy as sa
from alembic import op

from harp.store.migrations.named_groups import groups_by_name

revision = "3"
down_revision = "2"


def upgrade() -> None:
    groups = op.create_table(
        "groups",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False, unique=True),
        sa.Column("study", sa.Text(), nullable=False),
        sa.Column("budget", sa.JSON(), nullable=False),
        sa.Column("code", sa.JSON(), nullable=False),
    )
    members = op.create_table(
        "members",
        sa.Column("group", sa.Integer(), _owner("groups"), primary_key=True, nullable=False),
        sa.Column("repeat", sa.Text(), primary_key=True),
        sa.Column("run", sa.Integer(), _owner("runs")),
        sa.Column("dataset", sa.Integer(), sa.ForeignKey("datasets.id"), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("fork", sa.JSON(none_as_null=True)),
    )
    for table, rows in zip((groups, members), groups_by_name(op.get_bind()), strict=True):
        op.bulk_insert(table, rows)


def _owner(table: str) -> sa.ForeignKey:
    return sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
