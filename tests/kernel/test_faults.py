"""Slow checks, dying workers, and what a hostile candidate can reach."""

import contextlib
import json
import os
import random
import signal
import socket
import subprocess
import sys
import threading
import time

import psutil
import pytest
from support.verdicts import LE, TRIPLE, candidate, make_campaign

from leanevolve.kernel import gate
from leanevolve.kernel.evaluator import Evaluator
from leanevolve.project.toolchain import ALLOCATOR, LEAN_VARIABLES
from leanevolve.workers.protocol import WorkerDiedError
from leanevolve.workers.sandbox import missing_containment

ENDLESS = "set_option maxHeartbeats 0 in\nexample (a b : Nat) : a + b = 0 := by\n  repeat rw [Nat.add_comm]"


def workers(parent=None):
    found, root = [], psutil.Process(parent)
    for child in (root, *root.children(recursive=True)):
        try:
            if child.name().startswith("worker-") and child.status() != psutil.STATUS_ZOMBIE:
                found.append(child)
        except psutil.Error:
            continue
    return found


def gone(processes):
    """A zombie counts as gone, and psutil would wait for it until the timeout."""
    for _ in range(100):
        _, processes = psutil.wait_procs(processes, timeout=0.2)
        with contextlib.suppress(psutil.NoSuchProcess):
            if all(process.status() == psutil.STATUS_ZOMBIE for process in processes):
                return True
    return False


def test_a_slow_check_is_cancelled_in_the_worker_and_killed_only_if_that_fails(tmp_path):
    with Evaluator(make_campaign(tmp_path, timeout_seconds=3), 1) as evaluator:
        first = evaluator.pool.lanes[0].elaborator
        verdict = evaluator.evaluate(candidate(LE, ENDLESS))
        assert (verdict.failure, verdict.score) == ("timeout", 0)
        assert {goal.status for goal in verdict.goals} == {"unresolved"}
        assert first.alive
        asked = first.requests
        assert evaluator.evaluate(candidate(LE, ENDLESS)).failure == "timeout"
        assert first.requests > asked, "a timeout must not be cached"
        deaf = candidate(LE, "example : True := by\n  sleep 60000\n  trivial")
        assert evaluator.evaluate(deaf).failure == "timeout"
        assert not first.alive
        assert evaluator.evaluate(candidate(LE)).score == 2


def test_memory_has_a_limit_and_a_crash_is_not_a_verdict(tmp_path, monkeypatch):
    monkeypatch.setenv("LEANEVOLVE_KERNEL__MEMORY_GB", "0.5")
    greedy = candidate(LE, "example : (Array.range 400000000).size > 0 := by native_decide")
    with Evaluator(make_campaign(tmp_path), 1) as evaluator:
        verdict = evaluator.evaluate(greedy)
        assert verdict.failure == "crash" and "memory limit" in verdict.reason
        assert verdict.candidate_sha256 not in evaluator._verdicts
        assert evaluator.evaluate(candidate(LE)).score == 2


def test_workers_are_recycled(tmp_path, monkeypatch):
    monkeypatch.setenv("LEANEVOLVE_KERNEL__RECYCLE_AFTER", "3")
    with Evaluator(make_campaign(tmp_path), 1) as evaluator:
        first = evaluator.pool.lanes[0].elaborator
        assert [evaluator.evaluate(candidate(LE, f"-- {i}")).score for i in range(4)] == [2] * 4
        assert not first.alive


def test_workers_killed_at_random_change_no_verdict_and_leave_nothing(tmp_path):
    files = [
        candidate(
            LE,
            *[TRIPLE] * (i % 2),
            f"example : True := by sleep 20; trivial -- {i}",
            f"example : {i} = {i} := rfl",
        )
        for i in range(60)
    ]
    draw, seen, killed = random.Random(1), set(), []
    # Fixtures of other tests may have a pool open in this process.
    others = workers()

    def kill_one(_verdict):
        seen.update(running := [found for found in workers() if found not in others])
        if running and draw.random() < 0.12:
            killed.append(draw.choice(running))
            threading.Timer(
                draw.random() / 100, lambda p=killed[-1]: p.is_running() and p.kill()
            ).start()

    with Evaluator(make_campaign(tmp_path), 2) as evaluator:
        verdicts = evaluator.evaluate_many(files, done=kill_one)
        assert len(evaluator.pool.lanes) == 2
    assert killed and [v.score or v.reason for v in verdicts] == [2, 3] * 30
    assert gone(list(seen))


@pytest.mark.parametrize("sandbox_prefix", [[], ["env"]])
@pytest.mark.parametrize("victim", [0, -1], ids=["worker", "template"])
def test_the_death_of_a_worker_or_of_its_template_is_seen(tmp_path, sandbox_prefix, victim):
    with Evaluator(make_campaign(tmp_path, sandbox_prefix=sandbox_prefix), 1) as evaluator:
        judge = evaluator.pool.lanes[0].judge
        family = sorted(workers(judge.child.popen.pid), key=lambda p: len(p.parents()))
        assert len(family) == 2
        family[victim].kill()
        assert gone([family[victim]])
        with pytest.raises(WorkerDiedError), judge.fresh():
            pass
        assert evaluator.audit(candidate(LE)).score == 2


def test_workers_see_no_key_and_do_not_outlive_a_killed_parent(tmp_path):
    make_campaign(tmp_path)
    (tmp_path / "slow.lean").write_bytes(candidate(ENDLESS))
    command = [sys.executable, "-m", "leanevolve", "evaluate", "slow.lean"]
    with subprocess.Popen(command, env={**os.environ, "OPENAI_API_KEY": "planted"}) as parent:
        while parent.poll() is None and len(running := workers(parent.pid)) < 3:
            time.sleep(0.2)
        everything = psutil.Process(parent.pid).children(recursive=True)
        variables = {name for process in running for name in process.environ()}
        parent.send_signal(signal.SIGKILL)
    assert "PATH" in variables and variables <= {*LEAN_VARIABLES, *ALLOCATOR}
    assert gone(everything)


def test_the_sandbox_prefix_goes_before_every_lean_process(tmp_path):
    log = tmp_path / "prefix.log"
    prefix = ["sh", "-c", f'echo "$@" >> {log}; exec "$@"', "prefix"]
    with Evaluator(make_campaign(tmp_path, sandbox_prefix=prefix), 1) as evaluator:
        assert evaluator.audit(candidate(LE)).score == 2
    assert all(
        word in log.read_text() for word in (" judge", " elaborator", "/lean --json", "leanchecker")
    )


@pytest.mark.skipif(bool(missing_containment()), reason=missing_containment())
def test_without_gates_a_candidate_reaches_no_file_and_no_socket(tmp_path, monkeypatch):
    monkeypatch.setattr(gate, "check_text", lambda *_, **__: None)
    monkeypatch.setattr(gate, "parse_policy", lambda holes: None)
    config = make_campaign(tmp_path, files={".env": "planted"})
    (tmp_path / "secret").write_text("planted")
    dropped = config.project_root / "dropped"

    def reads(path):
        return f'#eval show IO Unit from do\n  let text ← (IO.FS.readFile {json.dumps(str(path))}).toBaseIO\n  if text.toOption == some "planted" then throw (IO.userError "read it")'

    with socket.create_server(("127.0.0.1", 0)) as server, Evaluator(config, 1) as evaluator:
        connect = f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        hostile = candidate(
            reads(tmp_path / "secret"),
            reads(config.project_root / ".env"),
            f'#eval show IO Unit from discard (IO.FS.writeFile {json.dumps(str(dropped))} "x").toBaseIO',
            f'#eval show IO Unit from do\n  let out ← IO.Process.output {{ cmd := "bash", args := #["-c", "{connect}"] }}\n'
            '  unless out.exitCode == 1 do throw (IO.userError "bash did not run")',
            LE,
        )
        verdict = evaluator.audit(hostile)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert (verdict.rung, verdict.score) == ("audited", 2), verdict.messages
    assert not dropped.exists()
