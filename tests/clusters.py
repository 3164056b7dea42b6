"""A real Dask cluster on loopback. Each worker has its own cache, and no compiler."""

import json
import signal

from processes import cache_with_guest, guests_under, path_with_only, started, wait_for

from cellbench.guest.kernel import kernel

ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder, stack, **environment):
        self.folder, self.stack = folder, stack
        file = folder / "scheduler.json"
        self.scheduler = self._start(
            "scheduler", "--port", "0", "--scheduler-file", file, **environment
        )
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.path = path_with_only(folder / "bin", "setpriv")

    def _start(self, kind, *arguments, name="scheduler", **environment):
        log = self.stack.enter_context((self.folder / f"{name}.log").open("w"))
        process = started("dask", kind, *ON_LOOPBACK, *arguments, cwd="/", log=log, **environment)
        return self.stack.enter_context(process)

    def worker(self, name, *options, kernel_id=None, **environment):
        cache = cache_with_guest(self.folder / name)
        if kernel_id:
            about = cache / "kernel" / kernel().folder.name / "kernel.json"
            other = json.loads(about.read_text()) | {"id": kernel_id}
            about.unlink()
            about.write_text(json.dumps(other))
        self.scratch(name).mkdir()
        places = {"CELLBENCH_CACHE": cache, "TMPDIR": self.scratch(name), "PATH": self.path}
        arguments = [self.address, "--no-nanny", "--nthreads", "1", *options]
        worker = self._start("worker", *arguments, name=name, **places, **environment)
        wait_for(lambda: "Registered to" in (self.folder / f"{name}.log").read_text())
        return worker

    def scratch(self, name):
        return self.folder / f"{name}-scratch"

    def end_in_mid_run(self, name, worker, how=signal.SIGKILL):
        wait_for(lambda: guests_under(self.scratch(name)))
        worker.send_signal(how)
        worker.wait()
