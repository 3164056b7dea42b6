"""A result folder holds the user's files and no path of the machine, and runs again anywhere."""

import hashlib
import json
import os
import shutil
import tempfile
import tomllib
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
from cellreplay_folders import write_folder

import cellbench
from cellbench.api import preparing, running
from cellbench.experiment.inputs import MAX_TRACE_BYTES
from cellbench.support.errors import BadInput, SetupError
from cellbench.support.paths import PACKAGE, cache_folder

pytestmark = pytest.mark.guest
OUT = Path("out")
SHORT = {"duration": "1s", "figures": False}
FIXED_WINDOW = """#include <linux/module.h>
#include <net/tcp.h>
#include "{header}"

static int extra;
module_param(extra, int, 0644);

static void control(struct sock *sk, u32 ack, u32 acked)
{{
	WARN_ON(extra == 99);
	tcp_snd_cwnd_set(tcp_sk(sk), WINDOW + extra);
}}

static struct tcp_congestion_ops ops = {{
	.name = "fixed", .owner = THIS_MODULE, .cong_avoid = control,
	.ssthresh = tcp_reno_ssthresh, .undo_cwnd = tcp_reno_undo_cwnd,
}};

static int __init start(void) {{ return tcp_register_congestion_control(&ops); }}
module_init(start);
MODULE_LICENSE("GPL");
"""


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return Path(path)


def trace(path, packets_per_ms):
    return write(path, "1\n" * packets_per_ms)


def algorithm(path, window=12, header="window.h"):
    write(Path(path).parent / header, f"#define WINDOW {window}\n")
    return write(path, FIXED_WINDOW.format(header=header))


def copies(folder=OUT):
    files = (file for file in folder.glob("inputs/**/*") if file.is_file())
    return {str(file.relative_to(folder / "inputs")): file.read_bytes() for file in files}


def machine_paths(folder, *others):
    """Each file of the folder that names a folder of this machine, with that folder."""
    known = (*others, tempfile.gettempdir(), Path.home(), cache_folder(), PACKAGE.parent)
    found = []
    for file in filter(Path.is_file, Path(folder).rglob("*")):
        content = file.read_bytes()
        if file.suffix == ".parquet":
            content += repr(pq.read_metadata(file).metadata).encode()
        found += [(file.name, each) for each in known if os.fsencode(f"{each}/") in content]
    return found


def assert_same(first, again, but_for_names=False):
    names = ["trace", "group", "recording", "uplink", "swept_uplink", "setting"] * but_for_names
    runs = (each.runs.drop(columns=names, errors="ignore") for each in (first, again))
    pd.testing.assert_frame_equal(*runs)
    outcomes = (each.expectations[["name", "measured", "held"]] for each in (first, again))
    pd.testing.assert_frame_equal(*outcomes)


@pytest.fixture
def moved(here, monkeypatch):
    """Runs in a folder of its own, which then goes. Returns the results, as moved elsewhere."""
    (lab := here / "lab").mkdir()
    monkeypatch.chdir(lab)

    def moved(file=None, has_absolute_traces=False, **keys):
        cellbench.run(file, out=OUT.absolute(), **SHORT | keys)
        named_in = {name for name, _ in machine_paths(OUT, here)}
        if has_absolute_traces:  # the tables keep their names
            named_in &= {"experiment.toml", "guest.log"}
        assert not named_in
        shutil.move(OUT, folder := here / "far away" / "résultats [1]")
        monkeypatch.chdir(here)
        shutil.rmtree(lab)
        return cellbench.load(folder)

    return moved


def rerun(results, out="again", **keys):
    return cellbench.run(results.folder / "experiment.toml", out=out, **{"figures": False} | keys)


EVERYWHERE = """
algorithms = ["mine.c", "tuned"]
traces = ["../data/drive one.down@window=..1ms", "6Mbit/s@delay=../data/delays"]
objective = "max throughput_mbps"
[variant.tuned]
source = "{lab}/other/mine.c"
extra = [1, 2]
[variant.unused]
source = "{lab}/other/spare.c"
[case.groups]
algorithms = "mine.c"
traces = ["logs", "{lab}/data/é [x]/*.down", "cell", "set.zip/in/b.down", "{lab}/home/x.down"]
[case.rivals]
algorithms = "reno"
traces = "../data/drive one.down"
against = "{lab}/other/mine.c"
uplink = ["recorded", "{lab}/data/up/x.down"]
[case.flows]
algorithms = "reno"
traces = "12Mbit/s"
flow.a = {{}}
flow.b.algorithm = "mine.c"
[expect.named]
column = "capacity_mbps"
where = {{ trace = "{lab}/home/x.down" }}
near = 60
within = "1%"
[expect.uplink]
column = "capacity_mbps"
where = {{ uplink = "{lab}/data/up/x.down", against = "{lab}/other/mine.c" }}
at_least = 1
"""


def test_files_named_anywhere_run_the_same_once_the_originals_are_gone(moved, command, here):
    write("common/deep/size.h", "#define SIZE 7\n")
    algorithm("study/mine.c", header="../common/x.h")
    write("common/x.h", '#include "deep/size.h"\n#define WINDOW SIZE\n')
    algorithm("other/mine.c", window=20)
    algorithm("other/spare.c", window=20)
    names = ["data/drive one.down", "data/drive one.up", "study/logs/a.down"]
    names += ["study/logs/sub/a.down", "home/x.down", "data/up/x.down", "elsewhere.down"]
    for packets_per_ms, name in enumerate(names, 1):
        trace(name, packets_per_ms)
    Path("study/logs/link.down").symlink_to("../../elsewhere.down")
    write("study/logs/README", "private")
    write("data/unused.down", "private")
    write("data/delays", "5\n30\n")
    trace("data/é [x]/c.down", 8)
    write_folder("study/cell")
    with zipfile.ZipFile("study/set.zip", "w") as archive:
        archive.writestr("in/b.down", "1\n" * 9)
    file = write("study/e.toml", EVERYWHERE.format(lab=Path.cwd()).replace("[x]/*", "[[]x]/*"))

    lab = Path.cwd()
    first = moved(file.absolute(), has_absolute_traces=True)
    again = rerun(first, figures=True)
    assert {f"{lab}/home/x.down", f"{lab}/data/é [x]/c.down"} < set(first.runs["trace"])
    assert first.failures.empty and first.expectations["held"].tolist() == [True, True]
    groups = again.runs[again.runs["case"] == "groups"].set_index("trace")["capacity_mbps"]
    assert (groups / 12).round().to_dict() == {
        "logs/a.down": 3,
        "logs/link.down": 7,
        "logs/sub/a.down": 4,
        "data/é [x]/c.down": 8,
        "cell": 1,
        "set.zip/in/b.down": 9,
        "home/x.down": 5,
    }
    assert set(again.runs["setting"]) == {"", "uplink=recorded", "uplink=up/x.down"}
    before = copies(first.folder)
    assert {"algorithms/study/mine.c", "algorithms/common/deep/size.h"} < before.keys()
    assert any(name.endswith("spare.c") for name in before)
    assert b"private" not in before.values()

    text = (first.folder / "experiment.toml").read_text()
    assert_same(first, again, but_for_names=True)
    assert (copies(again.folder), (again.folder / "experiment.toml").read_text()) == (before, text)
    assert again.index["objectives"] == first.index["objectives"]
    assert set(cellbench.compare(first, again).query("column == 'throughput_mbps'")["ratio"]) == {1}

    inside = command("run", "experiment.toml", "--out", ".", "--check", cwd=again.folder)
    assert inside.returncode == 0 and "already; 0 to do" in inside.stderr, inside.stderr
    assert copies(again.folder) == before and not (again.folder / "earlier").exists()
    assert machine_paths(again.folder, here) == []


def test_a_flag_and_the_file_each_have_a_trace_of_one_name(moved):
    trace("my.down", 2)
    trace("study/my.down", 1)
    write("study/e.toml", 'algorithms = "reno"\nuplink = "my.down"')
    first = moved("study/e.toml", traces="my.down")
    assert sorted(copies(first.folder).values()) == [b"1\n", b"1\n1\n"]
    assert_same(first, again := rerun(first), but_for_names=True)
    assert again.runs[["trace", "uplink"]].values.tolist() == [["./my.down", "my.down"]]


def test_names_from_the_home_folder_stay_and_none_passes_for_the_librarys(moved, monkeypatch):
    monkeypatch.setenv("CELLBENCH_CACHE", str(cache_folder()))
    monkeypatch.setenv("HOME", str(Path("home").absolute()))
    trace("home/t/a.down", 1)
    own = trace("mahimahi/Verizon-LTE-driving.down", 2).absolute()
    traces = ["~/t/*.down", own.with_name("*.down")]
    first = moved(traces=traces, algorithms="reno", has_absolute_traces=True)
    assert_same(first, again := rerun(first), but_for_names=True)
    assert again.runs["trace"].tolist() == ["~/t/a.down", "./mahimahi/Verizon-LTE-driving.down"]


@pytest.mark.parametrize("kind", ["link", "absolute"])
def test_headers_that_a_copy_would_not_find_are_written_out_in_place(moved, kind):
    if kind == "link":
        Path("mine.c").symlink_to(algorithm("real/mine.c"))
    else:
        algorithm("mine.c", header=str(Path("real/window.h").absolute()))
    first = moved(traces="12Mbit/s", algorithms="mine.c")
    [(name, code)] = copies(first.folder).items()
    assert name == "algorithms/mine.c" and b"#define WINDOW 12" in code
    assert_same(first, rerun(first))


def test_a_failed_run_names_the_file_and_not_its_folder(moved):
    variant = {"warns": {"source": algorithm("src dir/mine.c").absolute(), "extra": 99}}
    first = moved(traces="12Mbit/s", algorithms="warns", variant=variant)
    assert " at mine.c:10 " in first.failures["error"].item()


def test_the_mahimahi_engine_and_recordings_leave_no_path(moved):
    keys = {"engine": "mahimahi", "pcap": True, "link_log": True, "size": "10KB"}
    first = moved(traces=trace("a.down", 1), algorithms="reno", **keys)
    assert first.runs[["trace", "status"]].values.tolist() == [["a.down", "ok"]]


def test_a_trace_converted_from_an_absolute_path_holds_none(moved, command):
    trace("a.up", 1)
    command("trace", "convert", trace("a.down", 2).absolute(), "a.json")
    assert moved(traces="a.json", algorithms="reno").runs["recording"].item() == "a.down"


def test_a_trace_over_the_limit_is_asked_for_by_its_checksum(moved, here, caplog):
    trace("logs/small.down", 1)
    with zipfile.ZipFile("large.zip", "w") as archive:
        archive.writestr("a.down", "1\n1\n")
        archive.writestr("README", bytes(MAX_TRACE_BYTES))
    shutil.copy("large.zip", here)
    sha256 = hashlib.sha256(Path("large.zip").read_bytes()).hexdigest()
    first = moved(traces=["logs", "large.zip"], algorithms="reno")
    said = "put these in it: inputs/traces/large.zip (100 MB)."
    assert said in caplog.text and said in (first.folder / "report.html").read_text()
    assert list(copies(first.folder)) == ["traces/logs/small.down"]

    place = first.folder / "inputs/traces/large.zip"
    with pytest.raises(BadInput, match=f"{sha256}.*too large to copy") as refusal:
        rerun(first)
    assert str(place) in str(refusal.value)
    trace(place, 2)
    with pytest.raises(BadInput, match=f"is not the file that .* not {sha256}"):
        rerun(first)
    (here / "large.zip").replace(place)
    assert_same(first, rerun(first, out=first.folder))
    rerun(first, out=first.folder, traces="12Mbit/s")
    assert place.exists()  # the user put it there
    place.unlink()


def test_a_group_that_lost_a_copy_is_refused_and_one_that_gained_a_file_says_so(moved):
    trace("logs/a.down", 1), trace("logs/b.down", 2)
    first = moved(traces="logs", algorithms="reno")
    trace(first.folder / "inputs/traces/logs/c.down", 3)
    assert rerun(first).index["notes"][0].endswith("may differ: inputs/traces/logs/c.down.")
    (first.folder / "inputs/traces/logs/b.down").unlink()
    with pytest.raises(BadInput, match=r"(?s)lacks files.*logs/b\.down \(4 bytes"):
        rerun(first)


def test_the_experiment_alone_does_not_take_other_files_of_the_same_names(here):
    cellbench.run(traces=trace("a.down", 1), algorithms="reno", out=OUT, **SHORT)
    with pytest.raises(BadInput, match="its inputs/ is not beside it"):
        cellbench.run(shutil.copy(OUT / "experiment.toml", here))


def test_robustness_runs_again_and_its_failed_runs_count(moved, command):
    """The algorithm warns as soon as it loses a packet."""
    code = algorithm("mine.c").read_text().replace("extra == 99", "tcp_sk(sk)->total_retrans")
    keys = {"algorithms": write("mine.c", code), "duration": "2s", "robustness": True}
    first = moved(traces=trace("a.down", 1), **keys)
    assert first.failures.empty and len(first.varied_failures)
    again = command("run", first.folder / "experiment.toml", "--out", "again", "--json")
    shown = json.loads(again.stdout)
    assert again.returncode == 1
    assert [row["run"] for row in shown["varied_failures"]] == first.varied_failures["run"].tolist()
    assert [row["variation"] for row in shown["robustness"]] == [*first.robustness["variation"]]
    assert {"small_buffer", "long_rtt"} < set(first.robustness["variation"])


def test_what_is_copied_is_what_was_run(here, monkeypatch):
    """The files are edited while the guest is set up, which can take minutes."""
    keys = {"traces": trace("a.down", 1), "algorithms": algorithm("mine.c")}
    set_up = running.set_up

    def edit_then_set_up(*arguments):
        trace("a.down", 2), algorithm("mine.c", window=30)
        set_up(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(running, "set_up", edit_then_set_up)
        first = cellbench.run(**keys | SHORT, out=OUT)
    assert copies()["traces/a.down"] == b"1\n"
    assert_same(first, rerun(first))


@pytest.mark.parametrize("name", ["a.down", "window.h"])
def test_a_file_that_changes_while_it_is_read_is_refused(here, monkeypatch, name):
    keys = {"traces": trace("a.down", 1), "algorithms": algorithm("mine.c")}
    checked_plan = preparing.checked_plan

    def plan_then_edit(*arguments):
        plan = checked_plan(*arguments)
        write(name, Path(name).read_text() * 2)
        return plan

    monkeypatch.setattr(preparing, "checked_plan", plan_then_edit)
    with pytest.raises(BadInput, match=f"{name} changed while"):
        cellbench.run(**keys | SHORT, out=OUT)
    assert not OUT.exists()


def test_earlier_results_keep_their_files_and_stale_copies_go(here):
    keys = SHORT | {"algorithms": algorithm("mine.c"), "out": OUT}
    first_runs = cellbench.run(traces=trace("old/a.down", 1), **keys).runs
    before = copies()
    algorithm("mine.c", window=30)
    cellbench.run(traces=trace("b.down", 1), **keys)
    assert copies().keys() == {"algorithms/mine.c", "algorithms/window.h", "traces/b.down"}
    assert b"30" in copies()["algorithms/window.h"] and not (OUT / "inputs/traces/old").exists()
    assert copies(OUT / "earlier/1") == before
    pd.testing.assert_frame_equal(rerun(cellbench.load(OUT / "earlier/1")).runs, first_runs)


def test_a_copy_that_the_user_edits_is_run_and_never_replaced(here):
    keys = SHORT | {"algorithms": algorithm("mine.c"), "traces": "12Mbit/s", "out": OUT}
    first, before = cellbench.run(**keys), copies()
    slow_mbps = first.runs["goodput_mbps"].item()
    edited = write(OUT / "inputs/algorithms/window.h", "#define WINDOW 30\n")
    with pytest.raises(BadInput, match=r"window\.h was edited"):
        cellbench.run(**keys)

    again = rerun(first, out=OUT)
    assert again.runs["goodput_mbps"].item() > 2 * slow_mbps
    assert "inputs/algorithms/window.h" in again.index["notes"][0]
    assert copies(OUT / "earlier/1") == before
    with pytest.raises(BadInput, match=r"window\.h was edited"):
        cellbench.run(**keys)
    cellbench.run(**keys | {"algorithms": "reno"})
    assert copies() == {"algorithms/window.h": b"#define WINDOW 30\n"} and edited.exists()


def test_the_users_files_in_the_result_folder_stay(here):
    keys = SHORT | {"algorithms": "reno", "out": OUT}
    cellbench.run(traces="12Mbit/s", **keys)
    own = [trace(OUT / "a.down", 1), trace(OUT / "inputs/traces/b.down", 2)]
    cellbench.run(traces=[own[1].absolute(), own[0].absolute()], **keys)
    cellbench.run(traces=own[1].absolute(), **keys)
    cellbench.run(traces="12Mbit/s", **keys)
    assert [file.read_text() for file in own] == ["1\n", "1\n1\n"]
    with pytest.raises(BadInput, match="not cellbench's results"):
        cellbench.run(traces=trace("study/a.down", 1), **keys | {"out": "study"})


def test_nothing_is_removed_through_a_link(here):
    keys = SHORT | {"algorithms": "reno", "out": OUT}
    cellbench.run(traces=trace("logs/a.down", 1), **keys)
    shutil.rmtree(OUT / "inputs/traces/logs")
    (OUT / "inputs/traces/logs").symlink_to(here / "logs")
    cellbench.run(traces="12Mbit/s", **keys)
    assert Path("logs/a.down").exists()


def test_a_folder_with_an_absolute_folder_key_runs_as_before(here):
    trace("study/a.down", 1), algorithm("study/mine.c")
    keys = 'traces = "a.down"\nalgorithms = "mine.c"\nduration = "1s"'
    write("old/experiment.toml", f'folder = "{here}/study"\n{keys}')
    results = cellbench.run("old/experiment.toml", out=OUT, figures=False)
    assert results.runs[["trace", "algorithm"]].values.tolist() == [["a.down", "mine"]]
    assert machine_paths(OUT, here) == []


def test_a_workloads_folder_says_that_it_is_not_complete(moved, here):
    write("script", "ping -c 2 -i 0.2 $MAHIMAHI_BASE")
    workload = {"w": {"client": "sh script", "algorithm": algorithm("mine.c")}}
    workload["fails"] = {"client": "ls $PWD/missing >$CELLBENCH_OUT/x 2>/dev/null"}
    keys = {"traces": "12Mbit/s", "workload": workload}
    for _ in range(2):
        first = cellbench.run(out="results/w", **keys | SHORT)
    sent = first.runs["packets_sent"][0]
    assert rerun(cellbench.load("results/w/earlier/1")).runs["packets_sent"][0] == sent == 2

    shutil.move("script", here)
    first = moved(**keys)
    assert first.index["notes"][0].startswith("The result folder is not complete")
    assert copies(first.folder).keys() == {"algorithms/mine.c", "algorithms/window.h"}
    text = (file := first.folder / "experiment.toml").read_text()
    file.write_text(text.replace('folder = ".."', 'folder = "gone"'))
    with pytest.raises(BadInput, match=r"gone, which is not there\. Set the experiment's key"):
        rerun(first)
    file.write_text(text.replace('folder = ".."', 'folder = "../.."'))
    assert rerun(first).runs["packets_sent"][0] == 2


def test_a_stand_in_and_its_recording_never_change_places(here, public_traces, monkeypatch):
    (cache := here / "cache").mkdir()
    for each in cache_folder().iterdir():
        if each.name != "downloads":
            (cache / each.name).symlink_to(each)
    monkeypatch.setenv("CELLBENCH_CACHE", str(cache))
    keys = SHORT | {"traces": "stationary@first=1", "algorithms": "reno", "stand_ins": True}
    real = cellbench.run(out="real", **keys)
    assert not real.runs["synthetic"].item() and copies(real.folder) == {}
    with monkeypatch.context() as patch:
        patch.setenv("CELLBENCH_MIRROR", str(here / "empty/mirror"))
        drawn = cellbench.run(out="drawn", **keys)
        assert drawn.runs["synthetic"].item() and machine_paths("drawn", here) == []
        with pytest.raises(SetupError, match=r"used the real .*, so no stand-in replaces it"):
            rerun(real)
    assert_same(drawn, rerun(drawn))
    assert_same(real, rerun(drawn, stand_ins=False))
    assert "inputs" not in tomllib.loads(Path("again/experiment.toml").read_text())


def test_an_index_cannot_point_outside_its_inputs(here):
    keys = SHORT | {"algorithms": "reno", "out": OUT}
    cellbench.run(traces=trace("a.down", 1), **keys)
    text = (file := OUT / "results.json").read_text()
    file.write_text(text.replace("inputs/traces/a.down", "inputs/../../a.down"))
    assert "inputs/../../a.down" in json.loads(file.read_text())["inputs"]
    cellbench.run(traces="12Mbit/s", **keys)
    assert Path("a.down").exists()
