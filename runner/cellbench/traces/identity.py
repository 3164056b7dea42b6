"""What counts as one trace and as one recording. Content decides that, and names do not."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from cellbench.support.digest import digest
from cellbench.traces.model import Channel, Steps, Trace
from cellbench.traces.series import merged


def _of_steps(steps: Steps | None) -> str:
    if steps is None:
        return ""
    return (Steps.constant(steps.values[0]) if steps.is_constant else merged(steps)).checksum


def _of_channel(channel: Channel) -> str:
    series = map(_of_steps, (channel.rate_bps, channel.delay_ms, channel.loss_pct))
    return digest(*series, *([channel.light.checksum] if channel.light else []))


def content_checksum(trace: Trace) -> str:
    """A checksum of all in a trace that a run can meet."""
    flags = repr((trace.shapes_uplink, trace.reorders))
    return digest(_of_channel(trace.down), _of_channel(trace.up), flags)


def as_recording(trace: Trace, label: str, downlink: Channel | None = None) -> Trace:
    """Marks a trace, before it is cut or scaled, as a whole recording.

    Only the downlink counts, since a copy may come without the uplink's file.
    """
    checksum = _of_channel(downlink or trace.down)
    return replace(trace, recording=label, recording_checksum=checksum)


class Recordings:
    """Gives each recording one label, which no other recording has."""

    def __init__(self) -> None:
        self._labels: dict[Hashable, str] = {}

    def label(self, wanted: str, checksum: str, *same_if: Hashable) -> str:
        """The label of the first trace that shared the checksum, or one of `same_if`.

        Without a checksum, the wanted label is all that identifies a recording.
        """
        keys = [*filter(None, [checksum]), *same_if]
        label = next((self._labels[key] for key in keys if key in self._labels), None)
        if label is None:
            is_taken = checksum and self._labels.setdefault(("label", wanted), checksum) != checksum
            label = f"{wanted}#{checksum[:6]}" if is_taken else wanted
        self._labels |= {key: label for key in keys if key not in self._labels}
        return label

    def of(self, trace: Trace) -> Trace:
        """The trace with its recording's label. Two readings of one file are one recording."""
        wanted = trace.recording or trace.name
        same_if = content_checksum(trace), (wanted, *trace.files[:1])
        return replace(trace, recording=self.label(wanted, trace.recording_checksum, *same_if))


def notes_on_recordings(traces: Sequence[Trace]) -> Iterator[str]:
    """Says where labelled traces count as fewer recordings than their names suggest."""
    by_content, by_label = defaultdict(list), defaultdict(list)
    for trace in traces:
        by_content[trace.group, content_checksum(trace)].append(trace.name)
    for first, *others in by_content.values():
        if others:
            yield f"{first} and {', '.join(others)} are the same trace, and count as one recording."
    for trace in traces:
        # Version 0.1.0 saved a converted trace with the name of its source, and no checksum.
        if trace.format == "cellbench" and not (trace.recording_checksum or trace.synthetic):
            by_label[trace.recording].append(trace)
    for label, alike in by_label.items():
        if len(files := {each.files[:1]: each.name for each in alike}) > 1:
            yield (
                f"{', '.join(files.values())} count as one recording, since all are labelled "
                f'"{label}". If they are not from one, convert them again or edit the label.'
            )
