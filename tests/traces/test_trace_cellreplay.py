"""A CellReplay folder as a trace: reading it, finding it, editing it and saving it."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from cellreplay_folders import LIGHT, write_folder
from pytest import approx

from cellbench.support.errors import BadInput
from cellbench.traces.identity import content_checksum
from cellbench.traces.library import Lookup, find_traces
from cellbench.traces.saving import save
from cellbench.traces.synthesis.fitting import fit

pytestmark = pytest.mark.usefixtures("here")


def trains(channel):
    return [train.tolist() for train in channel.light.trains]


def test_a_folder_is_one_trace_with_opportunities_of_1400_bytes(one):
    trace = one(write_folder("cell", corrections=[-6.8, 1], up_heavy=range(2, 501, 2)) + "/")
    assert (trace.format, trace.mean_mbps, trace.up.rate_bps.mean) == ("cellreplay", 11.2, 5.6e6)
    assert trace.down.light.ends_ms.tolist() == [50, 100, 1000]
    assert trains(trace.up) == [[0, 3, 5], [0, 2, 3], [0, 3, 5]]
    delays_ms = trace.down.delay_ms.each_ms(0, 1026)
    assert delays_ms[[0, 4, 5, 25, 50, 51, 999, 1025]].tolist() == [20, 20, 21, 25, 30, 29, 20, 25]
    assert trace.down.light.corrections_ms == (-6.8, 1)


def test_the_base_delay_is_rounded_as_in_32_bit_floats(one):
    """As such a float, 13/22 is a little too small, so 22 times it is just below 13."""
    light = [(0, 0, [0]), (22, 22, [0]), (44, 0, [0])]
    assert one(write_folder("cell", light)).down.delay_ms.each_ms(12, 3).tolist() == [12, 12, 14]


def test_of_rows_with_one_time_the_first_ends_a_line_and_the_last_begins_one(one):
    light = [(0, 10, [0]), (2, 20, [0, 1]), (2, 40, [0, 2]), (4, 50, [0])]
    down = one(write_folder("cell", light)).down
    assert down.delay_ms.each_ms(0, 4).tolist() == [10, 15, 40, 45]
    assert trains(down) == [[0], [0, 2]]


def test_corrections_lie_on_a_line_and_halves_round_away_from_zero(one):
    light = one(write_folder("cell", corrections=[-2.5, 1.2, 1.8])).down.light
    sizes = [40, 100, 150, 249, 250, 1400]
    assert light.whole_corrections_ms()[sizes].tolist() == [-3, -3, -1, 1, 2, 2]


def test_the_idle_timer_is_assumed_with_a_note_unless_it_is_given(one):
    assumed, given = one(write_folder("cell")), one("cell@idle=0ms")
    assert (assumed.up.light.idle_ms, given.down.light.idle_ms, given.up.light.idle_ms) == (5, 0, 0)
    assert "the paper's 5 ms" in assumed.notes[0]
    assert given.notes == ()


def test_all_that_a_run_can_meet_is_in_the_checksum_and_names_are_not(one):
    other_train = [(0, 20, (0, 3, 4)), *LIGHT[1:]]
    differing = [write_folder("a"), "a@idle=7ms", write_folder("b", other_train)]
    differing += [write_folder("c", corrections=[1]), "a/down-heavy-pdo"]
    assert len({content_checksum(one(name)) for name in differing}) == len(differing)
    assert content_checksum(one(write_folder("copy"))) == content_checksum(one("a@idle=5ms"))
    assert one("a@idle=7ms").recording_checksum == one("a").recording_checksum


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("all", ["all/op/a", "all/op/b", "all/plain.down"]),
        ("all/op/*", ["all/op/a", "all/op/b"]),
        ("all/**", ["all/op/a", "all/op/b", "all/plain.down"]),
        ("all/op/a/*", ["all/op/a"]),
        ("all/op/*/down-heavy-pdo", ["all/op/a/down-heavy-pdo", "all/op/b/down-heavy-pdo"]),
        ("all.zip", ["all.zip/op/a", "all.zip/op/b", "all.zip/plain.down"]),
        ("all.zip/op/b", ["all.zip/op/b"]),
        ("a.zip", ["a.zip"]),
    ],
)
def test_in_a_group_a_glob_or_a_zip_each_folder_is_one_trace(text, names):
    write_folder("all/op/a", corrections=[1])
    write_folder("all/op/b")
    Path("all/plain.down").write_text("1\n")
    shutil.make_archive("all", "zip", "all")
    shutil.make_archive("a", "zip", "all/op/a")
    found = find_traces(text, Lookup())
    assert [trace.name for trace in found] == names
    assert [trace.mean_mbps for trace in found] == [12 if "plain" in n else 11.2 for n in names]


def test_a_heavy_file_alone_is_a_plain_capacity_and_says_so(one):
    trace = one(write_folder("cell") + "/up-heavy-pdo")
    assert (trace.mean_mbps, trace.down.light, trace.down.delay_ms) == (11.2, None, None)
    assert "1400 bytes and not Mahimahi's 1500" in trace.notes[0]


def test_files_as_people_save_them_read_like_clean_ones(one):
    clean = one(write_folder("clean", corrections=[-1.5, 0]))
    for file in Path(write_folder("saved", corrections=[-1.5, 0])).iterdir():
        text = "\ufeff# a remark\n" + file.read_text().replace(" ", " \t") + "\n\n"
        Path(f"{file}.gz").write_bytes(gzip.compress(text.replace("\n", " \r\n").encode()))
        file.unlink()
    Path("saved/README.md").touch()
    Path("saved/latency-offset-dwn").touch()
    assert content_checksum(one("saved")) == content_checksum(clean)
    assert one("saved").notes[1].endswith("files: latency-offset-dwn.")


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("up-delay-light-pdo", "0 20 0\n5 20.5 0\n9 20 0", ', line 2: "20.5" is not a whole'),
        ("up-delay-light-pdo", "0 20 0\n\n5 20\n9 20 0", ", line 3: this row has no offsets"),
        ("up-delay-light-pdo", "0 20 1 2\n5 20 0\n9 20 0", ", line 1: the offsets must begin"),
        ("up-delay-light-pdo", "0 20 0 2 1\n5 20 0\n9 20 0", ", line 1: .* never fall"),
        ("up-delay-light-pdo", "3 20 0\n5 20 0\n9 20 0", ", line 1: .* Subtract 3"),
        ("up-delay-light-pdo", "0 20 0\n5 20 0\n4 20 0", ", line 3: time goes back from 5 to 4"),
        ("up-delay-light-pdo", "0 20 0\n5 20 0\n", ", line 2: .* three rows"),
        ("up-delay-light-pdo", "0 20 0\n0 20 0\n0 20 0", ", line 3: .* after time 0"),
        ("up-delay-light-pdo", "0 20 0\n5 70000 0\n9 20 0", ", line 2: 70000 ms is over the limit"),
        ("up-delay-light-pdo", "0 20 0\n5 20 0\n99999999 20 0", ", line 3: .* limited to"),
        ("up-delay-light-pdo", "version https://git-lfs", ", line 1: this is a Git LFS pointer"),
        ("down-heavy-pdo", "1\n5\n3\n", ", line 3: time goes back(?s:.*)add @sort"),
        ("down-heavy-pdo", "1\n2 3\n", ', line 2: "2 3" is not a time. A CellReplay heavy file'),
        ("down-heavy-pdo", "# nothing\n", ", line 1: it has no times"),
        ("down-heavy-pdo", "", ", line 1: the file is empty"),
        ("down-heavy-pdo.txt", "1\n", ": down-heavy-pdo is there too"),
        ("latency-offset-up", "100 1\n300 2\n", ", line 2: .* not the row for 200 bytes"),
        ("latency-offset-up", "100 nan\n", ", line 1: .* not the row for 100 bytes"),
        ("latency-offset-up", "100 -6800\n", ", line 1: -6800 ms is beyond the limit"),
        ("latency-offset-up", "# nothing\n", ", line 1: it has no rows"),
    ],
)
def test_a_bad_file_is_named_with_its_line(one, name, text, complaint):
    Path(write_folder("cell"), name).write_text(text)
    with pytest.raises(BadInput, match=f"^cell/{name}{complaint}"):
        one("cell")


def test_a_missing_file_is_named(one):
    Path(write_folder("cell"), "up-heavy-pdo").unlink()
    with pytest.raises(BadInput, match="this CellReplay folder has no up-heavy-pdo"):
        one("cell")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("cell@mean=1Mbit/s", "@mean cannot keep CellReplay's light service"),
        ("cell@step=100ms", "@step cannot keep"),
        ("cell@delay=delays.txt", "@delay cannot keep"),
        ("cell@rate-unit=kbit/s", "because it is a CellReplay folder"),
        ("cell@idle=2min", "at most 60 s"),
        ("12Mbit/s@idle=5ms", "@idle is for a CellReplay folder"),
        ("cell/down-delay-light-pdo", "Name its folder"),
        ("cell/latency-offset-up", "Name its folder"),
    ],
)
def test_what_does_not_fit_is_refused(one, text, complaint):
    write_folder("cell", corrections=[1, 2, 3])
    Path("delays.txt").write_text("20\n30\n")
    with pytest.raises(BadInput, match=complaint):
        one(text)


def test_no_model_is_fitted_to_it(one):
    with pytest.raises(BadInput, match="a model cannot keep"):
        fit([one(write_folder("cell"))])


def test_a_window_cuts_the_trains_and_the_delays_with_the_rates(one):
    whole, part = one(write_folder("cell")), one("cell@window=60ms..200ms")
    assert (part.duration_ms, part.up.light.ends_ms.tolist()) == (140, [40, 140])
    assert trains(part.down) == [[0, 2, 3], [0, 3, 5]]
    assert (part.down.delay_ms.each_ms(0, 140) == whole.down.delay_ms.each_ms(60, 140)).all()


def test_our_own_format_keeps_everything(one):
    trace = one(write_folder("cell", corrections=[-6.8, 0]) + "@idle=7ms")
    assert save(trace, Path("cell.json")) == ["Wrote cell.json in cellbench's format."]
    assert content_checksum(one("cell.json")) == content_checksum(trace)
    save(one("12Mbit/s"), Path("plain.json"))
    assert "light" not in Path("plain.json").read_text()  # version 0.1.0 would refuse it


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda up: up.pop("light"), "in both directions"),
        (lambda up: up.pop("delay_ms"), "in both directions"),
        (lambda up: up["light"]["trains"].pop(), "up, light: trains need an end each"),
        (lambda up: up["light"]["trains"][1].clear(), "up, light: the offsets of train 2"),
    ],
)
def test_our_own_format_refuses_half_a_light_service(one, change, complaint):
    save(one(write_folder("cell")), path := Path("cell.json"))
    change((document := json.loads(path.read_text()))["up"])
    path.write_text(json.dumps(document))
    with pytest.raises(BadInput, match=complaint):
        one("cell.json")


@pytest.mark.parametrize("name", ["out.down", "out.csv"])
def test_other_formats_keep_the_capacity_and_say_what_is_lost(one, name):
    notes = save(one(write_folder("cell")), Path(name))
    assert notes[-1].startswith("Left out: CellReplay's light service")
    assert one(name).mean_mbps == approx(11.2, rel=1e-3)


def test_no_mahimahi_file_is_written_under_the_name_of_a_heavy_one(one):
    with pytest.raises(BadInput, match="would be read back as a file of CellReplay"):
        save(one("12Mbit/s"), Path("down-heavy-pdo"))
