"""The logger "cellbench", through which every message goes.

DEBUG is detail for --verbose, INFO is progress, and WARNING is what was assumed or went wrong.
"""

import logging
import sys

from cellbench.support.terminal import console

log = logging.getLogger("cellbench")


class _ConsoleHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if goes_to_console():
            console.print(self.format(record))


_console_handler = _ConsoleHandler()
log.addHandler(_console_handler)
log.setLevel(log.level or logging.INFO)


def goes_to_console() -> bool:
    """Whether we print the messages ourselves.

    We do not once the caller has given our logger a handler, or if the root logger prints them.
    """
    root_streams = [getattr(handler, "stream", None) for handler in logging.root.handlers]
    is_printed = log.propagate and (sys.stderr in root_streams or sys.stdout in root_streams)
    return log.handlers == [_console_handler] and not is_printed


def be_quiet() -> None:
    """Drops progress messages. Assumptions, warnings and errors still show."""
    log.setLevel(logging.WARNING)


def be_verbose() -> None:
    log.setLevel(logging.DEBUG)
