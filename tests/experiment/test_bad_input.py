"""Bad input is refused with its place and its fix, before anything boots."""

import gzip
import os
import re
import resource

import pytest

import cellbench
from cellbench.experiment.read import read_experiment


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--algorithms", "bbr22"], ["--algorithms", "Did you mean bbr2?"]),
        (["--rtt", "40"], ["--rtt", '"40ms" or "40s"']),
        (["--traces", "back.down"], ["back.down, line 3", "--sort"]),
        (["bad.toml"], ["bad.toml, line 2: bufer", "Did you mean buffer?"]),
        (["missing.toml"], ["missing.toml", "No such file"]),
    ],
)
def test_the_command_exits_with_2(refusal, here, monkeypatch, arguments, words):
    (here / "back.down").write_text("1\n9\n5\n")
    (here / "bad.toml").write_text('traces = "12Mbit/s"\nbufer = "1MB"\n')
    traces = [] if "--traces" in arguments else ["--traces", "12Mbit/s"]
    monkeypatch.setenv("CELLBENCH_CACHE", str(here / "cache"))
    said = refusal("run", *arguments, *traces)
    assert all(word in said for word in words), said
    assert "Traceback" not in said
    assert sorted(path.name for path in here.iterdir()) == ["back.down", "bad.toml"]


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"loss": "120%"}, "loss: 120% is more than 100%"),
        ({"loss": 0.02}, '"0.02%" or "2%"'),
        ({"loss": "-1%"}, "negative"),
        ({"rtt": "0.5ms"}, "not a whole number of milliseconds"),
        ({"rtt": "2min"}, "out of range"),
        ({"rtt": []}, "at least one value"),
        ({"buffer": "1000B"}, "less than one packet"),
        ({"buffer": 100}, '"100KB" or "100p" or "100bdp"'),
        ({"buffer": "1.5p"}, "whole number of packets"),
        ({"buffer": "1bdp", "rtt": "0ms"}, "0 bytes on 12Mbit/s"),
        ({"buffer": "1Mb"}, "not understood"),
        ({"duration": "0s"}, "duration: 0s is out of range"),
        ({"repeats": 10**9}, "whole number from 1 to"),
        ({"repeats": [1, 2]}, "exactly one value"),
        ({"repeats": 10**6}, "5,000,000 runs"),
        ({"seed": True}, "whole number"),
        ({"engine": "mahi"}, "Did you mean mahimahi"),
        ({"traces": "12"}, "12Mbit/s"),
        ({"traces": 12}, "text in quotes"),
        ({"algorithms": "absent.c"}, "Cannot read .*absent.c"),
        ({"against": "qubic"}, "against: .*Did you mean cubic"),
        ({"uplink": "recorded"}, "has no recorded uplink"),
        ({"pcap": "maybe"}, "true or false"),
        ({"jobs": 0}, "1 or more"),
        ({"cases": ["one"]}, "no case"),
        ({"engine": "mahimahi", "ce_threshold": "1ms"}, "mahimahi engine cannot.*ECN"),
        ({"cross_check": "1s", "ce_threshold": "1ms"}, "cross_check to off"),
        ({"engine": "mahimahi", "traces": "10Gbit/s"}, "mahimahi engine cannot"),
    ],
)
def test_refused(here, keys, complaint):
    with pytest.raises(cellbench.BadInput, match=complaint):
        cellbench.run(**{"traces": "12Mbit/s"} | keys)
    assert not any(here.iterdir())


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("rtt = 40ms", r"not TOML.*line 1"),
        ('rtt = "40ms"', "names no traces"),
        ('traces = "1Mbit/s"\nrtt = "1ms"\n[case.a]\n\nrtt = 4', "line 5: rtt"),
        ('traces = "1Mbit/s"\nvariant = 3', r"\[variant.NAME\]"),
        (
            'traces = "1Mbit/s"\n[variants.x]\nbase = "bbr"',
            "line 2: variants.*Did you mean variant",
        ),
        ('traces = "1Mbit/s"\n[variant.x]\nbase = "bbr"\nrtt = "9ms"', "variant.x.*not used"),
    ],
)
def test_refused_files(here, text, complaint):
    (here / "e.toml").write_text(text)
    with pytest.raises(cellbench.BadInput, match=complaint):
        cellbench.run("e.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_alike_however_it_was_saved(here, encoding, newline):
    text = '# café\ntraces = "12 Mbps"\n\nrtt = ["0.04 s", "40ms", "1s"]\n'
    (here / "e.toml").write_bytes(text.replace("\n", newline).encode(encoding))
    assert read_experiment(here / "e.toml", {}).cases[""]["rtt"].values == (40, 1000)


def test_a_file_pasted_from_a_page_reads_alike(here):
    (here / "e.toml").write_text('```toml\ntraces\u00a0= \u201c12Mbit/s\u201d\nrtt = "9ms"\n```\n')
    settings = read_experiment(here / "e.toml", {}).cases[""]
    assert (settings["traces"].value, settings["rtt"].value) == ("12Mbit/s", 9)


def bomb(line):
    """Ten gigabytes of it, as gzip's members, which may simply follow each other."""
    return gzip.compress(line * (10**7 // len(line)), mtime=0) * 1000


@pytest.mark.parametrize(
    ("make", "flags", "complaint"),
    [
        (lambda: bomb(b"0.5 1\n"), [], "the limit for its format"),
        (lambda: bomb(b"\0"), [], "is empty|binary|the limit for its format"),
        (lambda: b"1\n" + b"9" * 20 + b"\n", [], "line 2.*24 hours"),
        (lambda: b"1\n", ["--repeats", "1000000000"], "1 to 1000000"),
        (lambda: b"1\n", ["--repeats", "1000000", "--rtt", "1ms,2ms"], "10,000,000 runs"),
    ],
    ids=["rows", "zeros", "timestamp", "repeats", "sweep"],
)
@pytest.mark.slow
def test_what_is_past_a_limit_is_refused_within_a_cap(command, here, make, flags, complaint):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1500 * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    (here / "trace").write_bytes(make())
    # Each thread of these libraries reserves memory, so a big machine would need a higher cap.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    finished = command("run", "--traces", "trace", *flags, preexec_fn=cap, env=environment)
    assert finished.returncode == 2, finished.stderr
    assert re.search(complaint, finished.stderr)
    assert not (here / "results").exists()
