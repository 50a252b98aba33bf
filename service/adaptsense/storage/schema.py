"""Create, check and migrate our tables."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from adaptsense.domain.problems import BadInput

# The wheel carries the migrations inside the package. A checkout has them at its top level.
_PACKAGED = Path(__file__).parents[1] / "migrations"
_MIGRATIONS = _PACKAGED if (_PACKAGED / "env.py").exists() else Path(__file__).parents[3] / "migrations"


def is_current(connection: Connection) -> bool:
    """Whether the tables are those of this release. Refuses a database from a newer one."""
    script = ScriptDirectory.from_config(_config(connection))
    revision = MigrationContext.configure(connection).get_current_revision()
    if revision is not None and revision not in {known.revision for known in script.walk_revisions()}:
        raise BadInput(
            f"the database was written by a newer release of adaptsense (schema {revision}); "
            "upgrade adaptsense, or restore a backup made with this release"
        )
    return revision == script.get_current_head()


def upgrade(connection: Connection) -> None:
    if not is_current(connection):
        command.upgrade(_config(connection), "head")


def _config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    return config
