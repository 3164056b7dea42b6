"""One direction of a recording: its channel, and all that a user must know about it."""

from dataclasses import dataclass

import numpy as np

from cellbench.support.errors import BadInput
from cellbench.traces.model import MAX_PERIOD_MS, Channel
from cellbench.traces.saturation.capacity import Capacity, measure_capacity, spans
from cellbench.traces.saturation.delay import BaseDelay, base_delay
from cellbench.traces.saturation.log import Log
from cellbench.traces.saturation.loss import measure_loss

MOST_UNPROVED_PCT = 20
SHORTEST_MS = 1000
_LONGEST_RAMP_MS = 4000
_NAMED_FROM_MS = 250
_NAMED_STRETCHES = 5
_BLIND_MS = 12_000  # two samples missed, at the usual interval


class NotMeasured(BadInput):
    """The log is in order, but does not show what the link can carry."""


@dataclass(frozen=True)
class Direction:
    name: str  # downlink or uplink
    log: Log
    base: BaseDelay
    capacity: Capacity

    def channel(self, start_ms: int, length_ms: int, has_delay: bool) -> tuple[Channel, list[str]]:
        loss_pct, overflow_pct = measure_loss(
            self.log, self.base, self.capacity, start_ms, length_ms
        )
        notes = self._capacity_notes(start_ms, length_ms)
        if loss_pct is None:
            notes.append("its loss is not recorded: it cannot be told from a full buffer's.")
        elif loss_pct.mean >= 0.05:
            notes.append(
                f"{loss_pct.mean:.2g}% was lost with room in the buffer. The rate is what arrived; "
                "if that loss came after the bottleneck, the capacity is higher by as much."
            )
        if overflow_pct >= 0.05:
            notes.append(f"{overflow_pct:.2g}% was lost at a full buffer, and is not counted.")
        delay_ms = self.base.steps(start_ms, length_ms) if has_delay else None
        if has_delay and (blind_ms := self.base.longest_gap_ms(start_ms, length_ms)) > _BLIND_MS:
            notes.append(
                f"the base delay has no sample for up to {blind_ms / 1000:.0f} s at a time."
            )
        channel = Channel(self.capacity.rate_bps(start_ms, length_ms), delay_ms, loss_pct)
        return channel, [f"{self.name.capitalize()}: {note}" for note in notes]

    def require_proof(self, start_ms: int, length_ms: int) -> None:
        part = self.capacity.part(start_ms, length_ms)
        unproved_pct = 100 - 100 * self.capacity.is_proved[part].mean()
        if unproved_pct > MOST_UNPROVED_PCT:
            mbps = self.capacity.arrived_bytes[part].mean() * 8 / 1000
            raise NotMeasured(
                f"saturatr could not keep the {self.name}'s queue full for {unproved_pct:.0f}% of "
                f"the time, so there is no trace of it. The {mbps:.4g} Mbit/s that arrived is only "
                "a lower bound.\nA host was too slow or too busy, feedback stalled, or the link "
                "has next to no buffer. Record again on idle hosts, with --direction in-turn or "
                "--feedback-interface."
            )

    def _capacity_notes(self, start_ms: int, length_ms: int) -> list[str]:
        starts, ends = spans(~self.capacity.is_proved[self.capacity.part(start_ms, length_ms)])
        notes = []
        if total_ms := int((ends - starts).sum()):
            longest = np.sort(np.argsort(starts - ends)[:_NAMED_STRETCHES])
            named = ", ".join(
                f"{starts[i] / 1000:.1f} to {ends[i] / 1000:.1f} s"
                for i in longest
                if ends[i] - starts[i] >= _NAMED_FROM_MS
            )
            notes.append(
                f"for {total_ms / 1000:.2f} s ({100 * total_ms / length_ms:.1f}%) the queue was "
                "not shown to be full. That time is given the rate around it. "
                + (f"Longest: {named}." if named else f"No stretch reaches {_NAMED_FROM_MS} ms.")
            )
        if inferred_ms := self.capacity.inferred_outage_ms:
            notes.append(
                f"{inferred_ms / 1000:.1f} s of outage is inferred: the link had dropped "
                "everything for over a second, and then the sender paused."
            )
        if len(self.log.moves_ms):
            notes.append(f"the client's address changed at {self._moves(start_ms)}.")
        if len(self.log.overflows_ms):
            notes.append(
                f"the receiving host could not keep up {len(self.log.overflows_ms)} times. "
                "Raise its net.core.rmem_max."
            )
        return notes

    def _moves(self, start_ms: int) -> str:
        return ", ".join(f"{(time_ms - start_ms) / 1000:.1f} s" for time_ms in self.log.moves_ms)


def measure(name: str, log: Log) -> Direction:
    """Measures one direction from its log.

    Raises NotMeasured if the queue was not shown to be full for enough of the time.
    """
    if not log.is_data.any():
        raise NotMeasured(f"no data arrived on the {name}. Record again, for longer.")
    if max(np.ptp(log.arrival_ms), np.ptp(log.sent_ms)) > MAX_PERIOD_MS:
        raise BadInput(f"the {name}'s times span more than 24 hours, so its log is damaged.")
    base = base_delay(log)
    capacity = measure_capacity(log, base)
    first_ms, last_ms = capacity.data_span_ms
    if last_ms - first_ms < SHORTEST_MS:
        raise NotMeasured(
            f"the {name} carried data for only {(last_ms - first_ms) / 1000:.1f} s. "
            "Record for longer, or with a higher --data-cap."
        )
    direction = Direction(name, log, base, capacity)
    latest_ms = min(first_ms + _LONGEST_RAMP_MS, last_ms - SHORTEST_MS)
    start_ms = int(np.clip(capacity.proved_span_ms[0], first_ms, latest_ms))
    direction.require_proof(start_ms, last_ms - start_ms)
    return direction
