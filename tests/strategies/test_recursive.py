import json

import pytest
from markdown import markdown
from support.records import event_data
from support.strategies import CLAIM, FINISH, GENERAL, INDUCTION, WRONG, fenced

from leanevolve.core.run_events import RunFinished, RunStarted
from leanevolve.runs.record import Run
from leanevolve.views.wiki import write_wiki

QUICK = {"name": "recursive", "mend_seconds": 0}


def split(*lemmas):
    stated = [{"name": name, "statement": statement} for name, statement in lemmas]
    return json.dumps({"lemmas": stated, "argument": "1. Take k = n + 987."})


def script_with(splits, child=f"intro n acc\n{INDUCTION}", audits=()):
    splits, audits = list(splits), list(audits)

    def script(request):
        if request.last.startswith("You audit"):
            return audits.pop(0) if audits else "Verdict: pass"
        if "This goal is the lemma `walk_eq" in request.text:
            return fenced(child)
        if "JSON object" in request.last:
            return splits.pop(0) if splits[1:] else splits[0]
        if "SPLIT" in request.last:
            return "SPLIT"
        return fenced(FINISH) if "- walk_eq :" in request.last else WRONG

    return script


def test_children_are_proved_in_conversations_of_their_own_and_then_the_parent(solve):
    run = solve(script_with([split(("walk_eq", GENERAL))]), **QUICK)
    roles = [call["role"] for call in run.of("model_call")]
    assert run.proved and roles == [*["prover"] * 4, "auditor", "prover", "prover"]
    assert [len(request.messages) for request in run.requests] == [2, 4, 6, 8, 1, 2, 10]
    root, child = run.of("lemma")
    assert (root["uses"], child["parent"]) == (["walk_eq"], "square")


@pytest.mark.parametrize(
    ("statement", "objection"),
    [
        ("∀ n, walk n 0 = n", "is false"),
        (f"∀ n, {CLAIM}", "only restates"),
        ("walk n 0 = n * n", "not one closed proposition"),
        ("True := trivial\ntheorem other : False", "not one closed proposition"),
    ],
)
def test_a_faulty_split_is_sent_back(solve, statement, objection):
    script = script_with([split(("bad_one", statement)), split(("walk_eq", GENERAL))])
    run = solve(script, recursive={"prose_first": True}, **QUICK)
    assert objection in run.requests[2].last and run.proved


def test_prose_that_stays_invalid_is_revised_three_times_and_then_split(solve):
    inner = script_with(
        [split(("walk_eq", GENERAL))], audits=["Step 2 is wrong. Verdict: fail"] * 4
    )
    script = lambda request: inner(request).replace("SPLIT", "1. Obvious.")  # noqa: E731
    run = solve(script, recursive={"prose_first": True}, **QUICK)
    asked = [request.last for request in run.requests]
    assert "in prose" in asked[0] and sum("Step 2 is wrong" in text for text in asked) == 3
    assert "JSON object" in asked[8] and run.proved


def test_a_failed_child_sends_its_parent_back_and_the_reason_names_the_deepest(solve):
    script = script_with([split(("walk_eq", GENERAL))], child="exact nonsense")
    limits = {"depth": 1, "revisions": 1, "repairs": 0, "prose_first": True}
    run = solve(script, recursive=limits, **QUICK)
    assert any("`walk_eq` was not proved" in request.last for request in run.requests)
    assert "square (open) [walk_eq (open), walk_eq_2 (open)]; at walk_eq_2" in run.result.reason
    assert "nonsense" in run.result.reason


def test_the_wiki_keeps_text_as_text_and_shows_each_lemma_at_its_rung():
    markup = "```\n<script>x</script> [a](b) `` # c"
    proof = {"proof": markup, "helpers": ""}
    common = {"subject": markup, "root": "g", "statement": markup, "prose": markup, "uses": []}
    lemmas = [
        ("../root", "", None, []),
        ("INDEX", "../root", proof, []),
        ("w", "../root", proof, ["x"]),
    ]
    with Run.create(RunStarted(kind="prove", strategy="recursive")) as run:
        for name, parent, proposal, waits_on in lemmas:
            own = {"name": name, "parent": parent, "proposal": proposal, "waits_on": waits_on}
            run.append(event_data("lemma", common | own | {"problem": markup}))
        run.finish(RunFinished(outcome="no_result"))
    pages = {path.name: path.read_text() for path in write_wiki(run.folder).rglob("*.md")}
    assert pages.keys() == {"INDEX.md", "TREES.md", "INDEX-2.md"}
    assert "not audited" in pages["INDEX-2.md"] and "deepest open lemma is `w`" in pages["TREES.md"]
    for page in pages.values():
        html = markdown(page, extensions=["fenced_code"])
        assert "<script" not in html and 'href="b"' not in html and "proved and" not in html
