"""A real Dask scheduler and stock workers, on the loopback interface only."""

import json
import os
import subprocess
import sys
import time

DASK = [sys.executable, "-m", "dask"]
PRIVATE = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def until(condition, seconds=300):
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end, "it did not happen in time"
        time.sleep(0.05)
    return found


class DaskCluster:
    """`options` go to the scheduler and to every worker."""

    def __init__(self, folder, options=()):
        self._folder, self._options = folder, list(map(str, options))
        self.processes = []
        folder.mkdir(parents=True, exist_ok=True)
        self._file = folder / "scheduler.json"

    def _start(self, arguments, cwd):
        env = {k: v for k, v in os.environ.items() if not k.startswith(("OPENAI_", "LEANEVOLVE_"))}
        with (self._folder / f"{len(self.processes)}.log").open("w") as log:
            command = [*DASK, *map(str, arguments), *PRIVATE, *self._options]
            self.processes.append(
                subprocess.Popen(command, cwd=cwd, env=env, stdout=log, stderr=log)
            )
        return self.processes[-1]

    def __enter__(self):
        arguments = ["scheduler", "--port", "0", "--scheduler-file", self._file]
        self.scheduler = self._start(arguments, self._folder)
        until(lambda: self._file.exists() and self._file.read_text().rstrip().endswith("}"))
        self.address = json.loads(self._file.read_text())["address"]
        return self

    def worker(self, cwd, *options):
        arguments = ["worker", self.address, "--nthreads", "1", "--no-nanny", *options]
        return self._start([*arguments, "--local-directory", self._folder], cwd)

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.wait()
