"""Format 5: events, which earlier loops kept only as results and acts."""

import sqlite3
from typing import cast

import sqlalchemy as sa
from alembic import op

from harp.store.migrations.old_events import OLD_EVENTS, add_functions

revision = "5"
down_revision = "4"


def upgrade() -> None:
    owner = sa.ForeignKey("runs.id", ondelete="CASCADE")
    op.create_table(
        "events",
        sa.Column("run", sa.Integer(), owner, primary_key=True, nullable=False),
        sa.Column("phase", sa.Integer(), primary_key=True),
        sa.Column("part", sa.Integer(), primary_key=True),
        sa.Column("agent", sa.Text(), primary_key=True),
        sa.Column("round", sa.Integer(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
    )
    connection = op.get_bind()
    add_functions(cast(sqlite3.Connection, connection.connection.driver_connection))
    connection.exec_driver_sql(f"INSERT INTO events {OLD_EVENTS}")
