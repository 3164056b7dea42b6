"""The training set and the test set share no recording."""

from collections import Counter
from dataclasses import replace

import pytest

from cellbench.optimize.split import refuse_shared, split
from cellbench.support.errors import BadInput
from cellbench.traces.library import Lookup, find_traces


@pytest.fixture
def windows(here):
    """Writes a recording of its own, and returns three windows of it."""

    def windows(number, group=""):
        times_ms = (time for time in range(1, 30_000) if time % (number + 2))
        (here / f"{number}.down").write_text("".join(f"{time}\n" for time in times_ms))
        names = (f"{number}.down@window={start}s..{start + 9}s" for start in (0, 10, 20))
        return [replace(find_traces(name, Lookup(here))[0], group=group) for name in names]

    return windows


def test_recordings_are_split_and_not_windows_and_each_group_gives_its_share(windows):
    traces = [each for n in range(9) for each in windows(n, "large" if n < 6 else "small")]
    test_sets = set()
    for seed in range(5):
        training, test = split(traces, seed)
        assert len(training) == 18
        assert Counter(each.group for each in test) == {"large": 6, "small": 3}
        files = [{each.name.partition("@")[0] for each in part} for part in (training, test)]
        assert not files[0] & files[1]
        assert {each.name for each in split(traces[::-1], seed)[1]} == {each.name for each in test}
        test_sets.add(frozenset(files[1]))
    assert len(test_sets) > 1


def test_two_recordings_leave_one_for_each_set(windows):
    assert [len(part) for part in split(windows(1) + windows(2), 0)] == [3, 3]


def test_one_recording_cannot_be_split(windows):
    with pytest.raises(BadInput, match="all of one recording"):
        split(windows(1), 0)


def test_a_copy_under_another_name_is_not_unseen(windows, here):
    training = windows(1)
    (here / "copy.down").write_text((here / "1.down").read_text())
    refuse_shared(training, windows(2))
    with pytest.raises(BadInput, match=r"copy.down is of the same recording as 1.down"):
        refuse_shared(training, find_traces("copy.down", Lookup(here)))
