"""`@measured`: a recording's base RTT and loss, from the pings that were logged with its rates."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cellbench.support.errors import BadInput
from cellbench.traces.checks import noted
from cellbench.traces.edits import with_path
from cellbench.traces.model import Steps, Trace
from cellbench.traces.options import Option
from cellbench.traces.outages import outages
from cellbench.traces.reading import unused_note
from cellbench.traces.series import Floats

MEASURED = Option("measured")
# A whole series of pings can wait behind the download, so the median of the minima holds queue
# too. The lowest of all would rest on one ping.
BASE_PERCENTILE = 10
# A series is logged as it ends. We take its five pings to be at most a second apart.
SERIES_MS = 5000
NOT_USED = "The ping columns are not used."
_METHOD = (
    f"{MEASURED} takes one RTT and one loss from the whole recording: the {BASE_PERCENTILE}th "
    "percentile of PINGMIN, and PINGLOSS without the pings lost in the trace's outages. A ping may "
    "have been lost either way; all of the loss is put on the downlink."
)


def base_rtt_ms(least_rtts_ms: Floats) -> float:
    """The round trip without a queue, given the least of each series of pings."""
    return float(np.percentile(least_rtts_ms, BASE_PERCENTILE, method="inverted_cdf"))


def loss_outside_outages_pct(
    logged_ms: NDArray[np.int64], losses_pct: Floats, rate_bps: Steps
) -> float:
    """The share of pings lost, leaving out those lost in an outage, which the rates replay.

    Pings that were answered in an outage still count, since only the download had paused.
    """
    starts_ms, ends_ms = np.reshape(outages(rate_bps), (-1, 2)).T
    begun = np.searchsorted(starts_ms, logged_ms)
    over = np.searchsorted(ends_ms, logged_ms - SERIES_MS, side="right")
    in_outages_pct = losses_pct[begun > over].sum()
    others_pct = losses_pct[begun <= over].sum()
    return round(float(100 * others_pct / (100 * len(losses_pct) - in_outages_pct)), 2)


def measured(trace: Trace, is_alone: bool) -> Trace:
    """The trace with the path of its pings. One without pings is refused.

    In a group, one of a format that has no pings only says so, as with any option for many files.
    """
    if isinstance(trace.pings, str):
        if is_alone or trace.format == "ucc":
            raise BadInput(
                f"{MEASURED} cannot be used: {trace.pings}. It needs a G-NetTrack log with PINGMIN "
                "and PINGLOSS, like those of ucc-5g. Any delay or loss that a trace has already is "
                "used without it."
            )
        return noted(trace, f"{unused_note(MEASURED)}, because {trace.pings}.")
    notes = [note.replace(f" {NOT_USED}", "") for note in trace.notes] + [_METHOD]
    if trace.synthetic:
        notes.append("Its RTT and loss are those of the recording that it stands in for.")
    return replace(with_path(trace, trace.pings, "pings"), notes=tuple(notes))


def refuse_replaced_delay(options: list[Option]) -> None:
    if MEASURED in options and any(o.key == "delay" for o in options[: options.index(MEASURED)]):
        raise BadInput(
            f"{MEASURED} would replace the delays of @delay. Remove one, or put {MEASURED} first "
            "to keep only its loss."
        )
