"""The Gymnasium environment, on real guests."""

import gc
import os
import signal
import subprocess
import sys
import tempfile
import threading
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from own_code import script
from processes import guests_under, wait_for
from pytest import approx

import cellbench
from cellbench.gym import OBSERVED, Env

pytestmark = pytest.mark.guest
ROUGH = {"traces": ["mahimahi/Verizon-LTE-short", "mahimahi/ATT-LTE-driving"], "loss": "1%"}
ROUGH |= {"duration": "3s"}
HOLD = np.zeros(1, np.float32)


@pytest.fixture
def guests(here, monkeypatch):
    """Gives this test a temporary folder of its own, and lists the guests that work there."""
    monkeypatch.setenv("TMPDIR", str(here))
    monkeypatch.setattr(tempfile, "tempdir", str(here))
    return lambda: [pid for folder in here.glob(".cellbench-*") for pid in guests_under(folder)]


def episode(env, seed=None, policy=lambda step: np.sin([step]), **options):
    """Plays one episode. Returns its first info, observations and rewards, and its last info."""
    observation, first = env.reset(seed=seed, options=options)
    observations, rewards, is_over = [observation.tolist()], [], False
    while not is_over:
        observation, reward, terminated, is_over, last = env.step(policy(len(rewards)))
        assert observation in env.observation_space
        assert not terminated
        observations.append(observation.tolist())
        rewards.append(reward)
    return first, observations, rewards, last


@pytest.mark.parametrize("controls", ["cwnd", "pacing_mbps", ["cwnd", "pacing_mbps"]])
def test_gymnasiums_own_check_passes_without_a_warning(controls):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with gymnasium.make("cellbench.gym:Cellbench-v0", controls=controls, **ROUGH) as env:
            check_env(env.unwrapped)


def test_one_seed_gives_one_episode():
    with Env(**ROUGH) as env, Env(**ROUGH, seed=7) as other:
        first, second = episode(env, 7), episode(env)
        assert [episode(other), episode(other)] == [first, second]
        assert episode(env, 7) == first
        assert first[1] != second[1]


def test_resets_draw_the_trace_the_setting_and_the_start():
    with Env(**ROUGH, rtt=["20ms", "80ms"]) as env:
        resets = [env.reset(seed=seed) for seed in range(20)]
        assert {info["trace"] for _, info in resets} == set(ROUGH["traces"])
        assert len({info["offset_s"] for _, info in resets}) == 20
        for observation, info in resets:
            assert observation[OBSERVED.index("min_rtt_ms")] >= int(info["setting"][4:6])
        assert {info["setting"] for _, info in resets} == {"rtt=20ms", "rtt=80ms"}
        chosen = {"trace": ROUGH["traces"][1]}
        assert {env.reset(options=chosen)[1]["trace"] for _ in range(6)} == {chosen["trace"]}
        with pytest.raises(cellbench.BadInput, match="Did you mean mahimahi/ATT-LTE-driving"):
            env.reset(options={"trace": "mahimahi/ATT-LTE-drivin"})


def test_an_episode_is_the_run_of_the_same_policy_as_an_algorithm(run):
    with Env(**ROUGH, against="cubic") as env:
        first, _, _, last = episode(env, 3, lambda step: [(1, 1, -1, -1)[step % 4]])
    step = 'self.count += 1\nreturn {"cwnd": (10, 20, 40, 20)[self.count % 4]}'
    same = {"traces": first["trace"], "offset": f"{first['offset_s']}s", "seed": first["seed"]}
    runs = run(**ROUGH | same, algorithms=script("mine", step, "count = 0\n"), against="cubic").runs
    assert last["metrics"]["throughput_mbps"] > 0
    assert last["metrics"] == approx(runs.iloc[0][list(last["metrics"])].to_dict(), rel=1e-5)


def test_an_action_scales_the_window_within_its_bounds():
    with Env(traces="12Mbit/s", rtt="40ms", buffer="60p", interval="50ms") as env:
        _, info = env.reset()
        assert info["max_cwnd"] == approx(2 * (40 + 60), abs=4)
        actions = [1, 0.5, 0, 9, 1, 1, 1, *[-1] * 7]
        steps = [env.step([action]) for action in actions]
    windows = [observation[0] for observation, *_ in steps]
    assert windows[:7] == [20, 28, 28, 56, 113, info["max_cwnd"], info["max_cwnd"]]
    assert windows[-1] == 2
    assert steps[3][4]["seen"].elapsed_ms == approx(50)


def test_a_rate_can_be_the_control():
    with Env(controls="pacing_mbps", rtt="40ms", duration="5s", warm_up="1s") as env:
        first, _, _, last = episode(env, policy=lambda step: [step == 0])
    window_mbps = 10 * 1448 * 8 / 1000 / first["seen"].rtt_ms
    assert last["metrics"]["goodput_mbps"] == approx(2 * window_mbps, rel=0.01)


def test_the_default_reward_is_highest_with_a_full_link_and_no_queue():
    with Env(rtt="40ms", buffer="80p", duration="5s") as env:
        means = [
            np.mean(episode(env, policy=lambda step, n=doublings: [step < n])[2][50:])
            for doublings in range(5)
        ]
    assert np.argmax(means) == 2  # 40 packets
    assert means[2] == approx(11.6 * 40 / 42, rel=0.05)
    assert means[3] == approx(11.6 / 2, rel=0.05)
    assert means[4] < 0.5 * means[3]  # the queue overflows


def test_the_reward_can_be_replaced():
    with Env(duration="1s", reward=lambda seen: -seen.in_flight) as env:
        _, observations, rewards, _ = episode(env)
    assert rewards == [-each[OBSERVED.index("in_flight")] for each in observations[1:]]


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_vector_environments_give_the_episodes_of_single_ones(mode, guests):
    keys = ROUGH | {"duration": "1s"}
    with Env(**keys) as env:
        wanted = [episode(env, seed, lambda _: HOLD)[2] for seed in (5, 6)]
    envs = gymnasium.make_vec("Cellbench-v0", 2, mode, **keys)
    envs.reset(seed=5)
    rewards = np.array([envs.step(np.array([HOLD, HOLD]))[1] for _ in range(120)]).T
    for found, each in zip(rewards, wanted, strict=True):
        assert found[: len(each)].tolist() == each
        assert found[len(each) :].any()  # it went on by itself
    envs.reset()
    assert guests()
    envs.close()
    wait_for(lambda: not guests())


def test_no_guest_outlives_a_reset_a_close_or_its_environment(guests, here):
    def kernels():
        return {os.getsid(pid) for pid in guests()}

    open_files = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
    env = Env()
    assert not guests()
    for _ in range(10):
        env.reset()
        env.step(HOLD)
    assert len(kernels()) == 1
    env.close()
    env.close()
    assert not list(here.glob(".cellbench-*"))
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(HOLD)

    env.reset()
    pids = guests()
    assert pids
    del env
    gc.collect()
    wait_for(lambda: not set(pids) & set(guests_under("/")))
    assert len(os.listdir("/proc/self/fd")) <= open_files + 1  # noqa: PTH208 - and the sweeper's


@pytest.mark.parametrize("is_killed", [False, True])
def test_no_guest_outlives_its_process(guests, is_killed):
    code = "import cellbench\nenv = cellbench.gym.Env()\nenv.reset()\nprint(flush=True)\ninput()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        process.stdout.readline()
        pids = guests()
        assert pids
        process.kill() if is_killed else process.communicate(b"\n")
    wait_for(lambda: not set(pids) & set(guests_under("/")))


def test_a_guest_that_dies_is_an_error_and_the_next_reset_works(guests):
    with Env() as env:
        env.reset()
        os.kill(os.getsid(guests()[0]), signal.SIGKILL)
        with pytest.raises(cellbench.CellbenchError, match="the guest died"):
            env.step(HOLD)
        env.reset()
        assert env.step(HOLD)[0][0] == 10


def test_a_step_that_is_interrupted_ends_its_episode(guests):
    with Env(traces="1Gbit/s", duration="10min", interval="9min", against="cubic") as env:
        env.reset()
        threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            env.step(HOLD)
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step(HOLD)
        assert not guests()


def test_a_flow_that_cannot_connect_is_refused_after_some_draws():
    with Env(duration="10ms") as env, pytest.raises(cellbench.CellbenchError, match="never conn"):
        env.reset()


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"algorithms": "bbr"}, "the agent is the algorithm"),
        ({"flows": 2}, "The agent controls one bulk flow"),
        ({"size": "1MB"}, "The agent controls one bulk flow"),
        ({"interval": "off"}, "from one step to the next"),
        ({"interval_ms": 5}, "Did you mean interval?"),
        ({"controls": "rate"}, 'give "cwnd", "pacing_mbps"'),
        ({"reward": "power"}, "reward: give a function"),
        ({"flow": {"rival": {"algorithm": "cubic"}}}, "the first is the agent's"),
        ({"pcap": True}, "stores and compares nothing"),
    ],
)
def test_keys_that_it_cannot_follow_are_refused(keys, complaint):
    with pytest.raises(cellbench.BadInput) as refusal:
        Env(**keys)
    assert complaint in str(refusal.value)


@pytest.mark.parametrize("action", [[np.nan], [0, 0]])
def test_an_action_that_is_not_one_number_is_refused(action):
    with Env() as env:
        env.reset()
        with pytest.raises(cellbench.BadInput, match="Give a number for each"):
            env.step(action)
