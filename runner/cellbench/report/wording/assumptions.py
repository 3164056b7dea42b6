"""What the runs took for granted, read from the runs themselves."""

from collections import defaultdict
from collections.abc import Callable

import pandas as pd

from cellbench.analysis.measured import Measured
from cellbench.model.socket_limits import ANDROID_5G, ANDROID_LTE
from cellbench.model.sysctl import SEND_BUFFER
from cellbench.report.words import listed, number
from cellbench.support.units import format_bytes

RADIO_STAGES = {
    "harq_pct": "link-layer retransmission",
    "handover_ms": "handovers",
    "uplink_grant_ms": "uplink grants",
    "promotion_ms": "promotion from idle",
}
PHONES = (ANDROID_LTE.label, ANDROID_5G.label)
REPLAY = "A trace offers the same capacity whatever is sent, whereas a real cell reacts to load."


def _span(values: "pd.Series[float]", written: Callable[[float], str]) -> str:
    return " to ".join(dict.fromkeys(map(written, (values.min(), values.max()))))


def _short(value: float) -> str:
    return f"{float(number(value)):g}" if value >= 0.001 else f"{value:.1g}"


def _in_which(is_true: "pd.Series[bool]", clause: str) -> str:
    """The clause as a sentence about the runs of which it is true; empty if there are none."""
    if not is_true.any():
        return ""
    return f"{clause[0].upper()}{clause[1:]}." if is_true.all() else f"In some runs, {clause}."


def _uplink(runs: pd.DataFrame) -> str:
    is_generated = runs["uplink"] == "generated"
    names = [
        "the trace's own" if each == "recorded" else each
        for each in runs["uplink"].dropna().unique()
    ]
    ideal = _in_which(is_generated, "the ACK path is ideal, in that it is never the bottleneck")
    return ideal or (f"The uplink is {listed(names, 'or')}." if names else "")


def _loss(runs: pd.DataFrame) -> str:
    if runs["loss_pct"].any():
        span = _span(runs["loss_pct"], lambda pct: f"{_short(pct)}%")
        return f"The mean random loss of data is {span}."
    # An outage has no column, but what it loses counts as random.
    return (
        "Data has no random loss" + ", except in outages" * bool(runs["random_drops"].any()) + "."
    )


def _rtt(runs: pd.DataFrame) -> str:
    return f"The base RTT is {_span(runs['rtt_ms'], _short)} ms."


def _buffer(runs: pd.DataFrame) -> str:
    limits = runs["buffer_bytes"].dropna()
    sizes = [_span(limits, format_bytes)] if len(limits) else []
    sizes += ["unlimited"] * (len(limits) < len(runs))
    queues = listed(list(runs["queue"].dropna().unique()), "or")
    return (
        f"The buffer is {listed(sizes, 'or')}" + f", and its queue is {queues}" * bool(queues) + "."
    )


def _sockets(runs: pd.DataFrame) -> str:
    is_unlimited = runs["socket_buffers"].isin(["unlimited", "auto"])
    has_own = runs["sysctl"].astype(str).str.contains(f"{SEND_BUFFER}=", regex=False)
    beyond = "can grow far beyond a stock system's limits"
    sentences = (
        _in_which(is_unlimited & ~has_own, f"socket buffers {beyond}"),
        _in_which(is_unlimited & has_own, f"the receiver's socket buffer {beyond}"),
        _in_which(runs["socket_buffers"].isin(PHONES), "the client has Android's receive buffer"),
    )
    return " ".join(filter(None, sentences))


def _order(runs: pd.DataFrame) -> str:
    return _in_which(runs["reorder"].eq(False), "packets are never reordered")


def _gro(runs: pd.DataFrame) -> str:
    merged = runs["gro_segments_mean"].dropna()
    if merged.empty:
        return ""
    effect = "merged no segments"
    if merged.max() > 1:
        effect = f"put a mean of {_span(merged, _short)} segments in a packet"
    return _in_which(runs["gro_flush_ms"].notna(), f"the receiver has GRO, which {effect}")


def _radio(runs: pd.DataFrame) -> str:
    absent = [words for column, words in RADIO_STAGES.items() if runs[column].isna().all()]
    return f"The path adds no {listed(absent, 'or')} to the trace." if absent else ""


def _competition(runs: pd.DataFrame) -> str:
    return _in_which(runs["against"] == "", "no other traffic shares the queue")


def assumptions(results: Measured) -> list[str]:
    """A sentence for each assumption. One that is not true of every group names its groups."""
    groups = dict(iter(results.runs.groupby("group", sort=False)))
    sentences = []
    for topic in (_uplink, _loss, _rtt, _buffer, _sockets, _order, _gro, _radio, _competition):
        by_sentence = defaultdict(list)
        for group, runs in groups.items():
            by_sentence[topic(runs)].append(str(group))
        parts = [
            sentence if len(names) == len(groups) else f"{sentence[:-1]} ({listed(names)})."
            for sentence, names in by_sentence.items()
            if sentence
        ]
        sentences += [" ".join(parts)] * bool(parts)
    return [*sentences, REPLAY]
