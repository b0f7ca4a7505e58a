"""Format 6: indexes, by which a barrier reads its own rows and not those of every round."""

from alembic import op

revision = "6"
down_revision = "5"


def upgrade() -> None:
    op.create_index("profiles_by_version", "profiles", ["run", "version"])
    op.create_index("notes_by_version", "notes", ["run", "version"])
    op.create_index("results_by_round", "results", ["run", "round", "user"])
