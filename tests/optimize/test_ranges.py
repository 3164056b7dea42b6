"""Ranges and choices."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellbench.declarations.ranges import Choices, span_of
from cellbench.support.errors import BadInput


@pytest.mark.parametrize(
    ("text", "ends"),
    [
        ("0..128", (0, 128)),
        ("0.5..2", (0.5, 2.0)),
        ("-3..3", (-3, 3)),
        ("1%..30%", ("1%", "30%")),
        ("0..2%", ("0%", "2%")),
        ("1% .. 30%", ("1%", "30%")),
        ("500ms..2s", ("500ms", "2000ms")),
        ("500kbit/s..1Gbit/s", ("500kbit/s", "1000000kbit/s")),
        ("7..7", (7,)),
    ],
)
def test_a_range_has_these_ends(text, ends):
    assert span_of(text).ends == ends


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("9..1", "lower end first"),
        ("1..", "is not a range"),
        ("1..2..3", "is not a range"),
        ("0...3", "is not a range"),
        ("5ms to 9ms", "is not a range"),
        ("0…9", "is not a range"),
        ("1%..5ms", "differ in kind"),
        ("1..30%", "differ in kind"),
        (["1..3", 7], "no ranges"),
        ([], "1 to 100 choices"),
        (list(range(101)), "1 to 100 choices"),
    ],
)
def test_a_range_that_is_unclear_is_refused(entry, words):
    with pytest.raises(BadInput, match=words):
        span_of(entry)


@pytest.mark.parametrize("entry", ["../up.trace", "a.down@10s..20s", "1e-3", "2019-12.up"])
def test_a_path_or_a_window_is_no_range(entry):
    assert span_of(entry) == Choices((entry,))


def test_each_whole_number_is_as_likely_as_another():
    counts = Counter(span_of("1..4").at((n + 0.5) / 400) for n in range(400))
    assert counts == {1: 100, 2: 100, 3: 100, 4: 100}


def test_ends_that_are_100_times_apart_make_the_scale_logarithmic():
    assert span_of("1Mbit/s..100Mbit/s").at(0.5) == "10Mbit/s"
    assert span_of("2Mbit/s..100Mbit/s").at(0.5) == "51Mbit/s"


@given(st.integers(0, 10**6), st.integers(1, 10**6), st.floats(-0.2, 1.2))
def test_no_value_lies_outside_its_range(low, width, share):
    span = span_of(f"{low / 100}ms..{(low + width) / 100}ms")
    value = span.at(share)
    assert all(span.low <= span.amount(each) <= span.high for each in [value, *span.rounder(value)])


def test_rounder_values_come_roundest_first():
    assert span_of("5ms..100ms").rounder("63.4ms") == [
        f"{each}ms" for each in (100, 10, 50, 20, 5, 60, 70, 63, 64)
    ]
