"""From what a step returns to the guest's next settings. What cannot be applied is refused."""

import math
import re
import struct
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from cellbench.guest.abi import MAX_PROBES, PROBE_NAME_BYTES, STEP_PROBE, StepAction
from cellbench.model.user_columns import PROBE
from cellbench.support.errors import BadInput, suggest

MAX_CWND = 1_000_000
MIN_PACING_MBPS, MAX_PACING_MBPS = 0.001, 1e6
MAX_INTERVAL_MS = 3_600_000
_ACTION = struct.Struct(f"<{len(fields(StepAction))}Q")
_PROBE_KEY = re.compile(rf"{PROBE}(\w{{1,{PROBE_NAME_BYTES - 1}}})", re.ASCII)


def _number(key: str, value: Any) -> float:
    try:
        if not isinstance(value, str | bytes):
            return float(value.item() if isinstance(value, np.ndarray) else value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise BadInput(f"{key} is {value!r:.60}. Give one number.")


def _within(key: str, value: object, lowest: float, highest: float) -> float:
    if not lowest <= (number := _number(key, value)) <= highest:
        raise BadInput(f"{key} is {number:g}. Give {lowest:,} to {highest:,.0f}.")
    return number


def _probe(key: object, value: object) -> bytes:
    if not str(key).startswith(PROBE):
        hint = suggest(str(key), ["cwnd", "pacing_mbps", f"{PROBE}NAME"])
        raise BadInput(f'"{key}" is nothing that a step can set. {hint}')
    if not (name := _PROBE_KEY.fullmatch(str(key))):
        raise BadInput(
            f'"{key}" is no name for a probe. After {PROBE}, use 1 to {PROBE_NAME_BYTES - 1} '
            "letters, digits and _."
        )
    number = math.nan if value is None else _number(str(key), value)
    return np.array((name[1], number), STEP_PROBE).tobytes()


class Controls:
    """One connection's window and pacing rate. Each stays as it is until a step sets it."""

    def __init__(self) -> None:
        self._cwnd = self._pacing_bytes_per_s = 0

    @property
    def are_set(self) -> bool:
        return bool(self._cwnd)

    def _set_pacing(self, value: object) -> None:
        if _number("pacing_mbps", value) == math.inf:
            self._pacing_bytes_per_s = 0
        else:
            mbps = _within("pacing_mbps", value, MIN_PACING_MBPS, MAX_PACING_MBPS)
            self._pacing_bytes_per_s = round(mbps * 1e6 / 8)

    def answer(self, returned: object, interval_ms: object) -> bytes:
        """Takes in what a step returned, and gives the message for the guest."""
        if not isinstance(returned, Mapping | None):
            raise BadInput(f'step returned {returned!r:.60}. Return a dict, like {{"cwnd": 40}}.')
        given = dict(returned or {})
        if (cwnd := given.pop("cwnd", None)) is not None:
            self._cwnd = int(_within("cwnd", cwnd, 1, MAX_CWND))
        if (pacing_mbps := given.pop("pacing_mbps", None)) is not None:
            self._set_pacing(pacing_mbps)
        if self._pacing_bytes_per_s and not self._cwnd:  # a rate alone must not meet a window
            self._cwnd = MAX_CWND
        if (step_ms := _within("interval_ms", interval_ms, 1, MAX_INTERVAL_MS)) % 1:
            raise BadInput(f"interval_ms is {step_ms:g}. Round it to whole milliseconds.")
        probes = [_probe(key, value) for key, value in given.items()]
        if len(probes) > MAX_PROBES:
            raise BadInput(f"step returned {len(probes)} probes. Return at most {MAX_PROBES}.")
        action = _ACTION.pack(self._cwnd, self._pacing_bytes_per_s, int(step_ms), len(probes))
        return action + b"".join(probes)
