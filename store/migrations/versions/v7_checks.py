"""Format 7: checks of a simulator's verdicts."""

import sqlalchemy as sa
from alembic import op

revision = "7"
down_revision = "6"


def upgrade() -> None:
    op.create_table(
        "checks",
        sa.Column("content", sa.Text(), primary_key=True),
        sa.Column("user_model", sa.Text(), primary_key=True),
        sa.Column("result", sa.JSON(), nullable=False),
    )
