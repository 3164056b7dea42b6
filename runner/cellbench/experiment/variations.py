"""The assumptions that `robustness` changes, one at a time. docs/robustness.md has the sources."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from cellbench.declarations.point import Point
from cellbench.experiment.flows import flow_tables
from cellbench.experiment.path import Path
from cellbench.experiment.stuck_window import window_may_stick
from cellbench.link.direction import Direction
from cellbench.model.run import Run
from cellbench.model.socket_limits import LINUX
from cellbench.model.sysctl import SEND_BUFFER
from cellbench.support.errors import BadInput
from cellbench.support.units import format_ms
from cellbench.traces.model import Trace

SMALL_BUFFER_KB, LARGE_BUFFER_MB = 150, 6
SHORT_RTT_MS, LONG_RTT_MS = 20, 100
LOSS_PCT, BURST_PACKETS = 1, 10
JITTER = "1ms"  # the least that service in slots can hold
RADIO = {"harq": "10%", "uplink_grant": "10ms", "handover": "50ms"}
UPLINK_RECORDING = "mahimahi/Verizon-LTE-driving"
# It begins with 2 s of silence, which would hold up every first handshake.
REAL_UPLINK = f"{UPLINK_RECORDING}.up@window=3s.."
LEAST_NEW_SHARE = 0.5  # of another stretch, which the unchanged run must not have met

Keys = dict[str, str]  # as a user would write them


@dataclass(frozen=True)
class Unchanged:
    """A planned run, which a variation is to change."""

    point: Point
    trace: Trace
    path: Path
    run: Run

    @property
    def data(self) -> Direction:
        """The direction that the data of the flow under test takes."""
        return self.run.direction(self.run.flows[0].is_upward)

    @property
    def buffer_bytes(self) -> float:
        return self.data.bottleneck.buffer.size_bytes or math.inf

    @property
    def loss_pct(self) -> float:
        return self.data.loss.loss_pct.mean


@dataclass(frozen=True)
class Variation:
    name: str
    words: str  # they complete "with ..."
    keys: tuple[str, ...]  # it is left out of an experiment that sweeps one of these
    # The keys to set; none if the run is that way already. It raises BadInput if it cannot apply.
    change: Callable[[Unchanged], Keys]
    already: str  # why it changes no key
    # The words where some trace is beyond the variation's own value, and stays there.
    bound_words: str = ""
    is_beyond: Callable[[Unchanged], bool] = lambda _: False


def _small_buffer(was: Unchanged) -> Keys:
    if was.point["queue"] == "infinite":
        raise BadInput('queue = "infinite" has no buffer to change.')
    return {"buffer": f"{SMALL_BUFFER_KB}KB"} if was.buffer_bytes > SMALL_BUFFER_KB * 1e3 else {}


def _large_buffer(was: Unchanged) -> Keys:
    return {"buffer": f"{LARGE_BUFFER_MB}MB"} if was.buffer_bytes < LARGE_BUFFER_MB * 1e6 else {}


def _rtt_ms(was: Unchanged) -> float:
    if len(rtts_ms := set(map(was.run.rtt_ms, was.run.flows))) > 1:
        raise BadInput("The flows differ in RTT, and one value would erase that.")
    return rtts_ms.pop()


def _with_rtt(was: Unchanged, rtt_ms: int) -> Keys:
    return {table.key("rtt"): f"{rtt_ms}ms" for table in flow_tables(was.point)}


def _short_rtt(was: Unchanged) -> Keys:
    return _with_rtt(was, SHORT_RTT_MS) if _rtt_ms(was) > SHORT_RTT_MS else {}


def _long_rtt(was: Unchanged) -> Keys:
    return _with_rtt(was, LONG_RTT_MS) if _rtt_ms(was) < LONG_RTT_MS else {}


def _more_loss(was: Unchanged) -> Keys:
    return {"loss": f"{LOSS_PCT}%"} if was.loss_pct < LOSS_PCT else {}


def _independent_loss(was: Unchanged) -> Keys:
    return _more_loss(was) | ({"loss_burst": "off"} if was.point["loss_burst"] else {})


def _bursty_loss(was: Unchanged) -> Keys:
    # A trace whose loss varies has bursts of its own.
    is_bursty = was.data.loss.bursts or not was.data.loss.loss_pct.is_constant
    if is_bursty and was.loss_pct >= LOSS_PCT:
        return {}
    return _more_loss(was) | {"loss_burst": f"{BURST_PACKETS}p"}


def _real_uplink(was: Unchanged) -> Keys:
    is_chosen = was.point["uplink"] not in (None, "generated")
    if is_chosen or was.run.has_upward_flows or was.run.down.cellreplay:
        return {}
    is_recorded = was.trace.up.rate_bps and not was.trace.shapes_uplink
    return {"uplink": "recorded" if is_recorded else REAL_UPLINK}


def _reordering(was: Unchanged) -> Keys:
    delay = was.data.delay
    if delay.delay_ms.is_constant and not delay.jitter_spread_us:
        if was.point["jitter_spread"] == 0:
            raise BadInput("With a jitter_spread of 0, no packet overtakes another.")
        return {"jitter": JITTER, "reorder": "true"}
    return {} if delay.reorders else {"reorder": "true"}


def _stock_sockets(was: Unchanged) -> Keys:
    if was.run.sysctl(SEND_BUFFER):
        raise BadInput(f"The experiment sets {SEND_BUFFER}, which would replace the stock limit.")
    if window_may_stick(replace(was.run, socket_limits=LINUX)):
        raise BadInput("On a link this fast, slots can keep a stock receive buffer from growing.")
    limits = was.run.socket_limits
    return {} if limits and limits.label == "linux" else {"socket_buffers": "linux"}


def _radio_stages(was: Unchanged) -> Keys:
    return {key: value for key, value in RADIO.items() if not was.point[key]}


def _other_stretch(was: Unchanged) -> Keys:
    run = was.run
    if max(was.path.periods_ms, default=0) < (1 + LEAST_NEW_SHARE) * run.duration_ms:
        return {}
    return {"offset": format_ms(run.offset_ms + run.duration_ms)}


VARIATIONS = (
    Variation(
        "small_buffer",
        f"a {SMALL_BUFFER_KB} KB buffer",
        ("buffer",),
        _small_buffer,
        f"The buffer is {SMALL_BUFFER_KB} KB or less already.",
        f"a buffer of {SMALL_BUFFER_KB} KB or less",
        lambda was: was.buffer_bytes < SMALL_BUFFER_KB * 1e3,
    ),
    Variation(
        "large_buffer",
        f"a {LARGE_BUFFER_MB} MB buffer",
        ("buffer",),
        _large_buffer,
        f"The buffer is {LARGE_BUFFER_MB} MB or more already.",
        f"a buffer of {LARGE_BUFFER_MB} MB or more",
        lambda was: was.buffer_bytes > LARGE_BUFFER_MB * 1e6,
    ),
    Variation(
        "short_rtt",
        f"a {SHORT_RTT_MS} ms RTT",
        ("rtt",),
        _short_rtt,
        f"The RTT is {SHORT_RTT_MS} ms or less already.",
        f"an RTT of {SHORT_RTT_MS} ms or less",
        lambda was: _rtt_ms(was) < SHORT_RTT_MS,
    ),
    Variation(
        "long_rtt",
        f"a {LONG_RTT_MS} ms RTT",
        ("rtt",),
        _long_rtt,
        f"The RTT is {LONG_RTT_MS} ms or more already.",
        f"an RTT of {LONG_RTT_MS} ms or more",
        lambda was: _rtt_ms(was) > LONG_RTT_MS,
    ),
    Variation(
        "independent_loss",
        f"{LOSS_PCT}% loss",
        ("loss", "loss_burst"),
        _independent_loss,
        f"The loss is {LOSS_PCT}% or more already.",
        f"at least {LOSS_PCT}% loss",
        lambda was: was.loss_pct > LOSS_PCT,
    ),
    Variation(
        "bursty_loss",
        f"{LOSS_PCT}% loss in bursts",
        ("loss", "loss_burst"),
        _bursty_loss,
        f"The loss is {LOSS_PCT}% or more, and comes in bursts already.",
        f"at least {LOSS_PCT}% loss in bursts",
        lambda was: was.loss_pct > LOSS_PCT,
    ),
    Variation(
        "real_uplink",
        "a real uplink",
        ("uplink",),
        _real_uplink,
        "The uplink is recorded or chosen already.",
    ),
    Variation(
        "reordering",
        "reordering",
        ("jitter", "reorder"),
        _reordering,
        "Packets are reordered already.",
    ),
    Variation(
        "stock_sockets",
        "stock socket limits",
        ("socket_buffers",),
        _stock_sockets,
        "The sockets have Linux's limits already.",
    ),
    Variation(
        "radio_stages",
        "the radio stages",
        tuple(RADIO),
        _radio_stages,
        "The radio stages are on already.",
    ),
    Variation(
        "other_stretch",
        "another stretch of trace",
        ("offset",),
        _other_stretch,
        "The trace is constant, or too short to have another stretch.",
    ),
)
