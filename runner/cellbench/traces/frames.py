"""The library and its traces as DataFrames."""

import numpy as np
import pandas as pd

from cellbench.support.errors import BadInput, at
from cellbench.support.messages import log
from cellbench.support.units import parse_ms
from cellbench.traces import catalog, listing
from cellbench.traces.checks import notes_of
from cellbench.traces.library import Lookup, find_traces
from cellbench.traces.series import means_between


def trace_library() -> pd.DataFrame:
    """A row for each recording of the library. It needs no download."""
    citations = [trace_set.citation for trace_set, _ in catalog.recordings().values()]
    table = pd.DataFrame(listing.rows(None)).rename(columns={"name": "trace"})
    return table.assign(citation=citations)


def trace_series(traces: str, interval: str = "1s", *, stand_ins: bool = False) -> pd.DataFrame:
    """The capacity of a trace or a group, as its mean over each interval that ends at `time_s`."""
    with at("interval"):
        if not (interval_ms := parse_ms(interval)):
            raise BadInput(f'{interval} is too short. Give "1ms" or more.')
    found = find_traces(traces, Lookup(stand_ins=stand_ins))
    for note in notes_of(found):
        log.warning(note)
    tables = []
    for trace in found:
        edges_ms = np.append(np.arange(0, trace.duration_ms, interval_ms), trace.duration_ms)
        about = {"trace": trace.name, "group": trace.group, "synthetic": trace.synthetic}
        mbps = means_between(trace.rate_bps, edges_ms.astype(float)) / 1e6
        tables.append(pd.DataFrame(about | {"time_s": edges_ms[1:] / 1000, "capacity_mbps": mbps}))
    return pd.concat(tables, ignore_index=True)
