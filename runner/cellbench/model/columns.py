"""The columns that are not metrics of one flow. Those are in measure/metrics.py."""

from functools import partial

from cellbench.declarations.column import Column, Scope


def _column(scope: Scope, name: str, label: str, unit: str, meaning: str) -> Column:
    return Column(name, scope, label, unit, meaning)


_setting, _series = partial(_column, Scope.SETTING), partial(_column, Scope.SERIES)
_series_label = partial(_column, Scope.SERIES_LABEL)
_normalised, _of_all = partial(_column, Scope.NORMALISED), partial(_column, Scope.ALL_FLOWS)
_of_named = partial(_column, Scope.NAMED_FLOWS)

SWEPT = "swept_"  # begins the name of a swept key's column

# In runs.csv these come before the metrics, and the next ones after them.
LEADING_SETTINGS = (
    _setting("run", "Run", "", "The run's id."),
    _setting("engine", "Engine", "", "`fast` or `mahimahi`."),
    _setting("trace", "Trace", "", "The trace's name."),
    _setting("group", "Group", "", "The trace's group."),
    _setting("algorithm", "Algorithm", "", "This flow's algorithm."),
    _setting("flow", "Flow", "", "The flow's number. Flow 0 is the one under test."),
    _setting("seed", "Seed", "", "The run's seed. With `offset_s`, it reproduces this row."),
    _setting("rtt_ms", "RTT", "ms", "The base RTT, as its mean over the trace."),
    _setting(
        "buffer_bytes", "Buffer", "bytes", "The size of the buffer. Empty if it is unlimited."
    ),
    _setting("loss_pct", "Loss", "%", "The random loss of data, as its mean over the trace."),
    _setting("duration_s", "Duration", "s", "The planned length of the run."),
)
TRAILING_SETTINGS = (
    _setting("status", "Status", "", "`ok`, `failed` or `missing`. Only `ok` has metrics."),
    _setting("error", "Error", "", "Why the run failed."),
    _setting("case", "Case", "", "The name of its `[case.NAME]`."),
    _setting("setting", "Setting", "", "The swept keys as written. Each also has `swept_KEY`."),
    _setting("against", "Against", "", "The algorithms of the other flows."),
    _setting("parameters", "Parameters", "", "The algorithm's parameters that were set."),
    _setting("repeat", "Repeat", "", "Which repeat it is, counted from 0."),
    _setting("offset_s", "Offset", "s", "Where in the trace the run starts."),
    _setting("looped", "Looped", "", "The trace was played past its end."),
    _setting("trace_varies", "Trace varies", "", "Its rate, delay or loss changes over time."),
    _setting(
        "recording",
        "Recording",
        "",
        "The [recording](traces.md#what-counts-as-one-recording) from which the trace is cut.",
    ),
    _setting("resolution", "Resolution", "", "Whether the trace is per packet, sampled or exact."),
    _setting("synthetic", "Synthetic", "", "The trace is a stand-in."),
    _setting(
        "trace_note",
        "Trace note",
        "",
        "What limits the trace or its path, like a [borrowed RTT](traces.md#delay-and-loss).",
    ),
    _setting("uplink", "Uplink", "", "`generated`, `recorded` or a trace."),
    _setting("reorder", "Reorder", "", "Packets can overtake when the delay falls."),
    _setting("ce_threshold_ms", "CE threshold", "ms", "The value of the key `ce_threshold`."),
    _setting("socket_buffers", "Socket buffers", "", "A name like `linux`, or the limit in bytes."),
    _setting("sysctl", "Sysctls", "", "The sender's [sysctls](sysctl.md) that were set."),
    _setting(
        "added_stage", "Added stage", "", "Whether our module added delay or loss before `mm-link`."
    ),
    _setting("caution", "Caution", "", "Any reason to read this run's metrics with care."),
    _setting("tested", "Tested", "", "Flow 0's algorithm."),
    _setting("flow_name", "Flows", "", "The name of its `[flow.NAME]`, `tested` or `against`."),
    _setting(
        "kind", "Kind", "", "`bulk`, `transfer`, `arrivals`, `video`, `udp`, `call` or `program`."
    ),
    _setting("endless", "Endless", "", "Its transfers go on until its stop."),
    _setting("direction", "Direction", "", "Which way this flow's data goes."),
    _setting("start_s", "Start", "s", "When the flow begins."),
    _setting("stop_s", "Stop", "s", "When the flow falls silent."),
    _setting("warm_up_s", "Warm up", "s", "The time that the metrics leave out."),
    _setting("queue", "Queue", "", "The value of the key `queue`."),
    _setting("queue_rules", "Queue rules", "", "Whose queue it is: `mahimahi` or `linux`."),
    _setting("ecn", "ECN", "", "The flows used ECN."),
    _setting("service", "Service", "", "The value of the key `service`."),
    _setting("pacing", "Pacing", "", "The value of the key `pacing`."),
    _setting("jitter_ms", "Jitter", "ms", "The mean jitter in this flow's direction."),
)
OF_SOLO_RUNS = (
    _column(
        Scope.FLOW,
        "goodput_alone_mbps",
        "Goodput alone",
        "Mbit/s",
        "With `harm`, the same flow's goodput without its rivals.",
    ),
    _column(
        Scope.FLOW,
        "competing_goodput_alone_mbps",
        "Goodput alone, in the time of competition",
        "Mbit/s",
        "The same, in the time that `competing_goodput_mbps` covers.",
    ),
    _column(
        Scope.CALL,
        "frame_delay_p95_alone_ms",
        "p95 frame delay alone",
        "ms",
        "With `harm`, the same call's `frame_delay_p95_ms` without its rivals.",
    ),
    _column(
        Scope.CALL,
        "frames_late_alone_pct",
        "Late or lost frames alone",
        "% of frames",
        "With `harm`, the same call's `frames_late_pct` without its rivals.",
    ),
)
OF_BEST_DELAY = "× lowest mean"
DERIVED = (
    _normalised(
        "throughput_norm",
        "Throughput",
        "× highest",
        "Throughput ÷ the highest of any algorithm on the trace.",
    ),
    _normalised(
        "queue_delay_mean_norm",
        "Mean queuing delay",
        OF_BEST_DELAY,
        "Mean queuing delay ÷ the lowest of any algorithm on the trace.",
    ),
    _normalised(
        "queue_delay_p95_norm",
        "p95 queuing delay",
        OF_BEST_DELAY,
        "p95 queuing delay ÷ the lowest **mean** of any algorithm on the trace.",
    ),
    _of_all(
        "jain",
        "Jain's index",
        "1 = equal",
        "Jain's fairness index of the TCP flows' goodputs, while all of them run.",
    ),
    _of_all(
        "jain_lifetime",
        "Jain's index over lifetimes",
        "1 = equal",
        "The same, with each flow's goodput over its own lifetime.",
    ),
    _of_all(
        "competing_from_s",
        "All flows run from",
        "s",
        "The start of the time that shares and harm cover. Empty if there is no such time, or if "
        "flows end by finishing their transfers.",
    ),
    _of_all("competing_until_s", "All flows run until", "s", "The end of that time."),
    _of_all("tcp_competing_from_s", "TCP flows run from", "s", "The same start, for `jain`."),
    _of_all("tcp_competing_until_s", "TCP flows run until", "s", "The same end, for `jain`."),
    _of_all("total_goodput_mbps", "Total goodput", "Mbit/s", "All flows' payload over the run."),
    _of_all("utilisation", "Utilisation", "× capacity", "All flows' throughput ÷ capacity."),
    _of_named(
        "share",
        "Share",
        "× total",
        "For the flows of one name, their part of the throughput in their direction, while all "
        "flows run.",
    ),
    _of_named("share_lifetime", "Share of the run", "× total", "The same, over the whole run."),
    _of_named(
        "harm",
        "Harm",
        "× goodput alone",
        "For the flows of one name, the part of their solo goodput that they lose while all flows "
        "run.",
    ),
    _of_named(
        "harm_lifetime",
        "Harm over the lifetime",
        "× goodput alone",
        "The same, over their whole lifetime.",
    ),
)
_UNSET = "This bound of BBRv2 and later. It is infinite while not set."
SERIES = (
    _series_label("time_s", "Time", "s", "The end of the interval."),
    _series_label("flow", "Flow", "", "The flow's number."),
    _series("capacity_mbps", "Capacity", "Mbit/s", "The rate that the bottleneck offered."),
    _series("throughput_mbps", "Throughput", "Mbit/s", "The rate that left the bottleneck."),
    _series("goodput_mbps", "Goodput", "Mbit/s", "The rate of payload delivered in order."),
    _series("queue_bytes", "Queue", "bytes", "The flow's bytes at the bottleneck."),
    _series("queue_delay_ms", "Queuing delay", "ms", "The mean wait of the packets that left."),
    _series("rtt_ms", "RTT", "ms", "The sender's smoothed RTT."),
    _series("cwnd", "Congestion window", "packets", "The sender's congestion window."),
    _series(
        "pacing_rate_mbps",
        "Pacing rate",
        "Mbit/s",
        "The sender's pacing rate. Empty if it does not pace.",
    ),
    _series(
        "in_flight", "In flight", "packets", "The packets that the sender counts as in flight."
    ),
    _series(
        "retransmissions",
        "Retransmissions",
        "packets per interval",
        "The packets that the sender sent again.",
    ),
    _series(
        "receiver_limited_ms",
        "Receiver limited",
        "ms",
        "The time for which the receiver's buffer held the flow back.",
    ),
    _series_label("tcp_state", "TCP state", "", "`open`, `disorder`, `cwr`, `recovery` or `loss`."),
    _series_label(
        "mode", "Mode", "", "The mode of any BBR. For `bbr`, it is inferred from the gains."
    ),
    _series_label("phase", "Phase", "", "The phase of PROBE_BW. For `bbr`, it is inferred too."),
    _series_label("fell_back_to_v2", "Fell back to v2", "", "BBRv2+ is in its BBRv2 mode."),
    _series("bw_mbps", "Bandwidth estimate", "Mbit/s", "The bandwidth estimate of any BBR."),
    _series("max_bw_mbps", "Max bw", "Mbit/s", "The highest recent bandwidth, in BBRv2 and later."),
    _series("min_rtt_ms", "Minimum RTT", "ms", "The minimum RTT estimate of any BBR."),
    _series("pacing_gain", "Pacing gain", "×", "The pacing gain of any BBR."),
    _series("cwnd_gain", "Cwnd gain", "×", "The window gain of any BBR."),
    _series("bw_lo_mbps", "bw_lo", "Mbit/s", _UNSET),
    _series("inflight_lo", "inflight_lo", "packets", _UNSET),
    _series("inflight_hi", "inflight_hi", "packets", _UNSET),
    _series(
        "extra_acked",
        "Extra acked",
        "packets",
        "The estimate of ACK aggregation, in BBRv2 and later.",
    ),
    _series(
        "drops",
        "Drops",
        "packets",
        "The flow's packets that any stage dropped in the interval, in the direction of its data.",
    ),
    _series(
        "timeouts",
        "Timeouts",
        "per interval",
        "How often the sender's retransmission timer ran out. Tail loss probes do not count.",
    ),
    _series(
        "ssthresh",
        "Slow-start threshold",
        "packets",
        "The sender's slow-start threshold. Infinite until the algorithm sets it.",
    ),
)
