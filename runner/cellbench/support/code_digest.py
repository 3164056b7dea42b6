"""Checksums of what source code does. Comments, formatting and file names do not count."""

import ast
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from cellbench.support.atomic_writes import write_atomically
from cellbench.support.digest import digest
from cellbench.support.paths import PACKAGE, cache_folder

_C_TOKEN = re.compile(
    r"""/\*.*?(?:\*/|\Z) | //[^\n]* | ( "(?:\\.|[^"\\])*"? | '(?:\\.|[^'\\])*'? | \w+ | \S )""",
    re.DOTALL | re.VERBOSE,
)


def c_tokens(code: str) -> list[str]:
    """The names, numbers, texts and signs of C code, without its comments."""
    return list(filter(None, _C_TOKEN.findall(code)))


def c_digest(files: Iterable[Path]) -> str:
    """Hashes the tokens of C files."""
    tokens = (c_tokens(file.read_text("utf-8")) for file in files)
    return digest(*sorted(digest(" ".join(each)) for each in tokens))


def python_digest(modules: Iterable[str], package: Path = PACKAGE) -> str:
    """Hashes the syntax of these modules, and of every module of the package that they import.

    Following the imports means that no list of files can go out of date.
    """
    digests: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        file = package.parent / f"{name.replace('.', '/')}.py"
        if name not in digests and file.is_file():
            syntax = _Syntax(package.name)
            syntax.add(ast.parse(file.read_bytes()))
            digests[name] = digest(" ".join(syntax.words))
            waiting += syntax.imported
    return digest(*sorted(digests.values()))


def package_checksum() -> str:
    """Hashes the name and every byte of each of cellbench's Python files."""
    files = {str(file).removeprefix(str(PACKAGE)): file for file in PACKAGE.rglob("*.py")}
    return digest(*(digest(name, files[name].read_bytes()) for name in sorted(files)))


def cached_python_digest(*modules: str) -> str:
    """`python_digest`, from the cache if possible. It would take a tenth of a short command."""
    file = cache_folder() / "digests" / digest(package_checksum(), *modules)
    with suppress(OSError, ValueError):
        if re.fullmatch(r"[0-9a-f]{16}", kept := file.read_text()):
            return kept
    found = python_digest(modules)
    with suppress(OSError):
        file.parent.mkdir(exist_ok=True)
        write_atomically(file, found)
    return found


class _Syntax:
    """Spells out a module's tree. Unlike ast.dump, it does so alike in every version of Python."""

    def __init__(self, package_name: str) -> None:
        self._prefix = f"{package_name}."
        self.words: list[str] = []
        self.imported: list[str] = []  # the names that may be modules of the package

    def add(self, node: object) -> None:
        if isinstance(node, list):
            for item in node:
                self.add(item)
        elif not isinstance(node, ast.AST):
            self.words.append(repr(node))
        elif isinstance(node, ast.ImportFrom) and str(node.module).startswith(self._prefix):
            self.imported += [f"{node.module}", *(f"{node.module}.{a.name}" for a in node.names)]
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):  # docstring
            self._add_fields(node)

    def _add_fields(self, node: ast.AST) -> None:
        if isinstance(node, ast.Import):
            self.imported += [a.name for a in node.names if a.name.startswith(self._prefix)]
        self.words.append(type(node).__name__)
        for name in node._fields:
            if (value := getattr(node, name, None)) is not None and value != []:
                self.words.append(name)
                self.add(value)
        self.words.append("end")
