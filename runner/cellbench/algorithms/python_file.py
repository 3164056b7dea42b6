"""From a user's Python file, and any values for its parameters, to algorithms."""

import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cellbench.algorithms import python_class
from cellbench.algorithms.source import read_source
from cellbench.model.algorithm import Algorithm, PythonAlgorithm, Script
from cellbench.support.digest import digest
from cellbench.support.errors import BadInput, at, suggest
from cellbench.support.own_files import Start
from cellbench.support.scratch import temporary_folder

MAX_COPIED_BYTES = 100_000_000  # of one algorithm's files, into a result folder or to a worker
LAST_OUTPUT_CHARACTERS = 3000

Values = Mapping[str, object]


def python_command(module: str) -> list[str]:
    """Starts one of our modules with the user's own packages, and with nothing held in buffers."""
    return [sys.executable, "-P", "-u", "-m", module]


def python_environment() -> dict[str, str]:
    return os.environ | {"PYTHONHASHSEED": "0"}  # or the order of a set would differ in each run


@dataclass(frozen=True)
class Loaded:
    script: Script
    defaults: Values  # of its parameters
    required: list[str]  # those that have none


def _ask(path: Path, code: str, points: Sequence[Values]) -> dict[str, Any]:
    with temporary_folder() as folder:
        file = folder / "question.json"
        file.write_text(json.dumps({"path": str(path), "code": code, "points": points}))
        ended = subprocess.run(
            [*python_command(python_class.__name__), file],
            env=python_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            check=False,
        )
        answer: dict[str, Any] = json.loads(file.read_text())
    output = ended.stdout[-LAST_OUTPUT_CHARACTERS:].rstrip()
    if ended.returncode == -signal.SIGALRM:
        raise BadInput(
            f"it was still loading after {python_class.LOAD_LIMIT_S} s. Put any training under "
            f'`if __name__ == "__main__":`.\n{output}'
        )
    if "files" not in answer:
        died = f"Python ended with status {ended.returncode} while loading it.\n{output}"
        raise BadInput(answer.get("error", died))
    return answer


def _copied(files: Mapping[str, str], folder: Path) -> list[Path]:
    """The files below the script's folder, the smallest first, as far as they fit the limit."""
    beside = (Path(file) for file in files if Path(file).is_relative_to(folder))
    copied, room_bytes = [], MAX_COPIED_BYTES
    for file in sorted(beside, key=lambda each: (each.stat().st_size, each)):
        if (room_bytes := room_bytes - file.stat().st_size) >= 0:
            copied.append(file)
    return copied


def _variables_named(code: str, files: Iterable[str]) -> list[str]:
    """NAME=VALUE for each environment variable whose name stands in quotes in the user's code."""
    texts = [code, *(read_source(Path(file)) for file in files if file.endswith(".py"))]
    quoted = {name for text in texts for name in re.findall(r"""(?<=["'])\w+(?=["'])""", text)}
    quoted.discard("_")  # the shell keeps the command's path there
    return [f"{name}={os.environ[name]}" for name in sorted(quoted & os.environ.keys())]


def read_script(name: str, start: Start) -> tuple[Path, str]:
    """The file's absolute path and its code."""
    written = start.path(name)
    path = written.parent.resolve() / written.name
    code = read_source(written)
    start.mark_read(path)
    return path, code


def load(name: str, start: Start, points: Sequence[Values] = ({},)) -> Loaded:
    """Runs the file and makes an instance for each point, to learn which files they read."""
    path, code = read_script(name, start)
    with at(name):
        answer = _ask(path, code, points)
    copied = _copied(answer["files"], path.parent)
    start.mark_read(*copied)
    files = {
        str(Path(file).relative_to(path.parent) if Path(file) in copied else file): sha256
        for file, sha256 in answer["files"].items()
    }
    # A file elsewhere counts by its content alone, so that no id depends on a machine's paths.
    named = sorted(("" if file[0] == "/" else file) + sha256 for file, sha256 in files.items())
    checksum = digest(code, answer["packages"], *named, *_variables_named(code, answer["files"]))
    script = Script(checksum, path, code, tuple(files.items()))
    return Loaded(script, answer["defaults"], answer["required"])


def check_value(value: object, default: object) -> None:
    kinds = {bool: "true or false", int: "a number", float: "a number", str: "a text in quotes"}
    wanted = kinds.get(type(default))
    if wanted and kinds.get(type(value)) != wanted:
        raise BadInput(f"{json.dumps(value)} is not like its default of {default}. Give {wanted}.")


def _check_values(values: Values, loaded: Loaded) -> None:
    for key, value in values.items():
        if key not in loaded.defaults:
            raise BadInput(f'the class has no parameter "{key}". {suggest(key, loaded.defaults)}')
        with at(key):
            check_value(value, loaded.defaults[key])
    if missing := [key for key in loaded.required if key not in values]:
        raise BadInput(
            f"its __init__ needs {', '.join(missing)}. Give a default, or a value in a variant."
        )


def from_python_file(
    name: str, start: Start, tcp_name: str, points: Sequence[tuple[str, Values]]
) -> list[PythonAlgorithm]:
    """An algorithm for each label and its values."""
    try:
        texts = [json.dumps(values, sort_keys=True) for _, values in points]
    except TypeError as error:
        raise BadInput(f"{error}. A parameter is a number, a text, a truth or a list.") from None
    loaded = load(name, start, [values for _, values in points])
    with at(name):
        for text in texts:
            _check_values(json.loads(text), loaded)
    return [
        PythonAlgorithm(label, tcp_name, None, script=loaded.script, arguments=text)
        for (label, _), text in zip(points, texts, strict=True)
    ]


def notes_on_scripts(algorithms: Sequence[Algorithm]) -> Iterator[str]:
    """What a reader must know of those in Python, and what the result folder lacks of them."""
    scripts = dict.fromkeys(each.script for each in algorithms if isinstance(each, PythonAlgorithm))
    for script in scripts:
        for file in filter(Path.is_absolute, (Path(name) for name, _ in script.files)):
            yield (
                f"The result folder is not complete: it lacks {file.name}, which "
                f"{script.path.name} reads. It keeps only files below the algorithm's folder, up "
                f"to {MAX_COPIED_BYTES // 10**6} MB."
            )
    if scripts:
        yield (
            "An algorithm in Python computes while virtual time stands still. The time that a "
            "real sender would need for its steps is in no metric."
        )
