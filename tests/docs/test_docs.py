"""The manual's commands and experiments, run as they stand there."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from building import GUEST, plan_of

from cellbench.api.optimizing import read_for
from cellbench.experiment.keys import FLOW_KEYS, KEYS
from cellbench.gym import OBSERVED, Seen
from cellbench.optimize.search_task import read_search
from cellbench.optimize.tuning_task import read_tuning
from cellbench.traces.library import Lookup, find_traces
from cellbench.traces.saving import save

ROOT = Path(__file__).parents[2]
COMMAND = Path(sys.executable).with_name("cellbench")
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
# test_tutorials.py follows these step by step. Only their `console` blocks are run here.
TUTORIALS = [*sorted(ROOT.glob("docs/tutorial*.md")), ROOT / "docs/concepts.md"]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
# These need another machine or a network, so only their flags are checked. Other tests run them.
NEEDS_MORE = re.compile(r"record (server|client|collect)|--scheduler|trace fetch")


def blocks(page, *languages):
    found = re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", page.read_text())
    if page in TUTORIALS:
        found = [(language, text) for language, text in found if language == "console"]
    return [text.replace("\\\n", "") for language, text in found if language in languages]


def commands(page):
    lines = "".join(blocks(page, "", "sh", "console")).splitlines()
    found = (
        re.fullmatch(r"(?:\w*\$ )?((?:[A-Z_]+=\w+ )?cellbench .*?)(?:\s+# .*)?", line)
        for line in lines
    )
    return [match[1] for match in found if match]


def python_files(*pages):
    """The code of each block that begins with the name of its file."""
    texts = (text for page in pages for text in blocks(page, "python"))
    return {name[1]: text for text in texts if (name := re.match(r"# (\w+\.py)\n", text))}


def lay_out_python_files(folder):
    for name, text in python_files(*PAGES).items():
        (folder / name).write_text(text)


def lay_out_a_users_files(page, folder):
    lay_out_python_files(folder)
    (folder / "logs").mkdir()
    for name in ("log.csv", "logs/a.csv"):
        rows = "".join(f"{second},{1 + second * 7 % 11}\n" for second in range(120))
        (folder / name).write_text(f"time (s),rate (Mbit/s)\n{rows}")
    for name in ("my.down", "drive.down", "drive.up"):
        (folder / name).write_text("1\n")
    save(find_traces("drive.down", Lookup(folder))[0], folder / "drive.json")
    (folder / "sizes.txt").write_text("6KB\n40KB\n")
    (folder / "large").write_bytes(bytes(10**6))
    if "cellbench init" not in page.read_text():
        (folder / "my.toml").write_text("".join(blocks(page, "toml")[:1]))


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda p: p.name)
@pytest.mark.guest
@pytest.mark.slow
def test_each_command_works(page, here):
    lay_out_a_users_files(page, here)
    environment = os.environ | {"PATH": f"{COMMAND.parent}:{os.environ['PATH']}"}
    for line in commands(page):
        words = shlex.split(line)
        if NEEDS_MORE.search(line):
            line += " --help"
        elif words[1] == "run" and not {"--duration", "--check", "--dry-run"} & set(words):
            # In full, they would take minutes. A paper or cdn has too many runs even when short.
            line += (
                " --dry-run" if re.search("papers/|run cdn", line) else " --duration 1s --repeats 1"
            )
        elif words[1] in ("tune", "search"):
            line += " --budget 8 --duration 2s --stand-ins"
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        finished = subprocess.run(line, shell=True, env=environment, **options)
        assert finished.returncode == 0, f"{line}\n{finished.stdout}{finished.stderr}"


@pytest.mark.parametrize(
    "text", [text for page in PAGES for text in blocks(page, "toml")], ids=lambda text: text[:30]
)
@pytest.mark.guest
def test_each_experiment_can_be_planned(text, here):
    lay_out_python_files(here)
    (here / "e.toml").write_text(text)
    if "[tune]" in text:
        assert read_tuning(read_for("tune", "e.toml", {}), GUEST).parameters.spans
    elif "[search]" in text:
        assert read_search(read_for("search", "e.toml", {}), GUEST)[1].runs
    else:
        assert plan_of(here / "e.toml").runs


@pytest.mark.parametrize("name", python_files(ROOT / "docs/learning.md"))
@pytest.mark.guest
@pytest.mark.slow
def test_each_example_of_learning_runs(name, here):
    lay_out_python_files(here)
    finished = subprocess.run([sys.executable, name], capture_output=True, text=True)
    assert (finished.returncode, finished.stderr) == (0, "")


def test_all_that_a_step_sees_and_an_agent_observes_is_described():
    def first_cells(page, heading, column):
        section = (ROOT / "docs" / page).read_text().split(f"# {heading}\n")[1].split("\n#")[0]
        rows = [line.split("|") for line in section.splitlines() if line.startswith("|")]
        return re.findall(r"`(\w+)`", " ".join(row[column] for row in rows))

    assert sorted(first_cells("own-algorithms.md", "What a step sees", 1)) == sorted(Seen._fields)
    assert first_cells("learning.md", "Observations", 2) == list(OBSERVED)


@each_page
def test_each_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_every_key_column_and_command_is_described_as_it_is_declared():
    pages = runpy.run_path(str(ROOT / "tools/write_reference.py"))["pages"]()
    for name, text in pages.items():
        assert (ROOT / "docs" / name).read_text() == text, "To write it anew: make reference"
    assert [key for key in KEYS | FLOW_KEYS if f"| `{key}` |" not in pages["keys.md"]] == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []
