"""What must be said beside every result from a trace, as whole sentences."""

from cellbench.traces import catalog
from cellbench.traces.model import Trace

_FROM = {"borrowed": "borrowed from other journeys", "pings": "from the recording's pings"}
WORST_CASE = "The loss is independent, which is the worst case."


def path_caveats(
    trace: Trace, keeps_rtt: bool = True, keeps_loss: bool = True, has_bursts: bool = False
) -> list[str]:
    """Says where the RTT and the loss are from, as far as a run keeps those of the trace."""
    rtt, loss = trace.rtt_origin * keeps_rtt, trace.loss_origin * keeps_loss
    subjects = (
        {"RTT and loss are": rtt} if rtt == loss else {"The RTT is": rtt, "The loss is": loss}
    )
    origins = [f"{subject} {_FROM[origin]}." for subject, origin in subjects.items() if origin]
    return origins + [WORST_CASE] * bool(loss and not has_bursts)


def set_caveats(trace: Trace) -> list[str]:
    """The caveat of its set in the library. It is among the notes, so a converted trace has it."""
    known = {trace_set.caveat for trace_set in catalog.sets().values()}
    return [note for note in trace.notes if note in known]
