"""Reads the values of the algorithms' probes, which the guest samples with each socket."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cellbench.guest.abi import PROBE_NAME_BYTES, PROBE_VALUES, ProbeKind
from cellbench.measure.interval_sums import read_rows
from cellbench.model.user_columns import PROBE

_TYPES = {ProbeKind.UNSIGNED: "<u8", ProbeKind.SIGNED: "<i8", ProbeKind.DOUBLE: "<f8"}


def read_probes(
    root: Path, flow_count: int, flows: slice, span: slice
) -> dict[str, NDArray[np.float64]]:
    """Each probe's column, for these flows in these intervals. It is empty where none was set."""
    file = root / "flows.probes"
    if not file.stat().st_size:
        return {}
    names = np.fromfile(root / "flows.probe_names", f"S{PROBE_NAME_BYTES}").tolist()
    rows = read_rows(file, PROBE_VALUES, flow_count, flows, span).ravel()
    columns = {}
    for position, name in enumerate(names):
        bits, kinds = rows["values"][:, position], rows["kinds"][:, position]
        readings = [bits.view(kind).astype(float) for kind in _TYPES.values()]
        columns[PROBE + name.decode()] = np.select([kinds == k for k in _TYPES], readings, np.nan)
    return columns
