"""Algorithms that users bring as C files."""

import shutil

import pytest
from own_code import metrics

import cellbench
from cellbench.guest.kernel import kernel
from cellbench.results.columns import MEASURED

ROUGH = {"traces": "mahimahi/Verizon-LTE-short", "loss": "1%", "repeats": 2}


@pytest.mark.parametrize("engine", ["fast", "mahimahi"])
@pytest.mark.parametrize("name", ["cubic", "bbr"])
@pytest.mark.slow
def test_a_stock_module_under_a_new_name_measures_the_same(run, here, name, engine):
    code = (kernel().tree / f"net/ipv4/tcp_{name}.c").read_text()
    (here / "my_cc.c").write_text(code.replace(f'"{name}"', '"my_cc"'))
    runs = run(algorithms=["my_cc.c", name], engine=engine, duration="3s", **ROUGH).runs
    assert metrics(runs, "my_cc") == metrics(runs, name)


@pytest.mark.parametrize("name", ["bbr2", "bbr2plus", "vegas"])
@pytest.mark.slow
def test_a_copy_is_a_working_start(command, run, here, name):
    assert command("algorithms", "copy", name, "my_cc").returncode == 0
    runs = run(algorithms=["my_cc.c", name], against=name, **ROUGH).runs
    runs = runs[runs["flow"] == 0]
    assert metrics(runs, "my_cc") == metrics(runs, name)

    (here / "my_cc.c").write_text("edited")
    assert command("algorithms", "copy", name, "my_cc").returncode == 2
    assert (here / "my_cc.c").read_text() == "edited"


def test_an_edit_redoes_only_that_algorithms_runs(run, here, capsys):
    (folder := here / "my code").mkdir()
    shutil.copy(kernel().tree / "net/ipv4/tcp_cubic.c", folder / "cubic.c")
    code = (folder / "cubic.c").read_text().replace("= 717;", "= BETA;")
    (folder / "cubic.c").write_text('#include "beta.h"\n' + code, "utf-8-sig", newline="\r\n")

    def run_with(beta):
        (folder / "beta.h").write_text(f"#define BETA {beta}")
        return run(algorithms=["my code/cubic.c", "cubic"], out="out", **ROUGH).runs

    before = run_with(717)
    assert metrics(before, "cubic.c") == metrics(before, "cubic")
    after = run_with(300)
    assert "2 runs are in out already; 2 to do" in capsys.readouterr().err
    assert metrics(after, "cubic.c") != metrics(after, "cubic") == metrics(before, "cubic")


@pytest.mark.slow
def test_a_variant_can_have_a_source_and_set_its_parameters(run, here):
    shutil.copy(kernel().tree / "net/ipv4/tcp_cubic.c", here / "mine.c")
    toml = (
        'variant.a = { source = "mine.c", beta = 300 }\nvariant.b = { base = "cubic", beta = 300 }'
    )
    runs = run(toml, algorithms=["a", "b"], **ROUGH).runs
    assert metrics(runs, "a") == metrics(runs, "b")


def test_compiler_errors_show_as_the_compiler_gave_them(run, here):
    (here / "my_cc.c").write_text(
        "#include <net/tcp.h>\n\nint f(void);\nint f(void) { return oops; }\n"
    )
    with pytest.raises(cellbench.BadInput) as refusal:
        run(algorithms="my_cc.c")
    assert f"{here}/my_cc.c:4:22: error: 'oops' undeclared" in str(refusal.value)
    assert "int f(void) { return oops; }" in str(refusal.value)
    assert not (here / "out0").exists()


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ("*(volatile int *)8 = 1;", "Kernel panic"),
        pytest.param('panic("gave up");', "gave up", marks=pytest.mark.slow),
        ("WARN_ON(1);", "WARNING"),
        pytest.param("for (;;) cpu_relax();", "hung", marks=pytest.mark.slow),
        pytest.param('for (;;) asm volatile("");', "hung", marks=pytest.mark.slow),
    ],
)
def test_a_faulty_module_fails_its_own_runs_and_no_others(
    command, edited_copy, here, fault, complaint
):
    start = "static void tcp_westwood_event(struct sock *sk, enum tcp_ca_event event)\n{"
    source = edited_copy("westwood", "faulty", start, f"{start}\n\tif (tcp_sk(sk)) {{ {fault} }}")
    keys = ["--algorithms", f"{source},cubic", "--traces", "12Mbit/s", "--duration", "1s"]
    finished = command("run", *keys, "--out", "out")
    assert finished.returncode == 1
    assert "[faulty]" in finished.stderr

    results = cellbench.load("out")
    faulty, cubic = results.runs.itertuples()
    assert (faulty.status, cubic.status) == ("failed", "ok")
    assert complaint in faulty.error
    line = 1 + (here / source).read_text().partition(fault)[0].count("\n")
    assert f"in tcp_westwood_event at faulty.c:{line}" in faulty.error
    assert results.runs[list(MEASURED)].iloc[0].isna().all()
    assert results.summary["algorithm"].tolist() == ["cubic"]
    assert "[faulty]" in (results.run_folder(faulty.run) / "guest.log").read_text()


def test_a_module_that_registers_nothing_fails_its_runs(run, here):
    (here / "idle.c").write_text('#include <linux/module.h>\nMODULE_LICENSE("GPL");\n')
    runs = run(algorithms="idle.c", may_fail=True).runs
    assert runs["error"][0] == "no congestion control idle is registered"
