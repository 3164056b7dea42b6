"""The keys of an experiment. Each is also a flag, and an argument of cellbench.run.

The keys of each stage of the path are declared with that stage, in link/, and those of what a
flow carries in load_keys.py.
"""

from cellbench.declarations import values
from cellbench.declarations.key import Key, Need, Role, by_name
from cellbench.declarations.values import OneOf, or_off, or_word, text, time_ms, truth
from cellbench.experiment.load_keys import LOAD_KEYS
from cellbench.experiment.objective import EXAMPLE, parse_objective
from cellbench.experiment.sysctl_keys import SYSCTL_KEYS
from cellbench.link.bottleneck import LINUX_QUEUES
from cellbench.link.stages import STAGES
from cellbench.model.socket_limits import NAMED_LIMITS

MAX_RTT_MS = 60_000
MAX_RUNS = 1_000_000
MAX_FLOWS = 250
TESTED = "tested"  # as a flow's algorithm: each of `algorithms` in turn

_time, _count = time_ms(1), values.whole_number(1, MAX_FLOWS)

_COMPARED = (
    Key(
        "algorithms",
        Role.COMPARED,
        text,
        ["cubic", "bbr", "bbr2", "adaptive", "bbr2plus"],
        "Built-in names, variants, or C or Python files of your own.",
        "See [algorithms](algorithms.md) and [your own](own-algorithms.md). "
        "A [workload](own-programs.md) can stand here too.",
    ),
    Key(
        "traces",
        Role.COMPARED,
        text,
        None,
        "Groups, library names, files, rates like 12Mbit/s, or steps.",
        "See [naming a trace](traces.md#naming-a-trace).",
    ),
    Key("seed", Role.COMPARED, values.whole_number(0, 2**32 - 1), 1, "Decides everything random."),
)
_RTT = Key(
    "rtt",
    Role.PATH,
    time_ms(0, MAX_RTT_MS),
    None,
    "The base round trip. Default: the trace's, else 40ms.",
    "Half of it is each way.",
    examples=("40ms",),
)
_PATH = (
    _RTT,
    Key(
        "duration",
        Role.PATH,
        _time,
        "60s",
        "The length of each run.",
        "A run longer than its trace loops it, and the tables say `looped`.",
    ),
    Key(
        "engine",
        Role.PATH,
        OneOf("fast", "mahimahi"),
        "fast",
        "What emulates the link: our kernel module, or Mahimahi's own shells.",
        "See [engines](experiments.md#engines).",
    ),
    Key(
        "uplink",
        Role.PATH,
        text,
        None,
        "What carries ACKs: generated, recorded, or a trace.",
        "By default it is generated, and never the bottleneck, but Akamai's profiles bring their "
        "own. One with a rate has the same queue as the downlink.",
    ),
    Key(
        "offset",
        Role.PATH,
        values.offset_ms,
        None,
        "Where in the trace every repeat starts, like 0s.",
        "Below 0 it counts back from the end.",
        examples=("0s",),
    ),
    Key(
        "bdp_rtt",
        Role.PATH,
        time_ms(1, MAX_RTT_MS),
        None,
        "The round trip in a bdp, like 50ms. Default: the base RTT.",
        "A BDP is the trace's mean rate × this. It is required where flows differ in RTT.",
        examples=("50ms",),
    ),
)
_TCP = (
    Key(
        "ecn",
        Role.TCP,
        truth,
        False,
        "Use ECN, so that fq_codel and cake mark instead of dropping.",
        needs=Need(
            lambda keys: keys["queue"] in LINUX_QUEUES or keys["ce_threshold"],
            'something that marks: queue = "fq_codel" or "cake", or a ce_threshold',
        ),
    ),
    Key(
        "pacing",
        Role.TCP,
        OneOf("tcp", "fq"),
        "tcp",
        "What paces: TCP, only where the algorithm asks, or Linux's fq, for every flow.",
    ),
    Key(
        "initial_window",
        Role.TCP,
        values.packets(10_000),
        "10p",
        "The first congestion window.",
        "For a flow that goes up it is at most `44p`, which is what a SYN-ACK can offer.",
    ),
    Key(
        "socket_buffers",
        Role.TCP,
        values.or_words(NAMED_LIMITS, values.buffer_size),
        "unlimited",
        "The socket buffers' limit: unlimited, linux, android-lte, android-5g, auto, or a size.",
        "Unlimited ones never bind, and a run fails if one does. Otherwise they start small, and "
        "Linux tunes them up to a limit. With `linux` that is a stock Linux 6.12's: 6 MiB to "
        "receive and 4 MiB to send. `android-lte` and `android-5g` differ from that in the "
        "client, which receives up to 2 MiB or 16 MiB. With `auto` it is 2 GB, far above stock, "
        "and with a size like `10bdp` it is that size. "
        "`receiver_limited_ms` and `sender_limited_ms` then tell how long they bound. "
        "See [the guest](guest.md#socket-buffers).",
        examples=("linux", "android-lte", "android-5g", "auto", "10bdp"),
    ),
)
_TRAFFIC = (
    Key(
        "against",
        Role.TRAFFIC,
        or_off(text),
        None,
        "The algorithm of one more bulk flow, which starts with the flow under test.",
    ),
    Key("warm_up", Role.TRAFFIC, time_ms(0), "0s", "The start of a run that metrics leave out."),
    Key("flows", Role.TRAFFIC, _count, 1, "How many alike there are of each flow."),
)
_WHOLE_CASE = (
    Key(
        "repeats",
        Role.PLAN,
        values.whole_number(1, MAX_RUNS),
        1,
        "How many runs there are of each combination.",
        "See [repeats](experiments.md#repeats-and-seeds).",
    ),
    Key(
        "harm",
        Role.PLAN,
        truth,
        False,
        "Also run each named flow alone, to measure the harm done to it.",
        "These runs have the same seed, and give `goodput_alone_mbps`.",
    ),
    Key(
        "cross_check",
        Role.PLAN,
        or_off(_time),
        None,
        "Also compare the engines, for so long, like 20s.",
        "This runs the first setting of the first trace on both.",
        examples=("20s",),
    ),
    Key(
        "robustness",
        Role.PLAN,
        truth,
        False,
        "Also run with each assumption changed in turn, to see how far the answer holds.",
        "See [robustness](robustness.md).",
    ),
    Key(
        "robustness_traces",
        Role.PLAN,
        or_word("all", None, values.whole_number(1, MAX_RUNS)),
        "all",
        "How many traces of each group robustness varies, like 8.",
        "See [the sample](robustness.md#the-sample).",
        examples=(8,),
    ),
    Key(
        "objective",
        Role.ANSWER,
        parse_objective,
        None,
        "What the recommendation goes by, like max throughput_norm if retransmit_pct < 2.",
        "By default it follows from the traffic. See [the objective](answer.md#the-objective).",
        examples=(EXAMPLE,),
    ),
    Key("stand_ins", Role.PLAN, truth, False, "Let synthetic traces replace unavailable ones."),
    Key("rate_unit", Role.UNITS, text, None, "The unit of rates in a file that names none."),
    Key("time_unit", Role.UNITS, text, None, "The unit of times in a file that names none."),
    Key("interval", Role.RECORDING, or_off(_time), "100ms", "The time series' step, or off."),
    Key("pcap", Role.RECORDING, truth, False, "Keep a capture of each run's packet headers."),
    Key("link_log", Role.RECORDING, truth, False, "Keep an mm-link log of each run."),
)
_OF_STAGES = [key for stage in STAGES for key in stage.keys]
_DECLARED = by_name(*_COMPARED, *_PATH, *_OF_STAGES, *_TCP, *_TRAFFIC, *LOAD_KEYS, *_WHOLE_CASE)

# A setting names its swept keys in this order, which is released. Later keys follow these.
_RELEASED_ORDER = """
    algorithms traces rtt buffer loss duration repeats seed engine against uplink offset warm_up
    queue queue_target queue_interval ecn ce_threshold service burst bdp_rtt jitter jitter_spread
    reorder loss_burst loss_in_burst ack_loss outage outage_gap outage_timing flows pacing
    initial_window socket_buffers direction pacing_cap size transfers pause video video_segment
    video_buffer
"""
KEYS = {name: _DECLARED[name] for name in _RELEASED_ORDER.split()} | _DECLARED
FLOW_KEYS = by_name(
    *LOAD_KEYS,
    Key(
        "algorithm",
        Role.TRAFFIC,
        text,
        TESTED,
        "Any name that could stand in `algorithms`. By default, each of those in turn.",
    ),
    Key(
        "count",
        Role.TRAFFIC,
        _count,
        None,
        "How many alike. Default: `flows`; for UDP or a call, 1.",
    ),
    _RTT,
    Key("start", Role.TRAFFIC, time_ms(0), None, "When it begins. Default: 0s.", examples=("0s",)),
    Key(
        "stop",
        Role.TRAFFIC,
        or_off(_time),
        None,
        "When it falls silent. Default: at the end.",
        "What it has in flight still arrives.",
    ),
    Key(
        "udp",
        Role.TRAFFIC,
        or_off(values.rate_bps),
        None,
        "Send UDP at this rate, like 1Mbit/s, and not TCP.",
        "The rate counts IP bytes, in datagrams of 1500, or of 1392 on a CellReplay link.",
        examples=("1Mbit/s",),
    ),
    Key(
        "call",
        Role.TRAFFIC,
        or_off(values.rate_bps),
        None,
        "Be a video call at this rate, like 1.5Mbit/s: frames over UDP, and not TCP.",
        "The rate counts the frames' payload. See [calls](flows.md#calls).",
        examples=("1.5Mbit/s",),
    ),
)
# Of a workload or a shell, rather than of an experiment.
COMPUTE_LIMIT = Key(
    "compute_limit",
    Role.PLAN,
    _time,
    "20s",
    "The processor time allowed for each second of virtual time.",
)


def keys_with(*roles: Role) -> list[str]:
    return [name for name, key in KEYS.items() if key.role in roles]


def declaration_of(name: str) -> Key:
    """The declaration of a key, of a flow's key such as flow.long.rtt, or of a sysctl."""
    if name in SYSCTL_KEYS:
        return SYSCTL_KEYS[name]
    return FLOW_KEYS[name.rpartition(".")[2]] if name.startswith("flow.") else KEYS[name]
