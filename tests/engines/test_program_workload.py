"""A user's client and server as the workload of an experiment."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from pytest import approx

import cellbench
from cellbench.support.errors import BadInput

MANUAL = Path(__file__).parents[2] / "docs/own-programs.md"
DOWNLOAD = """
[workload.web]
server = "python3 -m http.server 80"
client = "curl -sSf --noproxy '*' -o /dev/null http://$MAHIMAHI_BASE/file"
"""
PING = "[workload.ping]\nclient = '. ./script; ping -n -c $count -i 0.2 $MAHIMAHI_BASE'\n"


def file_of(size_bytes, folder):
    with (folder / "file").open("wb") as file:
        file.truncate(size_bytes)


def quic_example():
    """Does the manual's preparation in the working folder, and returns its experiment."""
    section = MANUAL.read_text().partition("## Example: QUIC")[2]
    blocks = dict(reversed(re.findall(r"(?s)```(sh|toml)\n(.*?)```", section)))
    subprocess.run(["sh", "-ec", blocks["sh"]], check=True, capture_output=True)
    return blocks["toml"]


def test_the_manuals_quic_example_runs_as_written(run):
    runs = run(quic_example(), traces="6Mbit/s").runs.set_index("algorithm")
    assert runs.index.tolist() == ["quic-cubic", "quic-bbr", "cubic"]
    assert (runs["throughput_mbps"] / runs["capacity_mbps"]).between(0.85, 1).all()
    assert runs["goodput_mbps"].isna().tolist() == [True, True, False]
    assert (runs["window_s"].tolist(), runs["caution"].tolist()) == ([5] * 3, [""] * 3)


def test_the_link_counts_what_a_quic_client_receives(run, here):
    """The rest is the handshake, and the headers of IP, UDP and QUIC: about 70 bytes a packet."""
    toml = quic_example().replace("gtlsclient", "gtlsclient --download=$CELLBENCH_OUT")
    (here / "www/large").write_bytes(data := os.urandom(2_000_000))
    results = run(toml, traces="6Mbit/s", algorithms="quic-cubic")
    [row] = results.runs.itertuples()
    assert (results.run_folder(row.run) / "files/large").read_bytes() == data
    assert 1.03 < row.throughput_mbps * row.window_s / (len(data) * 8e-6) < 1.07


def test_a_long_download_measures_like_our_own_flow_of_each_algorithm(run, here):
    file_of(10**8, here)
    results = run(
        DOWNLOAD + 'algorithm = ["cubic", "bbr"]',
        algorithms=["web", "cubic", "bbr"],
        traces=["3Mbit/s", "2Mbit/s:1s 6Mbit/s:1s"],
        buffer="50p",
        duration="10s",
    )
    runs = results.runs.set_index(["algorithm", "trace"])
    for algorithm in ("cubic", "bbr"):
        theirs, ours = runs.loc[f"web({algorithm})"], runs.loc[algorithm]
        for metric, share in (("throughput_mbps", 0.02), ("queue_delay_mean_ms", 0.15)):
            assert theirs[metric].tolist() == approx(ours[metric].tolist(), rel=share)
    first = results.runs.iloc[0]
    series = results.series(first["run"])
    assert series["throughput_mbps"].mean() == approx(first["throughput_mbps"])
    assert series[["goodput_mbps", "cwnd"]].isna().all(axis=None)


def test_both_engines_tell_a_program_from_the_flow_beside_it(run, here):
    file_of(10**8, here)
    runs = run(DOWNLOAD, against="cubic", traces="3Mbit/s", engine=["fast", "mahimahi"]).runs
    assert runs["algorithm"].tolist() == ["web", "cubic"] * 2
    assert (runs["throughput_mbps"] > 0.5).all()
    assert runs.groupby("engine")["throughput_mbps"].sum().tolist() == approx([2.95] * 2, rel=0.02)
    rivals = runs[runs["flow"] == 1]
    assert (rivals["goodput_mbps"] / rivals["throughput_mbps"]).between(0.93, 1448 / 1504).all()


@pytest.mark.parametrize("engine", ["fast", "mahimahi"])
def test_a_client_that_ends_early_is_measured_for_as_long_as_it_ran(run, here, engine):
    """500 full packets at 500 a second, and some 0.1 s to connect and ask."""
    file_of(500 * 1448, here)
    [row] = run(DOWNLOAD, traces="6Mbit/s", engine=engine).runs.itertuples()
    assert row.duration_s == 5 and 1.08 < row.window_s < 1.2
    assert row.throughput_mbps * row.window_s == approx(500 * 1504 * 8 / 1e6, rel=0.005)
    assert row.capacity_mbps == approx(6.016, rel=0.002)
    assert "ended before the duration was over" in row.caution


def test_a_changed_program_is_never_served_from_old_results(run, here):
    for count in (2, 3):
        (here / "script").write_text(f"count={count}; touch $CELLBENCH_OUT/{count}")
        results = run(PING, out=here / "out")
        [row] = results.runs.itertuples()
        folder = results.run_folder(row.run)
        assert row.packets_sent == count
        assert f"{count} received" in (folder / "client.log").read_text()
        assert [file.name for file in (folder / "files").iterdir()] == [str(count)]
    again = cellbench.run(here / "out/experiment.toml", out=here / "again", figures=False)
    assert again.runs[["run", "packets_sent"]].values.tolist() == [[row.run, 3]]


@pytest.mark.guest
def test_the_command_shows_cautions(command, here):
    (here / "script").write_text("count=1")
    (here / "ping.toml").write_text(PING)
    finished = command("run", "ping.toml", "--traces", "1Mbit/s")
    assert finished.returncode == 0
    assert "computing takes none of it" in finished.stderr
    assert "Runs of ping with a caution in runs.csv: 1" in finished.stderr


def test_a_program_that_fails_gives_no_number(run):
    failures = {
        "client = 'echo no luck; exit 4'": "client failed with status 4; client.log ends: no luck",
        "client = 'sleep 9'\nserver = 'no-such-server'": "server failed with status 127",
        "client = 'sleep 9'": "sent nothing over the link",
        "client = 'ping -c 1 -W 0.01 $MAHIMAHI_BASE; true'": "before any packet had reached it",
        "client = 'while :; do :; done'\ncompute_limit = '1s'": "it spins",
    }
    toml = "".join(f"[workload.w{index}]\n{table}\n" for index, table in enumerate(failures))
    runs = run(toml, may_fail=True).runs
    for complaint, error in zip(failures.values(), runs["error"], strict=True):
        assert complaint in error
    assert runs["throughput_mbps"].isna().all()


@pytest.mark.parametrize(
    "toml, complaint",
    [
        ("[workload.w]\nserver = 'x'", "workload.w: client: give one command"),
        ("[workload.w]\nclient = ['x', 'y']", "workload.w: client: give one command"),
        ("[workload.w]\nclient = 'x'\nsever = 'y'", "Did you mean server?"),
        ("[workload.w]\nclient = 'x'\nrtt = '9ms'", "Move it above the first [table]"),
        ("[workload.w]\nclient = 'x'\nalgorithm = 'cubik'", "Did you mean cubic?"),
        ("[workload.w]\nclient = 'x'\ncompute_limit = 5", "workload.w: compute_limit"),
        ("[workload.bbr]\nclient = 'x'", "an algorithm has this name"),
        ("against = 'w'\n[workload.w]\nclient = 'x'", "can only be the flow under test"),
        ("[workload]\nclient = 'x'", "[workload.NAME]"),
    ],
)
def test_a_bad_workload_is_refused_before_anything_runs(here, toml, complaint):
    (here / "e.toml").write_text(toml)
    with pytest.raises(BadInput, match=re.escape(complaint)):
        cellbench.run("e.toml", traces="12Mbit/s", out="out")
    assert not (here / "out").exists()
