"""A Gymnasium environment on the loop of algorithms in Python. See docs/learning.md."""

from importlib.util import find_spec

from cellbench.support.errors import SetupError

if not find_spec("gymnasium"):
    raise SetupError("cellbench.gym needs Gymnasium. Install cellbench with its extra `gym`.")

import gymnasium

from cellbench.gym.env import OBSERVED, Env, power
from cellbench.stepping.seen import Seen

__all__ = ["OBSERVED", "Env", "Seen", "power"]

gymnasium.register("Cellbench-v0", "cellbench.gym:Env")
