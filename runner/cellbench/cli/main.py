"""The entry point. Exit status: 0 done, 1 a run, a check or the set-up failed, 2 bad input."""

import atexit
import errno
import gc
import os
import signal
import sys
from typing import Annotated, NoReturn

import typer

from cellbench.cli import (
    algorithms,
    compare,
    init,
    maintenance,
    optimize,
    record,
    run,
    shell,
    trace,
)
from cellbench.cli.key_flags import with_switch_values
from cellbench.cli.options import Quiet, Verbose
from cellbench.cli.plain_flags import show_flags_plainly
from cellbench.support.errors import CellbenchError
from cellbench.support.machine import is_at_memory_limit
from cellbench.support.messages import log

SPARE_BYTES = 4_000_000  # set aside, to have the memory to say that memory ran out
# With Python's own 700, collecting takes a sixth of a short command, mostly while it imports.
OBJECTS_BETWEEN_COLLECTIONS = 50_000

app = typer.Typer(
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["--help", "-h"]},
)
for command in (
    run.run,
    run.report,
    compare.compare,
    optimize.tune,
    optimize.search,
    init.init,
    init.schema,
):
    app.command()(command)
for each in (maintenance.doctor, maintenance.build):
    app.command()(each)
app.command(context_settings=shell.SETTINGS)(shell.shell)
app.add_typer(trace.app, name="trace")
app.add_typer(record.app, name="record")
app.add_typer(algorithms.app, name="algorithms")
app.add_typer(maintenance.guest, name="guest")
app.add_typer(maintenance.cache, name="cache")
show_flags_plainly(app)


@app.callback(invoke_without_command=True)
def cellbench(
    show_version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
) -> None:
    """Which TCP congestion control does best on a cellular network?

    Example: cellbench run --traces 12Mbit/s --algorithms cubic,bbr2 --rtt 40ms
    """
    if show_version:
        from importlib.metadata import version  # not above, since --help would wait for it

        typer.echo(f"cellbench {version('cellbench')}")
        raise typer.Exit


def _exit_for(error: OSError) -> NoReturn:
    log.error(f"{error.filename or 'cellbench'}: {error.strerror or error}.")
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        log.error("Make room, and give the same command again: it does only what is missing.")
    sys.exit(1)


def main() -> None:
    # A stop from Docker or a scheduler cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # or the exit would go through every object several times
    spare_memory = bytes(SPARE_BYTES)
    try:
        app(with_switch_values(sys.argv[1:]), prog_name="cellbench")
    except CellbenchError as error:
        log.error(str(error))
        sys.exit(error.exit_status)
    except Exception as error:
        del spare_memory
        if isinstance(error, OSError) and error.errno != errno.ENOMEM:
            _exit_for(error)
        # At a limit, an import or a new thread fails with an error of any kind.
        is_at_limit = is_at_memory_limit()
        if not is_at_limit and not isinstance(error, MemoryError | OSError):
            raise
        log.error(
            f"Memory ran out ({type(error).__name__}). Finished runs are kept.\n"
            "Allow more or add --no-figures, and give the same command again: it does only what "
            "is missing."
        )
        if is_at_limit:
            os._exit(1)  # a library that was half loaded crashes in its exit handlers
        sys.exit(1)
