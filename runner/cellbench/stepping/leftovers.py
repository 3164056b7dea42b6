"""What a run's folder keeps of its algorithms in Python, and what the user is told of them."""

import os
from functools import cache
from pathlib import Path

from cellbench.guest.abi import LOG_LIMIT_BYTES
from cellbench.model.run_files import UNLISTED_READS
from cellbench.support.messages import log

LAST_BYTES = 100_000  # of output that is over the limit, which hold any traceback


def printed_text(file: Path) -> str:
    """What they printed, as the last part of guest.log."""
    with file.open("rb") as output:
        text = output.read(LOG_LIMIT_BYTES)
        if (left_out := file.stat().st_size - len(text) - LAST_BYTES) > 0:
            why = f"the output is over {LOG_LIMIT_BYTES // 10**6} MB"
            text += f"\n[{left_out} bytes are left out: {why}]\n".encode()
            output.seek(-LAST_BYTES, os.SEEK_END)
        text += output.read()
    return f"\nPython printed:\n{text.decode(errors='replace')}" if text else ""


@cache
def warn_once(warning: str) -> None:
    """Every run of a sweep would say the same."""
    log.warning(warning)


def note_unlisted_reads(reads: list[str], out: Path) -> None:
    """Marks a run that depends on files which its id does not cover."""
    if reads:
        (out / UNLISTED_READS).write_text("".join(f"{read}\n" for read in reads))
        warn_once(
            f"{reads[0]} only once it ran, so the result folder has no copy, and its runs are done "
            "again each time. Read the file in __init__, or name it in the class's list `files`."
        )
