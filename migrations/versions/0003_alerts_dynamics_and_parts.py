"""Alerts, composite samples, versions in parts, and the paper's space for the sensors that have
searched it so far.
"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _add_alerts()
    op.add_column("results", sa.Column("began", sa.BigInteger))
    op.add_column("labels", sa.Column("span", sa.Integer, nullable=False, server_default="0"))
    _add_parts()
    _add_undo()
    _keep_the_papers_space()


def _keep_the_papers_space() -> None:
    connection, tables = op.get_bind(), sa.MetaData()
    for name in ("sensors", "revisions"):
        table = sa.Table(name, tables, autoload_with=connection, resolve_fks=False)
        for *key, settings in connection.execute(sa.select(*table.primary_key, table.c.settings)).all():
            settings["search"] = {**settings.get("search", {}), "space": "paper"}
            connection.execute(
                sa.update(table).where(sa.tuple_(*table.primary_key) == tuple(key)).values(settings=settings)
            )


def _add_alerts() -> None:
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


def _add_undo() -> None:
    op.create_table(
        "undo",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("sensor", sa.Text),
        sa.Column("statement", sa.Text),
    )


def _add_parts() -> None:
    op.add_column("versions", sa.Column("recipes", sa.LargeBinary))
    op.add_column("versions", sa.Column("template", sa.Text))
    op.add_column("versions", sa.Column("parts", sa.JSON(none_as_null=True)))
    op.add_column("versions", sa.Column("learns", sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_table(
        "parts",
        sa.Column("sensor_id", sa.Integer, sa.ForeignKey("sensors.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("template", sa.Boolean, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "memories",
        sa.Column("lane_id", sa.Integer, sa.ForeignKey("lanes.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("arrays", sa.LargeBinary, nullable=False),
    )
