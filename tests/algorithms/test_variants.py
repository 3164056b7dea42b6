"""The family of algorithms, and variants of them in an experiment file."""

import html

import pytest
from building import GUEST
from own_code import metrics

import cellbench
from cellbench.algorithms.catalog import catalog
from cellbench.guest.parameters import parameters_of

LOSSY = {"loss": "3%", "duration": "10s"}


def test_every_built_in_algorithm_runs_and_differs_from_the_rest(run):
    traces = "mahimahi/Verizon-LTE-short"
    runs = run(algorithms=list(catalog()), traces=traces, buffer="30p", duration="20s").runs
    assert (runs["throughput_mbps"] > 0.3 * runs["capacity_mbps"]).all()
    # DCTCP is Reno without marks, and TCP-LP with most seeds.
    assert runs[~runs["algorithm"].isin(["dctcp", "lp"])]["rtt_mean_ms"].is_unique


def test_dctcp_keeps_the_queue_at_the_marking_threshold(run):
    runs = run(algorithms="dctcp", ce_threshold=["10ms", "off"], duration="20s").runs
    assert runs["queue_delay_mean_ms"][0] == pytest.approx(10, rel=0.3)
    assert runs["ce_marks"][0] > 0 == runs["drops"][0]
    assert runs["queue_delay_mean_ms"][1] > 100


@pytest.mark.parametrize(
    ("name", "defaults"),
    [
        ("bbr2", {"loss_thresh": 5, "beta": 76, "high_gain": 739, "pacing_gain_down": 192}),
        ("adaptive", {"loss_thresh": 255, "adapt_at_refill": 1}),
        ("adaptive-ratchet", {"loss_thresh": 255}),
        ("bbr2-unbounded", {"loss_thresh": 255}),
        ("bbr2plus", {"loss_thresh": 51, "bbr2plus_fast_conv_rtt_thresh": 281}),
        ("bbr3", {"high_gain": 710, "startup_cwnd_gain": 512, "pacing_gain_down": 232}),
        ("cubic", {"beta": 717}),
    ],
)
@pytest.mark.guest
def test_defaults(name, defaults):
    parameters = parameters_of(GUEST, catalog()[name].algorithm())
    assert {key: int(parameters[key].default) for key in defaults} == defaults


def test_every_spelling_of_a_variant_measures_the_same(run):
    toml = """
        variant.percent = { base = "bbr2", loss_thresh = "20%", bw_probe_base_us = "2s" }
        variant.integer = { base = "BBRv2", loss_thresh = 51, pacing_gain = "320,192,256,256" }
    """
    names = ["percent", "integer", "BBRv2(20%, 0.3)", "bbr2"]
    runs = run(toml, algorithms=names, **LOSSY).runs
    percent, integer, alpha_beta, stock = (metrics(runs, name) for name in names)
    assert percent == integer == alpha_beta != stock
    assert runs["parameters"][0] == "bw_probe_base_us=2000000 loss_thresh=51"


def test_adaptive_without_its_rule_is_the_unbounded_ablation(run):
    toml = 'variant.plain = { base = "adaptive", adapt_at_refill = false }'
    runs = run(toml, algorithms=["plain", "bbr2-unbounded", "adaptive"], **LOSSY).runs
    assert metrics(runs, "plain") == metrics(runs, "bbr2-unbounded") != metrics(runs, "adaptive")


@pytest.mark.parametrize(
    ("toml", "keys", "is_noted"),
    [
        ("", {"algorithms": "adaptive-ratchet"}, True),
        ("", {"algorithms": "cubic", "against": "adaptive-ratchet"}, True),
        ('variant.v.base = "adaptive-ratchet"', {"algorithms": "v"}, True),
        ("", {"algorithms": "adaptive"}, False),
        ("", {}, False),
        ('workload.w.client = "true"', {"algorithms": "w"}, False),  # it could choose any
    ],
)
def test_a_plan_notes_that_the_ratchet_is_not_the_papers(plan, toml, keys, is_noted):
    assert any("not the paper's" in note for note in plan(toml, **keys).notes) == is_noted


@pytest.mark.guest
def test_the_ratchet_is_marked_as_our_reading_wherever_it_shows(command, here):
    keys = ["--algorithms", "adaptive,adaptive-ratchet", "--traces", "12Mbit/s", "--duration", "2s"]
    finished = command("run", *keys, "--out", "out")
    page = html.unescape((here / "out/report.html").read_text())
    listed = command("algorithms", "list", "--json").stdout
    for text in (finished.stderr, page, listed):
        assert "not the paper's" in " ".join(text.split())
    assert "Adaptive ratchet (our reading)" in page


def test_a_list_sweeps(run):
    toml = 'variant.t = { base = "bbr2", loss_thresh = ["2%", "20%"], beta = 50 }'
    summary = run(toml, algorithms="t", **LOSSY).summary
    assert summary["algorithm"].tolist() == ["t(loss_thresh=2%)", "t(loss_thresh=20%)"]
    assert summary["throughput_norm"][0] < summary["throughput_norm"][1] == 1


@pytest.mark.parametrize(
    ("toml", "timid", "bold"),
    [
        (
            'variant.v = { base = "bbr2", loss_thresh = [5, 255] }',
            "loss_thresh=5",
            "loss_thresh=255",
        ),
        ('variant.v = { base = "cubic", beta = [100, 1000] }', "beta=100", "beta=1000"),
    ],
)
def test_two_variants_of_one_base_compete_each_with_its_own_parameters(run, toml, timid, bold):
    runs = run(toml, algorithms="v", against="v", traces="30Mbit/s", loss="3%", duration="20s").runs
    duels = runs[runs["algorithm"] != runs["against"]]
    goodput = duels.pivot(index="run", columns="parameters", values="goodput_mbps")
    assert len(goodput) == 2
    assert (goodput[bold] > 2 * goodput[timid]).all()


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        (
            'base = "bbr2", loss_thresh = "1000%"',
            "1000% is 2560, which is out of range. Give 0 to 255",
        ),
        ('base = "bbr2", loss_thresh = 256', "out of range"),
        ('base = "bbr2", loss_thresh = "0.1%"', "finer than the module's step"),
        ('base = "bbr2", beta = 0.3', 'such as "30%"'),
        ('base = "bbr2", full_bw_cnt = 4', "Give 1 to 3"),
        ('base = "bbr2", probe_rtt_win_ms = "11s"', "would be clamped to min_rtt_win_sec"),
        ('base = "bbr2", min_rtt_win_sec = 2', "would be clamped"),
        ('base = "bbr2", ecn_factor = 10', "ignored while ecn_enable is 0"),
        ('base = "bbr2", ecn_enable = true', "nothing marks packets"),
        ('base = "bbr2", pacing_gain = "320,192,256,256,300"', "ignore all but the first four"),
        ('base = "bbr2", debug_with_printk = 1', "only logs"),
        ('base = "bbr2", los_thresh = 1', "Did you mean loss_thresh"),
        ('base = "bbr2", loss_thresh = []', "not 0"),
        ('base = "bbr3", bw_probe_pif_gain = 300', "no parameter"),
        ('base = "bbr2plus", rtt_comp_on = 0, rtt_comp_thresh = 9', "ignored while"),
        ('base = "bbr2", ecn_enable = 1, ecn_factor = 0, full_ecn_cnt = 1', "ecn_factor is 0"),
        ('base = "bbr2", fast_ack_mode = [1, 2]', "= 2 would be ignored while ecn_enable is 0"),
        ('base = "bbr2plus", switch_to_bbr2_thresh = 0, bw_probe_base_us = 1', "is 1 and .* is 0"),
        ('base = "bbr2plus", switch_to_bbr2_thresh = 0, fast_conv_on = 0, copa_style = 1', "copa"),
        ('base = "bbr2(0.3%, 0.3)"', "would become 0"),
        ('base = "bbr", beta = 1', "It has none"),
        ('base = "reno", beta = 1', "It has none"),
        ('base = "cubic", beta = 1024', "Give 1 to 1023"),
        ('base = "cubic", initial_ssthresh = 20', "ignored while hystart is 1"),
        ('base = "cdg", window = 6', "power of two"),
        ('base = "dctcp", dctcp_alpha_on_init = 2000', "out of range"),
        ("loss_thresh = 1", "exactly one of"),
    ],
)
@pytest.mark.guest
def test_what_a_module_would_clamp_or_ignore_is_refused(plan, settings, complaint):
    with pytest.raises(cellbench.BadInput, match=complaint):
        plan(f"variant.v = {{ {settings} }}", algorithms="v")


def test_a_variant_cannot_pass_for_a_built_in_algorithm(plan):
    with pytest.raises(cellbench.BadInput, match="built-in algorithm has this name"):
        plan('variant.bbr2 = { base = "bbr" }', algorithms="bbr2")


@pytest.mark.guest
def test_list_and_show(command):
    listed = command("algorithms", "list").stdout
    assert all(name in listed for name in catalog())
    assert "net/ipv4/tcp_cubic.c" in listed
    shown = command("algorithms", "show", "BBRv2+").stdout
    assert "kernel/algorithms/bbr2plus.c" in shown
    assert "51 (19.9%)" in shown
    assert "Where we had to choose" in shown
