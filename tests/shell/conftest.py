"""Fixtures for the tests of `cellbench shell`."""

import subprocess

import pytest

PATIENCE_S = 120


@pytest.fixture
def shell(command):
    def shell(script, *flags, status=0, **options):
        options = {"timeout": PATIENCE_S} | options
        options |= {} if "input" in options else {"stdin": subprocess.DEVNULL}
        finished = command("shell", *flags, "--", "sh", "-c", script, **options)
        assert finished.returncode == status, finished.stderr
        return finished

    return shell
