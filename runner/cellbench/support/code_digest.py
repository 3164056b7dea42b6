"""Checksums of what source code does. Comments, formatting and file names do not count."""

import ast
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from cellbench.support.digest import digest
from cellbench.support.paths import PACKAGE

_C_TOKEN = re.compile(
    r"""/\*.*?\*/ | //[^\n]* | ( "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | \w+ | \S )""",
    re.DOTALL | re.VERBOSE,
)


def c_digest(files: Iterable[Path]) -> str:
    """Hashes the tokens of C files."""
    tokens = (filter(None, _C_TOKEN.findall(file.read_text("utf-8"))) for file in files)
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
            digests[name] = digest(" ".join(syntax.words(ast.parse(file.read_bytes()))))
            waiting += syntax.imported
    return digest(*sorted(digests.values()))


class _Syntax:
    """Spells out a module's tree. Unlike ast.dump, it does so alike in every version of Python."""

    def __init__(self, package_name: str) -> None:
        self._prefix = f"{package_name}."
        self.imported: list[str] = []  # the names that may be modules of the package

    def words(self, node: object) -> Iterator[str]:
        match node:
            case ast.ImportFrom(module=str(module)) if module.startswith(self._prefix):
                self.imported += [module, *(f"{module}.{each.name}" for each in node.names)]
            case ast.Expr(value=ast.Constant()):  # a docstring
                pass
            case ast.AST():
                if isinstance(node, ast.Import):
                    self.imported += [each.name for each in node.names]
                yield type(node).__name__
                for name, value in ast.iter_fields(node):
                    if value is not None and value != []:
                        yield name
                        yield from self.words(value)
                yield "end"
            case list():
                for item in node:
                    yield from self.words(item)
            case _:
                yield repr(node)
