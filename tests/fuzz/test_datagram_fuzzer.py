"""The fuzzer calls saturatr's own functions, and only `make fuzz` builds it."""

import subprocess
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.parametrize("role", ["server", "client", "collect", "compat"])
def test_it_compiles_with_each_role(role):
    command = ["gcc", "-fsyntax-only", "-Werror=implicit-function-declaration", "-D_GNU_SOURCE"]
    command += ["-Isaturatr", f"-DROLE_{role}", f'-DROLE_SOURCE="{role}.c"', "fuzz/datagrams.c"]
    subprocess.run(command, cwd=CHECKOUT, check=True)
