"""Open incidents, and the messages about them that are still to be delivered."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("sensors", sa.Column("incidents", sa.JSON(none_as_null=True)))
    op.create_table(
        "messages",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("address", sa.Text, nullable=False),
        sa.Column("created", sa.BigInteger, nullable=False),
        sa.Column("due", sa.BigInteger, nullable=False),
        sa.Column("message", sa.JSON(none_as_null=True), nullable=False),
        sqlite_autoincrement=True,
    )
