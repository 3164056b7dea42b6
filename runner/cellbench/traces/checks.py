"""What every trace must satisfy, wherever it comes from."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from cellbench.support.errors import BadInput
from cellbench.support.units import MAX_RATE_BPS
from cellbench.traces.model import MAX_DELAY_MS, Trace
from cellbench.traces.series import check_period


def checked(trace: Trace) -> Trace:
    for channel in (trace.down, trace.up):
        for steps, what, highest, scale, unit in (
            (channel.rate_bps, "rate", MAX_RATE_BPS, 1e9, " Gbit/s"),
            (channel.delay_ms, "delay", MAX_DELAY_MS, 1, " ms"),
            (channel.loss_pct, "loss", 100, 1, "%"),
        ):
            if steps is None:
                continue
            check_period(steps.period_ms)
            outside = ~((steps.values >= 0) & (steps.values <= highest))
            if outside.any():
                step = outside.argmax()
                raise BadInput(
                    f"the {what} is {steps.values[step] / scale:g}{unit} in the step that ends at "
                    f"{steps.ends_ms[step]} ms, outside 0 to {highest / scale:g}{unit}. "
                    "Check its unit."
                )
    # The link counts in whole bits per second.
    if trace.rate_bps.values.max() < 1:
        raise BadInput("the rate is 0 throughout, so nothing would ever be delivered.")
    return trace


def noted(trace: Trace, *notes: str) -> Trace:
    return replace(trace, notes=(*trace.notes, *notes))


def notes_of(traces: Iterable[Trace]) -> list[str]:
    """Each note once, after the name of the first trace that has it."""
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for trace in traces:
        for note in trace.notes:
            names[note][trace.name] = None
    return [
        f"{first}{f' and {len(others)} more' if others else ''}: {note}"
        for note, (first, *others) in names.items()
    ]
