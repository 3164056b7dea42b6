"""A copy of the project under Docker Compose, so that the checkout's results/ stays as it is."""

import json
import os
import secrets
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from cellbench.guest.qemu.guest import Qemu
from cellbench.maintenance.prebuilt import export_guest

CHECKOUT = Path(__file__).resolve().parents[2]
SETTINGS = ("CELLBENCH_MIRROR", "CELLBENCH_MIRROR_FOLDER", "CELLBENCH_GUEST", "EXPERIMENT")


def output(*command, **options):
    finished = subprocess.run(
        command, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options
    )
    assert finished.returncode == 0, finished.stdout[-3000:] + finished.stderr[-3000:]
    return finished.stdout


def inspect(name):
    return json.loads(output("docker", "inspect", name))[0]


class Compose:
    def __init__(self, folder):
        self.folder, self.name = folder, f"cellbench-test-{secrets.token_hex(4)}"
        has_plugin = not subprocess.run(
            ["docker", "compose", "version"], capture_output=True
        ).returncode
        self.command = ["docker", "compose"] if has_plugin else ["docker-compose"]
        self.command += ["--file", folder / "docker-compose.yml"]
        self.command += ["--project-name", self.name]

    def __call__(self, *arguments, **environment):
        environment = os.environ | dict.fromkeys(SETTINGS, "") | environment
        return output(*self.command, *arguments, cwd=self.folder, env=environment)


@contextmanager
def composed(parent, takes_our_guest=True):
    """With this machine's guest exported into it, the image need not compile the kernels again."""

    def left_out(at, names):
        litter = shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__")(at, names)
        return litter | ({"results"} if at == str(CHECKOUT) else set())

    compose = Compose(shutil.copytree(CHECKOUT, parent / "project", True, left_out))
    (compose.folder / "results").mkdir()
    (exported := compose.folder / "containers/guest.zip").unlink(missing_ok=True)
    if takes_our_guest:
        export_guest(Qemu(), exported, with_traces=False)
    try:
        yield compose
    finally:
        profiles = compose("config", "--profiles").split()
        chosen = [word for profile in profiles for word in ("--profile", profile)]
        compose(*chosen, "down", "--volumes", "--timeout", "1")
        # Compose's own --rmi would take the layers too, and each test would build them again.
        names = ["docker", "images", "--format", "{{.Repository}}", f"{compose.name}*"]
        if images := output(*names).split():
            output("docker", "rmi", "--no-prune", *images)
