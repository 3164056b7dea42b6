"""The simple keys of an experiment. Each is also a flag, and an argument of cellbench.run."""

from dataclasses import dataclass, replace

from cellbench.declarations import values
from cellbench.declarations.values import Parser, one_of, or_off, or_word, text, time_ms, truth
from cellbench.support.units import parse_percent

MAX_RTT_MS = 60_000
MAX_RUNS = 1_000_000
MAX_FLOWS = 250  # as in kernel/link/interface.h
TESTED = "tested"  # as a flow's algorithm: each of `algorithms` in turn


@dataclass(frozen=True)
class Key:
    name: str
    parse: Parser
    default: object  # None: not given
    help: str
    takes_list: bool = True


def _by_name(*keys: Key) -> dict[str, Key]:
    return {key.name: key for key in keys}


_time, _rtt = time_ms(1), time_ms(0, MAX_RTT_MS)
_FIVE = ["cubic", "bbr", "bbr2", "adaptive", "bbr2plus"]
_QUEUES = ("droptail", "drophead", "infinite", "codel", "pie", "fq_codel", "cake")
_queue = one_of(*_QUEUES, mm_codel="codel", mm_pie="pie")
_count = values.whole_number(1, MAX_FLOWS)
_transfers = or_word("endless", "endless", values.whole_number(1, 100_000))
_socket_buffers = or_word("auto", "auto", values.buffer_size)

_MAIN = _by_name(
    Key("algorithms", text, _FIVE, "Built-in names, variants, or C files of your own."),
    Key("traces", text, None, "Groups, library names, files, rates like 12Mbit/s, or steps."),
    Key("rtt", _rtt, None, "Base round trip. Default: the trace's, else 40ms."),
    Key("buffer", values.buffer_size, "1.5MB", "The link's queue, like 100p, 2bdp or unlimited."),
    Key("loss", parse_percent, None, "Random loss of data. Default: the trace's, else 0%."),
    Key("duration", _time, "60s", "Length of each run."),
    Key("repeats", values.whole_number(1, MAX_RUNS), 1, "Runs of each combination.", False),
    Key("seed", values.whole_number(0, 2**32 - 1), 1, "Decides everything random."),
    Key("engine", one_of("fast", "mahimahi"), "fast", "fast, or mahimahi for the real shells."),
    Key("against", or_off(text), None, "The algorithm of a bulk flow that starts with ours."),
    Key("uplink", text, None, "What carries ACKs: generated, recorded, or a trace."),
    Key("offset", values.offset_ms, None, "Where in the trace every repeat starts, like 0s."),
    Key("warm_up", time_ms(0), "0s", "The start of each run that its figures leave out."),
)
_LINK = _by_name(
    Key(
        "queue",
        _queue,
        "droptail",
        "Mahimahi's: drophead infinite codel pie. Linux's: fq_codel cake.",
    ),
    Key("queue_target", time_ms(1, 10_000), None, "Of an AQM. Default: 5ms; for pie, 15ms."),
    Key("queue_interval", time_ms(1, 60_000), None, "Of an AQM. Default: 100ms; for pie, 150ms."),
    Key("ecn", truth, False, "Flows use ECN, so that fq_codel and cake mark instead of dropping."),
    Key("ce_threshold", or_off(values.time_us(1)), None, "Use ECN, and mark waits over, say, 2ms."),
    Key("service", one_of("slots", "smooth"), "slots", "Milliseconds as in mm-link, or smooth."),
    Key(
        "burst", or_off(values.size_bytes(10**9)), None, "Smooth service's token bucket, like 1MB."
    ),
    Key("bdp_rtt", time_ms(1, MAX_RTT_MS), None, "The round trip of a bdp, like 50ms."),
)
_IMPAIRMENTS = _by_name(
    Key("jitter", or_off(values.time_us(0)), None, "Mean of a normal extra delay, like 10ms."),
    Key("jitter_spread", values.time_us(0), None, "Its deviation, like 2ms. Default: a third."),
    Key("reorder", truth, False, "May packets overtake when the delay falls?"),
    Key("loss_burst", or_off(values.packets(10**6, False)), None, "Mean burst of loss, like 4p."),
    Key("loss_in_burst", parse_percent, "100%", "The share of a burst's packets that is lost."),
    Key("ack_loss", parse_percent, None, "Random loss on the way back, like 1%."),
    Key("outage", or_off(_time), None, "Mean time for which the path is off, like 1s."),
    Key("outage_gap", _time, "10s", "Mean time between outages."),
    Key("outage_timing", one_of("random", "fixed"), "random", "random as in mm-onoff, or fixed."),
)
_SENDERS = _by_name(
    Key("flows", _count, 1, "How many alike there are of each flow."),
    Key("pacing", one_of("tcp", "fq"), "tcp", "tcp paces where the algorithm asks; fq paces all."),
    Key("initial_window", values.packets(10_000), "10p", "The first congestion window."),
    Key(
        "socket_buffers", _socket_buffers, "unlimited", "Or auto as in Linux, or a cap like 10bdp."
    ),
)
# A flow's table may set these for itself.
_OF_FLOW = _by_name(
    Key("direction", one_of("down", "up"), "down", "Which way the data goes: down or up."),
    Key("pacing_cap", or_off(values.rate_bps), None, "A sender's highest rate, like 8.5Mbit/s."),
    Key(
        "size", or_off(values.size_bytes(10**13)), None, "Transfer so much, like 1MB, and time it."
    ),
    Key("transfers", _transfers, 1, "How many times, or endless."),
    Key("pause", time_ms(0), "0s", "Between one transfer and the next."),
    Key("video", or_off(values.ladder_bps), None, "Play video at these rates, parted by spaces."),
    Key("video_segment", time_ms(100, 60_000), "2s", "The length of a video's segments."),
    Key("video_buffer", _time, "30s", "The most video that the player holds."),
)
_WHOLE_CASE = _by_name(
    Key("harm", truth, False, "Also run each flow alone, to measure the harm done to it."),
    Key("cross_check", or_off(_time), None, "Also compare the engines, for so long, like 20s."),
    Key("stand_ins", truth, False, "Let models replace traces that cannot be had."),
    Key("rate_unit", text, None, "The unit of rates in a file that does not say."),
    Key("time_unit", text, None, "The unit of times in a file that does not say."),
    Key("interval", or_off(_time), "100ms", "Step of the time series, or off."),
    Key("pcap", truth, False, "Keep a capture of each run's packet headers."),
    Key("link_log", truth, False, "Keep an mm-link log of each run."),
)
KEYS = _MAIN | _LINK | _IMPAIRMENTS | _SENDERS | _OF_FLOW
KEYS |= {name: replace(key, takes_list=False) for name, key in _WHOLE_CASE.items()}
FLOW_KEYS = _OF_FLOW | _by_name(
    Key("algorithm", text, TESTED, "Default: each of `algorithms` in turn."),
    Key("count", _count, None, "How many alike. Default: `flows`."),
    _MAIN["rtt"],
    Key("start", time_ms(0), None, "When it begins. Default: 0s."),
    Key("stop", or_off(_time), None, "When it falls silent. Default: at the end."),
    Key("udp", or_off(values.rate_bps), None, "Send UDP at this rate, like 1Mbit/s, and not TCP."),
)
# Of a workload or a shell, rather than of an experiment.
COMPUTE_LIMIT = Key(
    "compute_limit", _time, "20s", "Processor time allowed for each second of virtual time."
)
