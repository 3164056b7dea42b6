"""What `trace show` says about a trace, as plain data."""

from typing import Any

import numpy as np

from cellbench.traces.caveats import path_caveats
from cellbench.traces.light import LightService
from cellbench.traces.model import Channel, Steps, Trace
from cellbench.traces.outages import outages
from cellbench.traces.series import bin_means


def summarise(trace: Trace) -> dict[str, Any]:
    each_second_mbps = bin_means(trace.rate_bps, 1000) / 1e6
    p5, median, p95 = np.percentile(each_second_mbps, [5, 50, 95]).tolist()
    gaps = outages(trace.rate_bps)
    lengths_ms = [end_ms - start_ms for start_ms, end_ms in gaps]
    return {
        "name": trace.name,
        "format": trace.format,
        "duration_s": trace.duration_ms / 1000,
        "mean_mbps": trace.mean_mbps,
        "p5_mbps": p5,
        "median_mbps": median,
        "p95_mbps": p95,
        "resolution": trace.resolution,
        "group": trace.group,
        "recording": trace.recording,
        "operator": trace.operator,
        "place": trace.place,
        "synthetic": trace.synthetic,
        "outage_pct": 100 * sum(lengths_ms) / trace.duration_ms,
        "longest_outage_s": max(lengths_ms, default=0) / 1000,
        "outages": [{"start_s": start / 1000, "end_s": end / 1000} for start, end in gaps],
        "down": _channel(trace.down),
        "up": _channel(trace.up),
        "light_service": trace.down.light and _light(trace.down.light),
        "citation": trace.citation,
        "notes": [*trace.notes, *path_caveats(trace)],
    }


def summarise_delays(name: str, one_way_ms: Steps, note: str) -> dict[str, Any]:
    """Summarises a delay file, which has no rate."""
    channel = _channel(Channel(delay_ms=one_way_ms))
    return {
        "name": name,
        "format": "leocc-delay",
        "duration_s": one_way_ms.period_ms / 1000,
        "mean_mbps": None,
        "down": channel,
        "up": channel,
        "notes": [note],
    }


def _channel(channel: Channel) -> dict[str, float | None]:
    return {
        "mean_mbps": channel.rate_bps.mean / 1e6 if channel.rate_bps else None,
        "mean_delay_ms": channel.delay_ms.mean if channel.delay_ms else None,
        "mean_loss_pct": channel.loss_pct.mean if channel.loss_pct else None,
    }


def _light(light: LightService) -> dict[str, float]:
    return {
        "trains": len(light.trains),
        "median_packets": float(np.median(light.sizes)),
        "period_s": light.period_ms / 1000,
        "idle_ms": light.idle_ms,
    }


def describe(summary: dict[str, Any]) -> list[str]:
    """Formats a summary as lines for a person to read."""
    facts = {"format": summary["format"], "duration": f"{summary['duration_s']:.10g} s"}
    if summary["mean_mbps"] is not None:
        facts |= {"resolution": summary["resolution"], "group": summary["group"]}
        facts |= {"operator": summary["operator"], "place": summary["place"]}
        facts["each second"] = (
            f"p5 {summary['p5_mbps']:.4g}, median {summary['median_mbps']:.4g}, "
            f"p95 {summary['p95_mbps']:.4g} Mbit/s"
        )
    for direction in ("down", "up"):
        shapes = "{:.4g} Mbit/s", "{:.4g} ms one way", "{:.3g}% loss"
        means = zip(shapes, summary[direction].values(), strict=True)
        facts[f"mean {direction}"] = ", ".join(s.format(m) for s, m in means if m is not None)
    if light := summary.get("light_service"):
        facts["light down"] = (
            "{trains} trains of about {median_packets:g} packets in {period_s:.10g} s, idle after "
            "{idle_ms} ms; the rates are the heavy ones"
        ).format_map(light)
    if "outages" in summary:
        facts |= {"outages": _outages(summary), "credit": summary["citation"]}
    title = summary["name"] + (" (synthetic)" if summary.get("synthetic") else "")
    return [title, *(f"  {label:<12} {fact}" for label, fact in facts.items() if fact)]


def _outages(summary: dict[str, Any]) -> str:
    gaps = sorted(summary["outages"], key=lambda gap: gap["start_s"] - gap["end_s"])
    if not gaps:
        return "none of 1 s or more"
    longest = ", ".join(
        f"{gap['end_s'] - gap['start_s']:.1f} s at {gap['start_s']:.1f} s" for gap in gaps[:3]
    )
    return f"{len(gaps)}, {summary['outage_pct']:.1f}% of the time; longest: {longest}"
