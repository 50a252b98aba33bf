"""Trials are compressed. They took a third of what a searching sensor stores."""

import json
import zlib

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    connection = op.get_bind()
    old = sa.table("trials", sa.column("search_id"), sa.column("number"), sa.column("trial", sa.JSON()))
    new = op.create_table(
        "compressed_trials",
        sa.Column(
            "search_id", sa.Integer(), sa.ForeignKey("searches.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("number", sa.Integer(), primary_key=True),
        sa.Column("trial", sa.LargeBinary(), nullable=False),
    )
    for search in connection.scalars(sa.select(old.c.search_id).distinct()).all():
        found = connection.execute(sa.select(old.c.number, old.c.trial).filter_by(search_id=search))
        records = [
            {"search_id": search, "number": number, "trial": zlib.compress(json.dumps(trial).encode())}
            for number, trial in found
        ]
        connection.execute(sa.insert(new), records)
    op.drop_table("trials")
    op.rename_table("compressed_trials", "trials")
