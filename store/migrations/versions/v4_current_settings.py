"""Format 4: the settings of earlier runs are rewritten in today's terms."""

import sqlalchemy as sa
from alembic import op

from harp.store.migrations.old_settings import current_settings

revision = "4"
down_revision = "3"


def upgrade() -> None:
    connection = op.get_bind()
    for table in ("runs", "members"):
        rows = connection.execute(sa.text(f"SELECT rowid, settings FROM {table}")).all()
        rewrite = sa.text(f"UPDATE {table} SET settings = :settings WHERE rowid = :row")
        for row, stored in rows:
            connection.execute(rewrite, {"settings": current_settings(stored), "row": row})
    # A store with any of these tries its calls' former keys too. 4000 was the usual limit.
    op.execute("INSERT OR IGNORE INTO keyed_limits SELECT 4000 FROM calls LIMIT 1")
