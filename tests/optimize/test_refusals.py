"""What `tune` and `search` refuse, before any run."""

import pytest

pytestmark = pytest.mark.guest
TRACES = 'traces = ["10Mbit/s", "20Mbit/s"]\n'
TUNE = f'{TRACES}[tune]\nbase = "bbr2"\n'
SEARCH = '[search]\nalgorithm = "bbr"\n'


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TRACES, "give either base"),
        (TUNE, "Nothing is tuned"),
        (f'{TUNE}source = "a.c"', "give either base"),
        (f'{TUNE}betta = "0..9"', 'line 4: tune.betta: the module has no parameter "betta". Did'),
        (f'{TUNE}beta = "0..999"', "beta: 999 is out of range"),
        (f'{TUNE}beta = "0.1..0.5"', 'or a share such as "10%"'),
        (f'{TUNE}beta = "9..1"', "Give the lower end first"),
        (f'{TUNE}beta = "0-128"', 'line 4: tune.beta: "0-128" is not a range'),
        (f'{TUNE}beta = "0..9"\nrtt = "9ms"', "Move it above the first [table]"),
        (f'{TUNE}beta = "0..9"\nbudget = 0', "line 5: tune.budget"),
        (f'{TUNE}beta = "0..9"\ntest = "20Mbit/s"', "20Mbit/s is in `traces` too"),
        (f'{TUNE}beta = "0..9"\n[variant.tuned]\nbase = "bbr"', "tune needs this name"),
        (f'objective = "max speed"\n{TUNE}beta = "0..9"', "line 1: objective"),
        (f'{TUNE}beta = "0..9"\n[case.a]\nrtt = "9ms"', "tune takes one case"),
        (f"{TRACES}{SEARCH}", "cellbench search"),
    ],
)
def test_a_tuning_is_refused(text, words, here, refusal):
    (here / "e.toml").write_text(text)
    assert words in refusal("tune", "e.toml", "--out", "out")
    assert not (here / "out").exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "Name the algorithm to break"),
        (f'{SEARCH}reference = "bbr"', "another as any reference"),
        (f'{SEARCH}rate = "1..100"', "line 3: search.rate"),
        (f'{SEARCH}delay = "5%..9%"', "line 3: search.delay"),
        (f'{SEARCH}loss = "0%..200%"', "line 3: search.loss"),
        (f'{SEARCH}los = "0%..2%"', "a search has no such key. Did you mean"),
        (f'{SEARCH}rtt = "10ms..20ms"', "Bound it with `delay`"),
        (f'{SEARCH}duration = "10s..20s"', "this cannot be varied"),
        (f"{SEARCH}steps = 21", "line 3: search.steps"),
        (f"{SEARCH}budget = 10001", "line 3: search.budget"),
        (f'{SEARCH}like = "nowhere.csv"', "line 3: search.like"),
        (f'{SEARCH}rate = "9Mbit/s"\ndelay = "9ms"\nlength = "1s"\nbuffer = "9p"', "Nothing is"),
        (f"{TRACES}{SEARCH}", "To take its bounds from these, use `like`"),
        (f'loss = ["0%", "1%"]\n{SEARCH}', "or move it into [search]"),
        (f'flow.a.stop = "5s"\n{SEARCH}', "that is within the warm-up"),
        (f'size = "1MB"\n{SEARCH}', "leaves capacity unused by design"),
        (f'objective = "max goodput_mbps"\n{SEARCH}', 'so give "min goodput_mbps"'),
        (f'objective = "min queue_delay_p95_ms"\n{SEARCH}', 'so give "max queue_delay_p95_ms"'),
        (f'objective = "min rtt_mean_ms"\n{SEARCH}', 'so give "max rtt_mean_ms"'),
        (f'objective = "max jain"\nflows = 2\n{SEARCH}', 'so give "min jain"'),
        (f'objective = "min throughput_norm"\n{SEARCH}', "Give a reference"),
    ],
)
def test_a_search_is_refused(text, words, here, refusal):
    (here / "e.toml").write_text(text)
    assert words in refusal("search", "e.toml", "--out", "out")
    assert not (here / "out").exists()


def test_run_does_not_ignore_a_table_of_theirs(here, refusal):
    (here / "e.toml").write_text(f'{TUNE}beta = "0..9"')
    assert "cellbench tune" in refusal("run", "e.toml")


def test_a_folder_with_other_files_is_left_alone(here, refusal):
    (here / "out").mkdir()
    (here / "out/report.html").write_text("mine")
    assert "not from a tuning" in refusal("search", "--algorithm", "bbr", "--out", "out")
    assert (here / "out/report.html").read_text() == "mine"
