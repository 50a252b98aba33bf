"""The command line. Commands import what they need when they run, so `--help` is quick."""

import gc
import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from adaptsense.cli import admin, backtest, connect, demo, inspect, proposals, search, serving
from adaptsense.domain.problems import BadInput
from adaptsense.support.threads import ONE_THREAD

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown"
)
for command in (
    demo.demo,
    serving.serve,
    serving.worker,
    connect.connect,
    inspect.inspect,
    backtest.backtest,
    search.search,
):
    app.command()(command)
for chore in (admin.migrate, admin.backup, admin.restore, admin.export, admin.test_alerts):
    app.command(rich_help_panel="Administration")(chore)
app.command("import", rich_help_panel="Administration")(admin.import_)
app.add_typer(proposals.app, name="proposals", rich_help_panel="Administration")
app.add_typer(admin.keys, name="keys", rich_help_panel="Administration")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(version("adaptsense"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Adaptive soft sensors: predict a plant's lab results from its instruments, and keep learning."""


def main() -> None:
    os.environ.update(ONE_THREAD)
    gc.set_threshold(100_000)  # at Python's 700, collecting takes much of a start, and of a large reply
    try:
        app()
    except BadInput as error:
        _fail(str(error))
    except Exception as error:
        if isinstance(error, OSError) and error.filename is not None:
            _fail(f"{os.fsdecode(error.filename)}: {error.strerror}")
        from adaptsense.storage.database import disk_trouble

        if trouble := disk_trouble(error):
            _fail(f"{trouble}; free some space, and try again")
        raise


def _fail(message: str) -> None:
    print(f"adaptsense: {message}", file=sys.stderr)
    sys.exit(2)
