"""Two Dask workers on two cores against one core, and the coordinator's cost per result.

The cost is the machine's CPU time less that of the cluster's processes, so run it on a quiet one.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.cluster import DaskCluster
from support.problems import sums, write_set

PROVED = int(sys.argv[1]) if len(sys.argv) > 1 else 20
OPEN = 60
SEARCH_SECONDS = 30


def cpu_outside(cluster: DaskCluster) -> float:
    roots = [psutil.Process(process.pid) for process in cluster.processes]
    tree = [process for root in roots for process in (root, *root.children(recursive=True))]
    machine = psutil.cpu_times()
    return machine.user + machine.system - sum(sum(p.cpu_times()[:4]) for p in tree)


def workbench(cluster: DaskCluster, rows: list[dict], timeout: float) -> tuple[float, float, int]:
    """Seconds, the coordinator's CPU seconds, and how many were proved."""
    data = write_set(Path("set.jsonl"), rows)
    options = ["--scheduler", cluster.address, "--timeout", str(timeout), "--json"]
    command = [sys.executable, "-m", "leanevolve", "bench", data, *options]
    cpu, start = cpu_outside(cluster), time.perf_counter()
    done = subprocess.run([*command, "--library-mode", "reset"], capture_output=True, check=False)
    seconds, result = time.perf_counter() - start, json.loads(done.stdout)["result"]
    assert result["total"] == len(rows), done.stdout
    return seconds, cpu_outside(cluster) - cpu, result["solved"]


def hopeless(count: int) -> list[dict]:
    header = "opaque p : Nat → Prop\n"
    return [{"header": header, "formal_statement": f"theorem t : p {i} :="} for i in range(count)]


def hold_to(cores: list[int]) -> None:
    """Every thread of this script, the scheduler, the workers and their Lean processes."""
    own = psutil.Process()
    for process in (own, *own.children(recursive=True)):
        for thread in process.threads():
            os.sched_setaffinity(thread.id, cores)


with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
    cores = sorted(os.sched_getaffinity(0))[:2]
    os.sched_setaffinity(0, cores)
    with DaskCluster(Path(scratch, "cluster")) as cluster:
        cluster.worker(scratch)
        cluster.worker(scratch)
        workbench(cluster, hopeless(8), 0.2)  # starts each worker's Lean
        _, start_up, _ = workbench(cluster, hopeless(2), 0.01)
        _, unaudited, _ = workbench(cluster, hopeless(OPEN + 2), 0.01)
        two, audited, proved = workbench(cluster, sums(PROVED), SEARCH_SECONDS)
        hold_to(cores[:1])
        one, _, proved_on_one = workbench(cluster, sums(PROVED), SEARCH_SECONDS)
print(f"{PROVED} problems on one core: {one:.1f} s, {proved_on_one} proved")
print(f"on two cores: {two:.1f} s, {proved} proved; {one / two:.2f} times as fast (target 1.7)")
costs = {"no audit": (unaudited - start_up) / OPEN, "its audit": (audited - start_up) / PROVED}
for kind, cost in costs.items():
    print(
        f"coordinator, per result with {kind}: {cost:.3f} CPU s; with {SEARCH_SECONDS} s a search,"
        f" each of its cores keeps up with {SEARCH_SECONDS / cost:.0f} workers"
    )
