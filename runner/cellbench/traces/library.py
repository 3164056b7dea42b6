"""From what a user writes under `traces` to the traces themselves."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cellbench.debian import unpacked_package
from cellbench.traces.model import OPPORTUNITY_BPS, Channel, Steps, Trace
from cellbench.units import parse_bps, parse_ms


@dataclass(frozen=True)
class Lookup:
    """How to find and read traces."""

    folder: Path = field(default_factory=Path)  # relative paths start here
    stand_ins: bool = False  # may a model replace a set that cannot be had?
    rate_unit: str | None = None  # for files whose unit is ambiguous
    time_unit: str | None = None


def _mahimahi(path: Path) -> Steps:
    times = np.loadtxt(path, np.int64, ndmin=1)
    counts = np.bincount((times - 1) % times[-1], minlength=times[-1])
    return Steps.of(np.arange(1, len(counts) + 1), counts * OPPORTUNITY_BPS)


def find_traces(text: str, lookup: Lookup) -> list[Trace]:
    """One trace for a file, library name, rate or steps; several for a group, folder or glob."""
    if text.startswith("mahimahi/"):
        package = unpacked_package(
            "pool/main/m/mahimahi/mahimahi-traces_0.98-1.1_all.deb",
            "31f096d488d66e141641a3a9517932b9106936824824c0d27a12fbd2a045e1ac",
        )
        stem = package / "usr/share/mahimahi/traces" / text.removeprefix("mahimahi/")
        down, up = (Channel(_mahimahi(Path(f"{stem}.{end}"))) for end in ("down", "up"))
        return [Trace(text, down, up, "mahimahi")]
    if (lookup.folder / text).is_file():
        return [Trace(text, Channel(_mahimahi(lookup.folder / text)), format="mahimahi")]
    if ":" not in text:
        return [Trace(text, Channel(Steps.constant(parse_bps(text))), resolution="exact")]
    rates, lengths = zip(*(step.split(":") for step in text.split()), strict=True)
    steps = Steps.of(np.cumsum([*map(parse_ms, lengths)]), [*map(parse_bps, rates)])
    return [Trace(text, Channel(steps), resolution="exact")]
