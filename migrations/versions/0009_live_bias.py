"""A pinned version's bias may follow the lab."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("sensors", sa.Column("live_bias", sa.Boolean(), nullable=False, server_default=sa.false()))
