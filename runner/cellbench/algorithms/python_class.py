"""Loads a user's algorithm in Python. This runs in a process of its own, never in cellbench's.

As a program, it answers python_file.py: what the class's parameters are, and what it is made from.
"""

import faulthandler
import inspect
import json
import linecache
import os
import random
import signal
import sys
import traceback
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from cellbench.algorithms.python_reads import Reads, import_from_source, is_installed
from cellbench.support.digest import digest, sha256_of
from cellbench.support.errors import BadInput

CLASS_NAME = "Algorithm"
USUAL_INTERVAL_MS = 20
LOAD_LIMIT_S = 300
NOT_PARAMETERS = ("files", "time_limit_s")
PARAMETER_TYPES = (type(None), bool, int, float, str, list, tuple)


def limit_time(limit_s: float) -> None:
    """Ends this process with SIGALRM once the time is up, unless it is given another, or 0."""
    signal.setitimer(signal.ITIMER_REAL, limit_s)


def _seed(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)


def _find_class(module: ModuleType) -> type:
    """The class of the usual name, or else the file's only one with a step."""
    classes = {n: c for n, c in vars(module).items() if isinstance(c, type) and hasattr(c, "step")}
    found = {each for each in classes.values() if each.__module__ == module.__name__}
    if named := classes.get(CLASS_NAME):  # one that is imported may only be the base of its own
        heirs = {each for each in found if issubclass(each, named)}
        found = heirs if heirs and named not in found else {named}
    if len(found) != 1:
        raise BadInput(f"it needs a class {CLASS_NAME} with a method step(self, seen).")
    return found.pop()


def load_class(path: Path, code: str, seed: int) -> type:
    """Runs the code as `python FILE` would in the file's folder, but not as __main__."""
    faulthandler.enable()
    faulthandler.register(signal.SIGALRM, chain=True)
    limit_time(LOAD_LIMIT_S)
    import_from_source()
    os.chdir(path.parent)
    sys.path.insert(0, str(path.parent))
    sys.argv, sys.dont_write_bytecode = [str(path)], True
    # Tracebacks show the code that runs, even if the file has been edited since.
    linecache.cache[str(path)] = (len(code), None, code.splitlines(True), str(path))
    name = path.stem if path.stem not in sys.modules else f"{path.stem}_algorithm"
    # A pickle that the file made as a program names its classes as those of __main__.
    sys.modules[name] = sys.modules["__main__"] = module = ModuleType(name)
    module.__file__ = str(path)
    _seed(seed)
    exec(compile(code, path, "exec"), vars(module))
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)
    return _find_class(module)


def _keywords(kind: type) -> dict[str, inspect.Parameter]:
    """The arguments of its __init__, and of those of its bases to which **keywords lead."""
    found: dict[str, inspect.Parameter] = {}
    for depth, base in enumerate(each for each in kind.__mro__[:-1] if "__init__" in vars(each)):
        _, *listed = inspect.signature(vars(base)["__init__"]).parameters.values()
        named = [p for p in listed if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        # A base's argument without a default is taken to be one that its heir supplies.
        found = {p.name: p for p in named if not depth or p.default is not p.empty} | found
        if not any(p.kind is p.VAR_KEYWORD for p in listed):
            break
    return found


def _attributes(kind: type) -> dict[str, object]:
    """The class's plain values, apart from those of any installed class that it extends."""
    found: dict[str, object] = {"interval_ms": USUAL_INTERVAL_MS}
    for base in reversed(kind.__mro__):
        if not is_installed(Path(getattr(sys.modules.get(base.__module__), "__file__", ""))):
            found |= vars(base)
    return {
        name: value
        for name, value in found.items()
        if isinstance(value, PARAMETER_TYPES) and name[0] != "_" and name not in NOT_PARAMETERS
    }


def new_instance(kind: type, arguments: Mapping[str, object]) -> Any:
    """An instance with these parameters: as keywords where __init__ takes them, else attributes."""
    keywords = _keywords(kind)
    attributes = {name: value for name, value in arguments.items() if name not in keywords}
    for name, value in attributes.items():
        setattr(kind, name, value)
    instance = kind(**{name: value for name, value in arguments.items() if name in keywords})
    for name, value in attributes.items():
        if not np.array_equal(np.array(getattr(instance, name), object), np.array(value, object)):
            raise BadInput(
                f"its __init__ replaces {name}, so the variant's value would be ignored. Set it in "
                "the class's body, or take it as an argument of __init__."
            )
    return instance


def traceback_of(error: BaseException) -> str:
    """The traceback from the user's first frame on."""
    report = traceback.TracebackException.from_exception(error)
    while report.stack and Path(report.stack[0].filename).is_relative_to(Path(__file__).parents[1]):
        del report.stack[0]
    return "".join(report.format())


def _listed_files(kind: type, folder: Path) -> Iterable[Path]:
    listed = getattr(kind, "files", ())
    for name in [listed] if isinstance(listed, str | Path) else listed:
        if not (path := Path(os.path.normpath(folder / name))).exists():
            raise BadInput(f"files: there is no {path}. Name it from the algorithm's folder.")
        yield from filter(Path.is_file, path.rglob("*")) if path.is_dir() else [path]


def _describe(path: Path, code: str, points: list[dict[str, object]]) -> dict[str, object]:
    reads = Reads(path)
    kind = load_class(path, code, seed=0)
    keywords = _keywords(kind)
    required = [name for name, each in keywords.items() if each.default is each.empty]
    defaults = _attributes(kind) | {name: each.default for name, each in keywords.items()}
    for point in points:
        if point.keys() <= defaults.keys():
            limit_time(LOAD_LIMIT_S)
            try:
                new_instance(kind, point)
            except BadInput:
                raise
            except Exception:
                continue  # it fails this point's own runs, with the traceback
    files = sorted({*reads.own_files(), *_listed_files(kind, path.parent)})
    return {
        "defaults": {name: None if name in required else each for name, each in defaults.items()},
        "required": required,
        "files": {str(file): sha256_of(file) for file in files},
        "packages": digest(*sorted(map(sha256_of, reads.installed_modules()))),
    }


def main() -> None:
    """Reads a question from the file in argv[1], and replaces it by the answer."""
    file = Path(sys.argv[1])
    question = json.loads(file.read_text())
    try:
        answer = _describe(Path(question["path"]), question["code"], question["points"])
    except BadInput as error:
        answer = {"error": str(error)}
    except BaseException as error:
        answer = {"error": f"it cannot be loaded:\n{traceback_of(error).rstrip()}"}
    file.write_text(json.dumps(answer, default=repr))


if __name__ == "__main__":
    main()
