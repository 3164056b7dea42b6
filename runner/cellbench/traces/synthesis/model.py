"""The model, and its file.

Each recording gets its own few parameters. A series is a distribution and a memory: values from
the distribution are put in the order of a Gaussian process, the sum of a quick and a slow
first-order autoregression. Outages and lossy steps fall at random, at their fitted frequency.
"""

import json
from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from cellbench.traces.formats.documents import Amount, refuse_other_version, validated
from cellbench.traces.model import MAX_PERIOD_MS, Origin
from cellbench.traces.source import Source

VERSION_KEY, VERSION = "cellbench_model", 1
LEVELS = (0, 0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 1)  # of the quantiles that are kept
MIN_STEP_MS = 10

Share = Annotated[float, Field(ge=0, le=1)]
Correlation = Annotated[float, Field(ge=-1, le=1)]


class _Parameters(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Process(_Parameters):
    mean: Amount
    quantiles: Annotated[list[Amount], Field(min_length=len(LEVELS), max_length=len(LEVELS))]
    quick: Correlation  # from one step to the next
    slow: Correlation
    slow_share: Share  # of the variance


class Part(_Parameters):
    """The model of one recording."""

    recording: str
    part_of: str | None = None  # the recording that it counts as, if that has several files
    duration_ms: Annotated[int, Field(gt=0)]
    step_ms: Annotated[int, Field(ge=MIN_STEP_MS, le=MAX_PERIOD_MS)]
    rate_bps: Process  # outside outages
    outages: Annotated[int, Field(ge=0)] = 0  # in `duration_ms`
    outage_share: Annotated[float, Field(ge=0, lt=1)] = 0
    delay_ms: Process | None = None
    delay_follows_rate: Correlation = 0
    loss_pct: Process | None = None  # in lossy steps
    lossy_share: Share = 0
    shapes_uplink: bool = False
    rtt_origin: Origin = ""
    loss_origin: Origin = ""


class _Model(_Parameters):
    cellbench_model: int
    parts: Annotated[list[Part], Field(min_length=1)]


def read_model(source: Source) -> list[Part]:
    try:
        document = json.loads(source.text())
    except ValueError:
        document = None
    if not isinstance(document, dict) or VERSION_KEY not in document:
        raise source.error('this is not a model. "cellbench trace fit" makes one.')
    refuse_other_version(source, document[VERSION_KEY], VERSION)
    return validated(source, _Model, document).parts


def model_text(parts: Sequence[Part]) -> str:
    lines = ",\n".join(part.model_dump_json(exclude_defaults=True) for part in parts)
    return f'{{"{VERSION_KEY}": {VERSION}, "parts": [\n{lines}\n]}}\n'
