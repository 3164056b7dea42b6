"""No regular expression of the package takes more than linear time on a long line.

Each is tried on texts that are made from its own repeats. One that backtracks quadratically needs
about 10^11 steps for such a text, and so runs into the timeout; a linear one needs milliseconds.
"""

import ast
import re
from importlib import import_module
from re import _parser

import pytest

from cellbench.support.paths import PACKAGE

LENGTH = 400_000
ANCHORED = {"match", "fullmatch"}
METHODS = {*ANCHORED, "search", "sub", "subn", "split", "findall", "finditer"}
CATEGORIES = {"DIGIT": "1", "SPACE": " \n", "WORD": "a1", "NOT_SPACE": "a1", "NOT_WORD": " "}


def patterns_in(path):
    """Each pattern that does not depend on a function's variables, and how it is applied."""
    tree = ast.parse(path.read_text())
    calls = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func).startswith("re.")
    ]
    if not calls:
        return
    module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    names = vars(import_module(module))
    for call in calls:
        if call.func.attr in METHODS:
            try:
                yield re.compile(eval(ast.unparse(call.args[0]), names)), call.func.attr
            except NameError:
                continue
    for name, value in names.items():
        used = {
            node.attr
            for node in ast.walk(tree)
            if isinstance(node, ast.Attribute) and re.match(rf"{name}\b", ast.unparse(node.value))
        }
        members = value.values() if isinstance(value, dict) else [value]
        for pattern in value if isinstance(value, tuple) else members:
            if isinstance(pattern, re.Pattern):
                yield from ((pattern, method) for method in sorted(used & METHODS) or ["search"])


def characters(kind, value):
    """A few characters that one element of a pattern matches."""
    match str(kind):
        case "LITERAL":
            return chr(value)
        case "RANGE":
            return chr(value[1])
        case "CATEGORY":
            return CATEGORIES[str(value).removeprefix("CATEGORY_")]
        case "IN" if str(value[0][0]) != "NEGATE":
            return "".join(characters(*each) for each in value)[:4]
        case "IN" | "ANY" | "NOT_LITERAL":
            return "a 1,"
    return ""


def walk(elements, before, repeats):
    """Returns `before` and a text that matches, and adds each repeat with what leads up to it."""
    for kind, value in elements:
        match str(kind):
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                fewest, most, body = value
                once = walk(body, before, repeats).removeprefix(before)
                if most > 1000:
                    single = characters(*body[0]) if len(body) == 1 else ""
                    repeats.update((before, each) for each in (once, *single) if each)
                before += once * fewest
            case "SUBPATTERN":
                before = walk(value[3], before, repeats)
            case "BRANCH":
                before, *_ = [walk(branch, before, repeats) for branch in value[1]]
            case "ASSERT" | "ASSERT_NOT":
                walk(value[1], before, repeats)
            case _:
                before += characters(kind, value)[:1]
    return before


def hostile_texts(pattern):
    source = pattern.pattern
    repeats = set()
    walk(_parser.parse(source, pattern.flags), "", repeats)
    for before, repeated in sorted(repeats):
        for start, unit in ((before, repeated), ("", before + repeated)):
            for end in ("\x01", "\n\x01\n"):
                text = start + unit * (LENGTH // len(unit)) + end
                yield text.encode() if isinstance(source, bytes) else text


FOUND = {
    f"{path.stem}:{method}:{pattern.pattern!r:.40}:{number}": (pattern, method)
    for path in sorted(PACKAGE.rglob("*.py"))
    for number, (pattern, method) in enumerate(patterns_in(path))
}


def test_the_patterns_are_found_and_a_backtracking_one_gets_its_text():
    assert len(FOUND) > 60
    assert "#" * LENGTH + "\x01" in hostile_texts(re.compile(r"(#+\s*)*\{"))


@pytest.mark.timeout(120)
@pytest.mark.parametrize("name", FOUND)
def test_a_long_line_does_not_hang(name):
    pattern, method = FOUND[name]
    for text in hostile_texts(pattern):
        getattr(pattern, method if method in ANCHORED else "findall")(text)
