"""The environment: its observations, actions and reward, and how a reset draws a run."""

import math
import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from cellbench.engines.memory import most_in_flight_bytes
from cellbench.experiment.plan import Planned
from cellbench.guest.choose import default_guest
from cellbench.gym.episode import Episode
from cellbench.gym.plan import plan_episodes
from cellbench.link.sizes import PACKET_BYTES
from cellbench.model.run import Run
from cellbench.stepping.controls import MAX_CWND, MAX_PACING_MBPS
from cellbench.stepping.seen import Seen
from cellbench.support.errors import BadInput, RunFailed, suggest

Vector = NDArray[np.float32]
Info = dict[str, Any]

OBSERVED = (
    *("cwnd", "in_flight", "pacing_mbps", "rtt_ms", "mean_rtt_ms", "min_rtt_ms"),
    *("delivery_mbps", "sent", "delivered", "lost", "ce_marks", "timeouts"),
)
HIGHEST_OBSERVED = 2.0**32
LOWEST = {"cwnd": 2.0, "pacing_mbps": 0.1}  # of each control
MOST_DRAWS = 20  # in one reset, of runs that never connect
_observed_of = attrgetter(*OBSERVED)


def power(seen: Seen) -> float:
    """The default reward: the rate delivered, scaled down by queuing, less the rate lost."""
    lost_mbps = seen.lost * seen.mss_bytes * 8 / 1000 / seen.elapsed_ms if seen.lost else 0
    return seen.delivery_mbps * seen.min_rtt_ms / seen.mean_rtt_ms - lost_mbps


def _observation(seen: Seen) -> Vector:
    if seen.pacing_mbps == math.inf:
        seen = seen._replace(pacing_mbps=0)
    return np.array(_observed_of(seen), np.float32)


def _highest(run: Run) -> dict[str, float]:
    """Twice what the path can hold and carry. More would only add loss, and slow the guest."""
    is_upward = run.flows[0].is_upward
    rate_bps = run.direction(is_upward).bottleneck.rate_bps
    assert rate_bps is not None
    packets = math.ceil(2 * most_in_flight_bytes(run, is_upward) / PACKET_BYTES)
    peak_mbps = float(rate_bps.values.max()) / 1e6
    return {
        "cwnd": min(max(packets, LOWEST["cwnd"]), MAX_CWND),
        "pacing_mbps": min(max(2 * peak_mbps, LOWEST["pacing_mbps"]), MAX_PACING_MBPS),
    }


class Env(gymnasium.Env[Vector, Vector]):
    """One TCP flow in a real kernel, whose window or pacing rate the agent sets.

    `keys` are those of an experiment, and `interval` is the time from one step to the next.
    An observation has the fields of `Seen` that OBSERVED names. An action has a number from
    -1 to 1 for each of `controls`, which multiplies that control by 2 to its power.
    """

    def __init__(
        self,
        *,
        controls: str | Sequence[str] = "cwnd",
        reward: Callable[[Seen], float] = power,
        seed: int | None = None,
        render_mode: None = None,
        **keys: object,
    ) -> None:
        self.controls = (controls,) if isinstance(controls, str) else tuple(controls or ())
        if sorted(self.controls) not in (["cwnd"], ["pacing_mbps"], ["cwnd", "pacing_mbps"]):
            raise BadInput('controls: give "cwnd", "pacing_mbps", or a list of both.')
        if not callable(reward):
            raise BadInput("reward: give a function of what a step saw, like cellbench.gym.power.")
        if render_mode is not None:
            raise BadInput("render_mode: the environment draws nothing. Remove it.")
        self.observation_space = gymnasium.spaces.Box(0, HIGHEST_OBSERVED, (len(OBSERVED),))
        self.action_space = gymnasium.spaces.Box(-1, 1, (len(self.controls),))
        self._reward, self._guest = reward, default_guest()
        self._planned = plan_episodes(keys, self._guest)
        self._interval_ms = int(self._planned[0].options.interval_ms or 0)
        self._episode: Episode | None = None
        self._end_episode: Callable[[], object] = lambda: None
        self._settings: dict[str, float] = {}
        self._highest: dict[str, float] = {}
        super().reset(seed=seed)  # it serves a first reset that has no seed of its own

    def _choices(self, options: Info) -> list[Planned]:
        for key in options.keys() - {"trace"}:
            raise BadInput(f'options: there is no "{key}". The only one is "trace".')
        if (trace := options.get("trace")) is None:
            return self._planned
        if chosen := [each for each in self._planned if each.labels["trace"] == trace]:
            return chosen
        hint = suggest(str(trace), {each.labels["trace"] for each in self._planned})
        raise BadInput(f'options: the environment has no trace "{trace}". {hint}')

    def _begin(self, choices: list[Planned]) -> tuple[Seen | None, Info]:
        planned = choices[self.np_random.integers(len(choices))]
        offset_ms = planned.offsets_ms[self.np_random.integers(len(planned.offsets_ms))]
        run = replace(planned.run, offset_ms=offset_ms, seed=int(self.np_random.integers(2**31)))
        self._highest = _highest(run)
        self._episode = Episode(run, self._guest)
        self._end_episode = weakref.finalize(self, self._episode.close)
        info = {name: planned.labels[name] for name in ("trace", "setting", "synthetic")}
        info |= {"offset_s": offset_ms / 1000, "seed": run.seed}
        info |= {f"max_{name}": float(self._highest[name]) for name in self.controls}
        return self._episode.advance({}, self._interval_ms), info

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Vector, Info]:
        """Boots a guest on a trace, a setting, a start in the trace and a seed, all drawn anew."""
        super().reset(seed=seed)
        choices = self._choices(options or {})
        for _ in range(MOST_DRAWS):
            self.close()
            seen, info = self._begin(choices)
            if seen:
                window_mbps = seen.cwnd * seen.mss_bytes * 8 / 1000 / seen.rtt_ms
                first = {"cwnd": float(seen.cwnd), "pacing_mbps": window_mbps}
                self._settings = {name: first[name] for name in self.controls}
                return _observation(seen), info | {"seen": seen}
        raise RunFailed(f"In {MOST_DRAWS} runs, the flow never connected. Give a longer duration.")

    def _act(self, action: Vector) -> None:
        numbers = np.asarray(action, float).ravel().tolist()
        if len(numbers) != len(self.controls) or any(map(math.isnan, numbers)):
            raise BadInput(f"The action is {action}. Give a number for each of {self.controls}.")
        for name, number in zip(self.controls, numbers, strict=True):
            scaled = self._settings[name] * 2 ** min(max(number, -1), 1)
            self._settings[name] = min(max(scaled, LOWEST[name]), self._highest[name])

    def step(self, action: Vector) -> tuple[Vector, float, bool, bool, Info]:
        """Applies the action for one interval. The last step's info has the run's `metrics`."""
        if not (episode := self._episode) or episode.is_over:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset() first.")
        self._act(action)
        if not (seen := episode.advance(self._settings, self._interval_ms)):
            raise RunFailed("The guest ended without its last step.")
        info: Info = {"seen": seen}
        if episode.is_over:
            numbers = {k: v for k, v in episode.flows[0].items() if not isinstance(v, str)}
            info["metrics"] = {k: float(v) for k, v in numbers.items() if not math.isnan(v)}
        return _observation(seen), float(self._reward(seen)), False, episode.is_over, info

    def close(self) -> None:
        """Ends the guest. So does dropping the environment, or any end of the process."""
        self._end_episode()
