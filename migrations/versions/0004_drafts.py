"""Large uploads become hidden drafts. One that release 0.2.0 left half stored is taken back first."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    _take_back_unfinished_upload()
    op.drop_table("undo")
    op.create_table(
        "drafts",
        sa.Column("sensor_id", sa.Integer, sa.ForeignKey("sensors.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("rows", sa.BigInteger, nullable=False),
        sa.Column("results", sa.BigInteger, nullable=False),
        sa.Column("labels", sa.BigInteger, nullable=False),
    )


def _take_back_unfinished_upload() -> None:
    """`undo` names its sensor, and has a statement that reverses each of its changes. Only SQLite used it."""
    connection = op.get_bind()
    sensor = connection.scalar(sa.text("SELECT sensor FROM undo WHERE sensor IS NOT NULL LIMIT 1"))
    if sensor is None:
        return
    connection.exec_driver_sql("PRAGMA defer_foreign_keys=ON")
    notes = sa.text("SELECT statement FROM undo WHERE statement IS NOT NULL ORDER BY id DESC")
    for statement in connection.scalars(notes):
        connection.exec_driver_sql(statement)
    connection.execute(
        sa.text("UPDATE sensors SET stamp = :stamp WHERE name = :name"),
        {"stamp": secrets.randbits(62), "name": sensor},
    )
