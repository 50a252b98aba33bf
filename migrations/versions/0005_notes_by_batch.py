"""A lane keeps what each batch showed about the instruments, also where it makes no version."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("scores", sa.Column("notes", sa.LargeBinary()))
