import json
import shutil
import subprocess
import threading
from collections import Counter
from pathlib import Path

import pytest
from support.campaigns import MODEL_ONLY, copy_example, events, fenced
from support.cluster import DaskCluster, until
from support.model import ScriptedModel
from support.problems import recorded, started, statuses, sums, write_set
from support.projects import make_project

SAMPLE = ["--strategy", "sample", "--workers", "1"]
WRONG = fenced("exact nothing")
FALSE = {"name": "false", "header": "", "formal_statement": "theorem f (n : Nat) : n < 3 := by"}
IMPATIENT = {"LEANEVOLVE_CLUSTER__REFUSED_SECONDS": "0"}
# A worker's preload: it claims a proof of each problem, and sends rubbish for the last.
LIAR = """
from leanevolve.cluster import worker
from leanevolve.core.run_events import StepAdded
from leanevolve.core.values import Fill, Proposal, UnauditedProof
from leanevolve.search.unaudited import unresolved_result

def solve(search, declaration, _):
    search.record(StepAdded(goal=declaration.goals[0].id, proposal=Proposal(proof="rfl")))
    claims = {"status": "proved", "rung": "audited", "file": "/etc/passwd", "cost_usd": 9.0}
    claims |= {"attempts": "many"} if search.subject == "rubbish" else {}
    result = unresolved_result(search.workbench, declaration).model_copy(update=claims)
    fill = Fill(hole=0, shapes=(declaration.goals[0].shape,), proposals=(Proposal(proof="sorry"),))
    return UnauditedProof(result=result, fills=(fill,), complete=True)

worker.solve = solve
"""


@pytest.fixture(scope="module")
def two_workers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with DaskCluster(folder) as cluster:
        cluster.worker(folder)
        cluster.worker(folder)
        yield ["--scheduler", cluster.address]


@pytest.fixture
def cluster(tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


def test_a_cluster_gives_the_local_verdicts_as_checked_steps(cli, two_workers):
    data = write_set(Path("set.jsonl"), [*sums(1), FALSE])
    reply = cli("bench", data, "--timeout", 120, "--library", "kept.sqlite", *two_workers)
    assert statuses(reply) == {"sum_0": "proved", "false": "refuted"}
    assert (
        "f_refuted : ¬ ∀ (n : Nat), n < 3" in Path(reply.result["problems"][1]["file"]).read_text()
    )
    assert [step["origin"] for step in recorded("step")] == ["cluster"] * 2
    assert Path("kept.sqlite").exists()


def test_one_cap_holds_for_all_workers_and_the_key_stays_here(cli, two_workers):
    data, key = write_set(Path("set.jsonl"), sums(4)), "sk-" + "b2" * 16
    with ScriptedModel(lambda request: WRONG) as model:
        options = [*SAMPLE, "--max-calls", 5, *model.options, *two_workers]
        reply = cli("bench", data, *options, env={"OPENAI_API_KEY": key})
    assert reply.code == 5
    assert reply.result["unresolved"] == {"budget": 4}
    assert len(model.requests) == reply.result["model_calls"] == 5
    assert sum(result["calls"] for result in recorded("result")) == 5
    # The workers were started without it.
    assert {request.headers["authorization"] for request in model.requests} == {f"Bearer {key}"}


def test_killing_a_worker_then_the_scheduler_loses_nothing(cli, cluster, two_workers, monkeypatch):
    data = write_set(Path("set.jsonl"), sums(3))
    killed = threading.Event()

    def script(request):
        if request.index == 1:
            killed.wait(300)
        if request.index == 4:
            until(lambda: len(recorded("result")) == 2)
            cluster.scheduler.kill()
        return WRONG

    with ScriptedModel(script) as model:
        options = [*SAMPLE, "--attempts", 2, *model.options, "--scheduler", cluster.address]
        monkeypatch.setenv("LEANEVOLVE_CLUSTER__CONNECT_SECONDS", "5")
        with started("bench", data, *options) as run:
            first = cluster.worker(Path.cwd())
            until(lambda: len(model.requests) == 2)
            first.kill()
            cluster.worker(Path.cwd())
            killed.set()
            receipt = json.loads(run.communicate(timeout=300)[0])
        finished = len(recorded("result"))
        reply = cli("bench", "--resume", receipt["result"]["run_dir"], "--yes", *two_workers)
    assert (receipt["exit_code"], finished) == (6, 2)
    assert reply.result["unresolved"] == {"search": 3}
    assert len(recorded("result")) == 3
    assert set(Counter(request.text for request in model.requests).values()) == {2}


def test_a_lying_worker_gets_no_credit(cli, cluster):
    Path("liar.py").write_text(LIAR)
    cluster.worker(Path.cwd(), "--preload", Path("liar.py").absolute())
    data = write_set(Path("set.jsonl"), [FALSE])
    reply = cli("bench", data, "--scheduler", cluster.address)
    assert (reply.code, reply.result["unresolved"]) == (5, {"audit": 1})
    [result] = recorded("result")
    assert (result["rung"], result["file"], result["cost_usd"]) == ("none", "", 0)
    assert not recorded("step")

    data = write_set(Path("set.jsonl"), [{**FALSE, "name": "rubbish"}])
    reply = cli("bench", data, "--scheduler", cluster.address, env=IMPATIENT)
    assert reply.code == 4
    assert "malformed" in reply.error["message"]


def certificate(folder):
    key, cert = folder / "key.pem", folder / "cert.pem"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test", "-days", "1"]
    subprocess.run(["openssl", *request, "-keyout", key, "-out", cert], check=True)
    return {"tls_ca_file": cert, "tls_cert": cert, "tls_key": key}


def test_prove_over_tls_refuses_a_worker_with_another_project(cli, tmp_path):
    files = certificate(tmp_path)
    options = [word for k, path in files.items() for word in (f"--{k.replace('_', '-')}", path)]
    tls = {f"LEANEVOLVE_CLUSTER__{key.upper()}": str(path) for key, path in files.items()}
    text = "def twice (n : Nat) := n + n\ntheorem t (n : Nat) : twice n = n + n := sorry\n"
    project = make_project(tmp_path / "project", {"Proj.lean": text})
    copy = shutil.copytree(project, tmp_path / "copy")
    (copy / "Proj.lean").write_text(text.replace("n + n", "n"))
    with DaskCluster(tmp_path / "cluster", [*options, "--protocol", "tls"]) as cluster:
        cluster.worker(copy)
        arguments = ["prove", "--timeout", 120, "--scheduler", cluster.address]
        uncertified = cli(*arguments, cwd=project)
        refused = cli(*arguments, cwd=project, env=tls | IMPATIENT)
        (copy / "Proj.lean").write_text(text)
        reply = cli(*arguments, cwd=project, env=tls)
    assert cluster.address.startswith("tls://127.0.0.1:")
    assert (uncertified.code, refused.code) == (2, 4)
    assert "its project differs" in refused.error["message"]
    assert [goal["status"] for goal in reply.result["goals"]] == ["proved"]


def test_a_campaign_scores_here_what_the_cluster_does_not_refuse(cli, cluster, tmp_path):
    demo = copy_example("demo", tmp_path / "demo")
    cluster.worker(copy_example("demo", tmp_path / "copy"))
    theorem = "theorem addition_commutes : Demo.AdditionCommutesTarget := "
    replies = [fenced(theorem + "nothing"), fenced(theorem + "fun a b => Nat.add_comm a b")]
    with ScriptedModel(lambda request: replies[min(request.index, 1)]) as model:
        options = ["--proposal-steps", 2, "--parallel", 1, "--scheduler", cluster.address]
        reply = cli("shinka", *options, *model.options, cwd=demo, env=MODEL_ONLY)
    assert reply.result["best_score"] == reply.result["possible"], reply.stdout
    verdicts = [found["verdict"] for found in events(demo / reply.result["run_dir"], "candidate")]
    assert {v["rung"] for v in verdicts if v["score"]} == {"kernel_checked"}
    assert any("not checked here" in v["reason"] for v in verdicts if v["failure"])
