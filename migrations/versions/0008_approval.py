"""Proposals; reasons for revisions; who entered a lab result; and keys' makers and expiry."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "proposals",
        sa.Column("sensor_id", sa.Integer, sa.ForeignKey("sensors.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("key_name", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("body", sa.JSON, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("basis", sa.JSON, nullable=False),
        sa.Column("dry_run", sa.JSON, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("decision", sa.JSON),
    )
    op.add_column("revisions", sa.Column("grounds", sa.JSON))
    op.add_column("results", sa.Column("entered_by", sa.Text))
    op.add_column("results", sa.Column("accepted_by", sa.Text))
    op.add_column("api_keys", sa.Column("made_by", sa.Text))
    op.add_column("api_keys", sa.Column("expires", sa.BigInteger))
    _find_makers_of_keys()


def _find_makers_of_keys() -> None:
    """A key's entry in the audit log is the first after it with its name. A restore may have changed ids."""
    connection = op.get_bind()
    keys = sa.table("api_keys", *map(sa.column, ("id", "name", "created", "made_by")))
    audit = sa.table("audit", *map(sa.column, ("time", "actor", "action")), sa.column("detail", sa.JSON))
    entries = connection.execute(sa.select(audit).filter_by(action="create key").order_by(audit.c.time)).all()
    for key in connection.execute(sa.select(keys)).all():
        makers = (e.actor for e in entries if e.time >= key.created and e.detail.get("name") == key.name)
        connection.execute(sa.update(keys).filter_by(id=key.id).values(made_by=next(makers, None)))
