"""The file of sizes, as people save it."""

import shutil

import pytest

import cellbench
from cellbench import BadInput
from cellbench.experiment.size_file import MAX_FILE_BYTES, read_sizes
from cellbench.support.own_files import Folder


def sizes_in(folder, content):
    (folder / "sizes.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_sizes("sizes.txt", Folder(folder)).sizes_bytes.tolist()


@pytest.mark.parametrize(
    "content",
    [
        "6000\n1500\n2000000\n",
        "# from a log\n\n 6000 \r\n1500\r\n2e6  # a picture",
        "6.000E+03\n1.500E+03\n2.000E+06\n",
        "bytes\n6000.0\n1500.0\n2000000.0\n",
        '"Size",,\n"6000",,\n"1500",,\n"2000000",,\n,,\n',
        "size (KB)\n6\n1.500\n2000\n",
        "# size in KB\n6.0e+00\n1.5e+00\n2.0e+03\n",
        "size_kb\n6\n1500 B\n2MB\n",
        "Content-Length\n6kB\n1.5 kb\n2000000 bytes\n",
        "6000\n1500\n2000000\n".encode("utf-16"),
        "6000\n1500\n2000000\n".encode("utf-8-sig"),
    ],
)
def test_each_form_reads_like_the_plain_one(tmp_path, content):
    assert sizes_in(tmp_path, content) == [1500, 6000, 2_000_000]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no sizes"),
        ("bytes\n", "has no sizes"),
        ("1\n6,000\n", 'line 2: "6,000" may be two columns, or one number'),
        ("6.000\n", 'line 1: "6.000" is not whole bytes'),
        ("1000\n1.5\n", "not whole bytes"),
        ("6000 0.15\n", "is not a size"),
        ("size,count\n6000,3\n", "line 1: .* names several columns"),
        ("size_bits\n6000\n", "neither a size nor a heading"),
        ("packets\n6\n", "neither a size nor a heading"),
        ("6000\n-\n", 'line 2: "-" is not a size'),
        ("6000\n0\n", 'line 2: "0" is out of range'),
        ("6000\n#N/A\n", 'line 2: "#N/A" is not a size'),
        ("-5\n", "out of range"),
        ("1e99\n", "out of range"),
    ],
)
def test_what_is_ambiguous_is_refused_at_its_line(tmp_path, content, message):
    with pytest.raises(BadInput, match=message):
        sizes_in(tmp_path, content)


def test_too_large_a_file_is_refused(tmp_path):
    with pytest.raises(BadInput, match="over 2 MB"):
        sizes_in(tmp_path, b"1\n" * MAX_FILE_BYTES)


def test_a_missing_file_is_refused_at_its_key(plan):
    with pytest.raises(BadInput, match=r"line 2: size_file: there is no file .*gone\.txt"):
        plan('arrivals = "5/s"\nsize_file = "gone.txt"', traces="12Mbit/s")


def test_a_result_folder_runs_again_without_the_original(run, here):
    (here / "sizes.txt").write_text("1000\n30000\n")
    first = run(algorithms="cubic", arrivals="5/s", size_file=here / "sizes.txt", duration="3s")
    (here / "sizes.txt").unlink()
    shutil.copytree(first.folder, here / "moved")
    again = cellbench.run(here / "moved/experiment.toml", out=here / "again", figures=False)
    assert again.runs["run"].tolist() == first.runs["run"].tolist()
    assert str(here) not in (here / "moved/experiment.toml").read_text()


def test_a_setting_does_not_hold_an_absolute_path(plan, here):
    (here / "small.txt").write_text("1KB")
    (here / "large.txt").write_text("1MB")
    runs = plan(algorithms="cubic", arrivals="5/s", size_file=[*sorted(here.glob("*.txt"))]).runs
    assert [each.labels["swept_size_file"] for each in runs] == ["large.txt", "small.txt"]


def test_compare_says_that_the_sizes_were_edited(run, here, command):
    folders = []
    for size in ("10KB", "200KB"):
        (here / "sizes.txt").write_text(size)
        folders.append(run(algorithms="cubic", arrivals="5/s", size_file="sizes.txt").folder)
    said = command("compare", *folders).stdout
    assert "edited size_file" in " ".join(said.split()) and "The code" not in said
