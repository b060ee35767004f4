"""The memory of the checker and its workers over 2,000 different candidates."""

import itertools
import tempfile
from contextlib import chdir
from pathlib import Path

import psutil
import workloads

from leanevolve.kernel.evaluator import Evaluator
from leanevolve.project.config import load_config
from leanevolve.project.toolchain import find_toolchain


def megabytes():
    """Apart from mapped files, which are the imports."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(p.memory_info().rss - p.memory_info().shared for p in processes) >> 20


with tempfile.TemporaryDirectory() as folder, chdir(folder):
    config = workloads.write_project(Path(folder), 30, find_toolchain(None).version)
    with Evaluator(load_config(config), workers=1) as evaluator:
        for count, text in enumerate(itertools.islice(workloads.stream(30, 0), 2000), 1):
            evaluator.evaluate(text.encode())
            if count % 250 == 0:
                print(f"after {count} checks: {megabytes()} MiB", flush=True)
