"""Each strategy through `prove`: an audited proof with a helper lemma, in a run that replays."""

import json

import pytest
from support.model import ScriptedModel
from support.strategies import FILE, FINISH, GENERAL, INDUCTION, RIGHT, WRONG, fenced

from leanevolve.runs.reading import History


def script(request):
    """It splits the theorem when it is asked to, and otherwise needs a second try."""
    if "one part of that problem" in request.text and "Strategy: NAME" not in request.last:
        return fenced(f"intro n acc\n{INDUCTION}")
    if '{"subgoals"' in request.last:
        return json.dumps({"subgoals": [GENERAL], "closing": FINISH.replace("walk_eq", "sub1")})
    if '{"lemmas"' in request.last:
        return json.dumps({"lemmas": [{"name": "walk_eq", "statement": GENERAL}]})
    if "Strategy: NAME" in request.last or "SPLIT" in request.last or "You audit" in request.last:
        return "SPLIT"
    if "- walk_eq :" in request.last:
        return fenced(FINISH)
    return RIGHT if request.index else WRONG


@pytest.mark.parametrize(
    "strategy",
    [
        ["--strategy", "sample"],
        ["--strategy", "agent"],
        ["--preset", "C5"],
        ["--strategy", "recursive", "--prose-first"],
        ["--strategy", "evolve", "--no-recombination"],
        [],
    ],
    ids=["sample", "agent", "plan", "recursive", "evolve", "auto"],
)
def test_a_theorem_that_needs_a_helper_is_proved_and_the_run_replays(cli, workspace, strategy):
    (workspace / "Square.lean").write_text(FILE)
    quick = {f"LEANEVOLVE_STRATEGY__{key}_SECONDS": "0.2" for key in ("PREPASS", "MEND")}
    with ScriptedModel(script) as model:
        options = [*strategy, *model.options, "--workers", 1, "--lemmas", 0]
        reply = cli("prove", "Square.lean", *options, env=quick)
    [goal] = reply.result["goals"]
    assert (reply.code, goal["status"], goal["rung"]) == (0, "proved", "audited")
    assert "walk n acc = acc + n * n" in goal["proof"] and 1 < reply.result["model_calls"] <= 5
    folder = workspace / reply.result["run_dir"]
    assert History(folder).started.preset == ("C5" if "C5" in strategy else None)
    if "recursive" in strategy:
        index = (folder / "wiki/lemmas/INDEX.md").read_text()
        assert "[`walk_eq`](walk_eq.md) (proved and audited)" in index
    assert cli("replay", "--run-dir", folder).code == 0
