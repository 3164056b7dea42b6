"""Steps each second and the time of a reset, on one core. docs/speed.md has the method."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from cellbench.engines.execute import execute
from cellbench.experiment.read import read_experiment
from cellbench.guest.choose import default_guest
from cellbench.gym import Env
from cellbench.gym.env import Vector
from cellbench.model.run import RecordingOptions
from cellbench.scheduling.planning import checked_plan
from cellbench.support.machine import stay_on_this_core
from measuring import print_header, print_row, system_calls_per_s

LEAST_STEPS_PER_S, MOST_RESET_MS = 3000, 100
EPISODES, RESETS = 5, 50
LINK = {"traces": "12Mbit/s", "duration": "60s"}
STEPS_PER_RUN = 60_000 // 20
FULL_LINK = 'class Algorithm:\n    def step(self, seen):\n        return {"cwnd": 60}\n'
Policy = Callable[[Env, Vector], Vector]
POLICIES: dict[str, Policy] = {
    "Environment, a full link": lambda _, seen: np.log2([60 / seen[0]]).clip(-1, 1),
    "Environment, random actions": lambda env, _: env.action_space.sample(),
}


def _steps_per_s(env: Env, policy: Policy) -> float:
    """Counts the resets and each episode's checks and metrics too."""
    steps, start_s = 0, time.monotonic()
    env.action_space.seed(0)
    for seed in range(EPISODES):
        observation, is_over = env.reset(seed=seed)[0], False
        while not is_over:
            observation, _, _, is_over, _ = env.step(policy(env, observation))
            steps += 1
    return steps / (time.monotonic() - start_s)


def _reset_times_ms(env: Env) -> list[float]:
    """Each reset ends a guest in mid-episode, and boots another."""
    times_ms = []
    for _ in range(RESETS):
        start_s = time.monotonic()
        env.reset()
        times_ms.append(1000 * (time.monotonic() - start_s))
    return times_ms


def _steps_per_s_of_file() -> float:
    """Counts each run's start of Python too."""
    guest = default_guest()
    with TemporaryDirectory() as folder:
        (file := Path(folder, "full.py")).write_text(FULL_LINK)
        [planned] = checked_plan(read_experiment(None, {**LINK, "algorithms": file}), guest).runs
        start_s = time.monotonic()
        for _ in range(EPISODES):
            execute(planned.run, RecordingOptions(), guest, Path(folder))
        return EPISODES * STEPS_PER_RUN / (time.monotonic() - start_s)


def main() -> None:
    with Env(traces=LINK["traces"], duration=LINK["duration"], interval="20ms") as env:
        stay_on_this_core()
        print(f"This host does {system_calls_per_s() / 1e6:.1f} million system calls a second.")
        rates = {name: _steps_per_s(env, policy) for name, policy in POLICIES.items()}
        times_ms = _reset_times_ms(env)
    rates["A file in Python, a full link"] = _steps_per_s_of_file()
    print_header("12 Mbit/s, steps of 20 ms", "Target", "Measured")
    for name, rate in rates.items():
        missed = " MISSED" * (rate < LEAST_STEPS_PER_S)
        print_row(name, f"{LEAST_STEPS_PER_S} steps/s", f"{rate:.0f} steps/s{missed}")
    for name, time_ms in (("median", statistics.median(times_ms)), ("slowest", max(times_ms))):
        missed = " MISSED" * (time_ms >= MOST_RESET_MS)
        print_row(f"Reset, the {name}", f"{MOST_RESET_MS} ms", f"{time_ms:.0f} ms{missed}")


if __name__ == "__main__":
    main()
