"""`@first=5` must mean the same traces for ever.

library.json has the members of each group and set in version 0.1.0, and under "all" its list of
recordings. Never edit it.
"""

import json
from pathlib import Path

import pytest

from cellbench.traces import catalog, stand_ins

RELEASED = json.loads(Path(__file__).with_name("library.json").read_text())


@pytest.mark.parametrize("name", RELEASED)
def test_released_members_come_first_and_in_their_order(name):
    now = list(catalog.recordings()) if name == "all" else catalog.members(name)
    assert now[: len(RELEASED[name])] == RELEASED[name]


def test_a_seed_of_a_groups_model_imitates_the_same_recording():
    recordings = [part.recording for part in stand_ins.find_model("stationary")]
    released = [name.partition("@")[0] for name in RELEASED["stationary"][:7]]
    assert len(recordings) > 7
    taken = [stand_ins.taken_in_turn("stationary", recordings, seed) for seed in range(1, 15)]
    assert taken == released * 2
