"""Traces that are typed rather than recorded: a constant rate, or steps."""

import re

from cellbench.support.errors import BadInput
from cellbench.support.units import parse_bps, parse_ms
from cellbench.traces.model import Channel, Steps, Trace
from cellbench.traces.series import from_lengths

_NUMBER = r"[+-]?(?<![\d.])[\d.]++(?:[eE][+-]?\d++)?"
_RATE = re.compile(rf"\s*{_NUMBER}\s*+[A-Za-z]*(?:/s(?:ec)?)?\s*(?::.*)?", re.DOTALL)
_STEP = re.compile(rf"({_NUMBER}\s*+[A-Za-z/]*+)\s*:\s*({_NUMBER}(?:\s*[A-Za-z]+)?)")


def is_rate(text: str) -> bool:
    """Whether the text is meant as a rate or steps, rightly spelt or not."""
    return bool(_RATE.fullmatch(text)) and not text.lstrip().startswith("..")


def is_steps(text: str) -> bool:
    return is_rate(text) and ":" in text


def rate_trace(text: str) -> Trace:
    if ":" not in text:
        rate_bps = Steps.constant(parse_bps(text))
        return Trace(text, Channel(rate_bps), format="rate", group="constant", resolution="exact")
    if rest := _STEP.sub(" ", text).strip():
        raise BadInput(f'"{rest}" is not a step. Write steps like "10Mbit/s:5s 30Mbit/s:5s".')
    rates, lengths = zip(*_STEP.findall(text), strict=True)
    lengths_ms = [parse_ms(length) for length in lengths]
    if 0 in lengths_ms:
        raise BadInput("a step lasts no time. Give it 1ms or more, or leave it out.")
    rate_bps = from_lengths(lengths_ms, [parse_bps(rate) for rate in rates])
    return Trace(text, Channel(rate_bps), format="steps", group="steps", resolution="exact")
