"""The Python API, on real Lean."""

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.campaigns import copy_example

from leanevolve import Job, Scorer, Session
from leanevolve.core.errors import InterruptError, UsageError

SLOW = "sleep 100000\nsorry"


@pytest.fixture
def session(project, monkeypatch):
    monkeypatch.chdir(project)
    with Session(workers=1) as opened:
        yield opened


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, leanevolve.cli.app; print({'pydantic', 'mcp'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_oldest_unused_goals_are_forgotten(session, monkeypatch):
    monkeypatch.setattr("leanevolve.api.drafts.MAX_REMEMBERED_GOALS", 6)
    [kept, _] = session.check("both", "constructor").open
    tactics = [f"have : {n} = {n} := rfl\nsuffices p ∧ q ∧ {n} = {n} by simp_all" for n in range(8)]
    ids = [session.try_tactics("both", [tactic]).trials[0].goals[0].id for tactic in tactics]
    with pytest.raises(UsageError, match="forgotten"):
        session.check(ids[0], "simp_all")
    assert session.try_tactics(ids[-1], ["simp_all"]).trials[0].status == "closes"
    assert session.check(kept.id, "exact hp").status == "closes"


def test_checks_say_what_is_left_and_how_far_they_were_checked(session):
    listing = session.goals()
    names = ["double_eq", "both", "double_even", "two_holes", "wrong"]
    assert [goal.name for goal in listing.goals] == names
    assert (listing.goals[0].file, listing.goals[0].holes[0].line) == ("Proj/Goals.lean", 6)

    trials = session.try_tactics(
        "both", ["constructor", "rfl", "exact ⟨hp, hq⟩", "run_tac pure ()"]
    )
    assert [(t.status, t.rung, len(t.goals)) for t in trials.trials] == [
        ("leaves_goals", "elaborated", 2),
        ("refused", "none", 0),
        ("closes", "elaborated", 0),
        ("refused", "none", 0),
    ]
    further = session.try_tactics(trials.trials[0].goals[0].id, ["exact hp"])
    assert further.trials[0].status == "closes"
    assert session.show("both").rung == "none"
    assert "no step alone" in session.check("both", "revert hq").next
    slow = session.try_tactics("both", [SLOW, "exact ⟨hp, hq⟩"], seconds=0.5).trials
    assert [trial.status for trial in slow] == ["unresolved", "closes"]

    helper = "theorem aux : True := by\n  trivial"
    refused = session.check("both", "constructor\nexact hq", helpers=helper)
    assert (refused.status, refused.failure) == ("refused", "error")
    assert ("proof", 2) in [(note.part, note.line) for note in refused.messages]

    sketch = session.check("both", "by\r\n  constructor\r\n  · exact hp\r\n  · sorry\r\n")
    assert (sketch.status, sketch.rung) == ("leaves_goals", "kernel_checked")
    [left] = sketch.open
    assert left.state.endswith("⊢ q")
    assert "· exact hp" in session.show(left.id).draft
    done = session.check(left.id, "exact hq")
    assert (done.status, done.rung, done.open) == ("closes", "kernel_checked", ())

    with pytest.raises(UsageError, match="has 2 goals"):
        session.check("two_holes", "rfl")
    with pytest.raises(UsageError, match='did you mean "double_eq"'):
        session.show("double_eqq")
    with pytest.raises(UsageError, match="nothing to audit"):
        session.audit("wrong")
    with pytest.raises(UsageError, match="at most 64"):
        session.try_tactics("both", ["rfl"] * 65)


def test_a_proof_from_an_open_lemma_counts_only_with_that_lemma(session, project):
    checked = session.check("double_even", "rw [double_eq]\nomega")
    assert checked.waits_on == ("double_eq",)
    [alone] = session.audit("double_even").goals
    assert (alone.status, alone.rung) == ("unresolved", "none")
    assert "double_eq" in alone.reason

    session.check("double_eq", "unfold double\nomega")
    run = session.audit("double_even")
    assert [(g.name, g.status, g.rung) for g in run.goals] == [
        ("double_eq", "proved", "audited"),
        ("double_even", "proved", "audited"),
    ]
    file = project / "Proj/Goals.lean"
    file.write_text(file.read_text() + "\n-- written meanwhile\n")
    assert session.apply(run.run_dir).files == ("Proj/Goals.lean",)
    assert "rw [double_eq]" in file.read_text()
    assert file.read_text().endswith("-- written meanwhile\n")
    assert [goal.name for goal in session.goals().goals] == ["both", "two_holes", "wrong"]


def test_no_stale_worker_answers(session, project):
    proof = "unfold double\nomega"
    assert session.check("double_eq", proof).status == "closes"
    [left] = session.check("both", "refine ⟨hp, ?_⟩").open

    (project / "Proj/Other.lean").write_text("def other := 1\n")
    assert session.check(left.id, "exact hq").open == ()

    # The same size and modification time, as a quick edit or a restored copy may have.
    defs = project / "Proj/Defs.lean"
    before = defs.stat()
    defs.write_text(defs.read_text().replace("n + n", "n * n"))
    os.utime(defs, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert session.check("double_eq", proof).status == "refused"
    assert session.show("double_eq").draft == ""
    assert session.show("both").open == ()

    goals = project / "Proj/Goals.lean"
    goals.write_text(goals.read_text().replace("= 2 * n", "= n * n"))
    shutil.rmtree(project / ".lake/build")
    assert session.check("double_eq", "rfl").status == "closes"

    assert session.check("wrong", "exact Classical.byContradiction sorry").failure is None
    (project / "leanevolve.toml").write_text("[kernel]\nallowed_axioms = []\n")
    assert session.check("wrong", "exact Classical.byContradiction sorry").failure == "kernel"


def test_a_cancelled_call_frees_the_only_worker(session):
    session.show("both")
    job = Job()
    with ThreadPoolExecutor(1) as threads:
        slow = threads.submit(session.check, "both", SLOW, job=job)
        threading.Timer(1, job.cancel).start()
        assert isinstance(slow.exception(60), InterruptError)
    assert session.check("both", "exact ⟨hp, hq⟩").status == "closes"


def test_scores_follow_the_project(tmp_path):
    demo = copy_example("demo", tmp_path)
    seed = (demo / "seed.lean").read_text()
    with Scorer(demo / "evolve.json", workers=1) as scorer:
        verdict = scorer.score(seed)
        assert (verdict.score, verdict.rung) == (10, "kernel_checked")
        targets = demo / "lean/Demo.lean"
        targets.write_text(targets.read_text().replace("n + 0 = n", "n + 1 = n"))
        assert scorer.score(seed).score == 0


def test_the_manuals_example_works(project, monkeypatch):
    monkeypatch.chdir(project)
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    exec(page.split("```python\n")[1].partition("```")[0], {})
    assert "  unfold double\n  omega\n" in (project / "Proj/Goals.lean").read_text()


def test_a_statement_needs_no_project():
    with Session(workers=1) as session:
        [goal] = session.prove(statement="theorem t (a b : Nat) : a ≤ a + b := by sorry").goals
    assert (goal.status, goal.rung, goal.file) == ("proved", "audited", "")


def test_a_command_with_no_price_is_capped_by_calls_over_the_session(project):
    model = {"model_command": "echo omega", "max_calls": 1, "yes": True}
    with Session(project, workers=1, model=model) as session:
        first, second = (
            session.prove(statement=f"∀ n : Nat, n ≤ n + {k}", strategy="sample") for k in (1, 2)
        )
    assert (first.model_calls, first.spend_known, second.model_calls) == (1, False, 0)
