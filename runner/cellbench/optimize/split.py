"""Divides traces into a training set and a test set that share no recording."""

from collections.abc import Sequence

from cellbench.support.digest import digest
from cellbench.support.errors import BadInput
from cellbench.traces.identity import Recordings
from cellbench.traces.model import Trace

ONE_IN = 3  # recordings, that is kept for the test


def split(traces: Sequence[Trace], seed: int) -> tuple[list[Trace], list[Trace]]:
    """Draws a third of the recordings for the test, from each group in proportion."""
    labelled = list(map(Recordings().of, traces))
    groups = {trace.recording: trace.group for trace in labelled}
    if len(groups) < 2:
        raise BadInput(
            "these traces are all of one recording, so none is left to test on. Add others, or "
            'name some in [tune], like test = "rail".'
        )
    order = sorted(groups, key=lambda name: (groups[name], digest(str(seed), name)))
    of_test = set(order[1::ONE_IN])
    training = [trace for trace in labelled if trace.recording not in of_test]
    return training, [trace for trace in labelled if trace.recording in of_test]


def refuse_shared(training: Sequence[Trace], test: Sequence[Trace]) -> None:
    recordings = Recordings()
    seen = {recordings.of(trace).recording: trace.name for trace in training}
    for trace in test:
        if name := seen.get(recordings.of(trace).recording):
            same = "is" if name == trace.name else f"is of the same recording as {name}, which is"
            raise BadInput(
                f"{trace.name} {same} in `traces` too, so it would be seen while tuning. Take it "
                "out of one, or remove `test` to have the recordings split."
            )
