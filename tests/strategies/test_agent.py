import json
from itertools import pairwise

from support.model import Answer, in_turn
from support.strategies import (
    FINISH,
    HEADING,
    HELPER,
    HELPER_HEADING,
    RIGHT,
    WRONG,
    fenced,
)

from leanevolve.library.retriever import Retriever
from leanevolve.search.goal_search import GoalSearch, Tools
from leanevolve.search.rounds import HoleMemory
from leanevolve.strategies.common.model_session import ModelSession

TWO_WITNESSES = """\
theorem two (n : Nat) :
    (∃ k, n * n + 1974 * n + 974169 = k * k) ∧ ∃ k, n * n + 1308 * n + 427716 = k * k := sorry
"""
FIRST, SECOND = (f"by\n  exact ⟨n + {number}, by grind⟩" for number in (987, 654))


def test_nine_tenths_of_a_long_conversation_repeat_the_request_before(solve):
    def script(request):
        wrong = f"by\n  exact Nat.lemma_{request.index} n"
        return Answer(tool_calls=[("check", {"proof": wrong})]) if request.index % 2 else WRONG

    run = solve(script, name="agent", agent={"turns": 20}, mend_seconds=0)
    # Without the brackets that close the list, each request must begin the next.
    sent = [json.dumps([r.body["tools"], r.messages]).encode()[:-2] for r in run.requests]
    assert len(sent) == 20 and all(later.startswith(earlier) for earlier, later in pairwise(sent))
    assert sum(map(len, sent[:-1])) >= 0.9 * sum(map(len, sent))


def test_tools_check_search_and_look_up(solve):
    calls = [
        ("search", {"query": "a * (b + c) = a * b + a * c"}),
        ("lookup", {"name": "walk"}),
        ("lookup", {"name": "Nat.add_com"}),
        ("rm", "not json"),
    ]
    check = Answer(tool_calls=[("check", {"proof": f"{HELPER}\n\nby\n  {FINISH}"})])
    run = solve(in_turn(Answer(tool_calls=calls), check), name="agent", lemmas=16)
    found, definition, near, refusal = (m["content"] for m in run.requests[1].messages[-4:])
    assert "mul_add" in found and "acc + 2 * n + 1" in definition and "Nat.add_comm" in near
    assert "Call `check`" in refusal and run.proved


def test_fenced_requests_serve_where_there_are_no_tools(solve, monkeypatch):
    monkeypatch.setenv("LEANEVOLVE_MODEL__TOOLS", "false")
    asking = f"{WRONG}\n{fenced('Nat.mul_comm', 'lookup')}"
    run = solve(in_turn(asking, RIGHT), name="agent", lemmas=16)
    assert "tools" not in run.requests[0].body and "```search" in run.requests[0].text
    answer = run.requests[1].last
    assert "There is no `Nat.add_com`" in answer and "n * m = m * n" in answer and run.proved


def test_a_search_goes_on_when_the_index_cannot_be_built(workbench_for):
    workbench, events = workbench_for(TWO_WITNESSES), []
    broken = Retriever(workbench.pool.project, ["Absent"], background=True)
    session = ModelSession(
        GoalSearch(
            workbench,
            "two",
            Tools(record=lambda data, _: events.append(data), retriever=lambda _: broken),
        ),
        None,
        workbench.declarations[0].goals[0],
        HoleMemory(),
    )
    assert session.lemmas.about(session.root) == session.lemmas.near("foo") == []
    assert [event.KIND for event in events] == ["no_lemma_search"]


def test_an_index_with_nothing_ready_answers_every_kind_of_query(workbench_for):
    empty = Retriever(workbench_for(TWO_WITNESSES).pool.project, ["Absent"], background=True)
    for query in ("a + b = b + a", "Nat.add_comm", "addition commutes", "comm"):
        assert empty.search(query) == empty.search(query, constants=["Nat"]) == []
    assert empty.lookup("Nat.add_comm") is None


def test_the_model_sees_what_is_left_of_a_failed_proof_and_fills_each_hole(solve):
    broken = fenced("by\n  constructor\n  · exact nonsense\n  · sorry")
    both = f"{fenced(FIRST)}\n{fenced(SECOND.replace('654', 'missing'))}"
    run = solve(in_turn(broken, both, fenced(SECOND)), TWO_WITNESSES, name="agent")
    second, third = (request.last for request in run.requests[1:])
    assert "Hole 2" in second and "⊢ ∃ k, n * n + 1308" in second
    assert "Hole 2" not in third and "`missing`" in third and run.proved


def test_holes_go_to_the_free_prover_before_the_model_sees_them(solve):
    sketch = f"{HELPER}\n\nby\n  refine ⟨n + 987, ?_⟩\n  rw [walk_eq]\n  ring"
    run = solve(in_turn(fenced(sketch)), name="agent", mend_seconds=20)
    assert run.proved and len(run.requests) == 1


def test_a_false_hole_is_reported_with_its_counterexample(solve):
    false = f"{HELPER_HEADING} + 1 := sorry\n\nby\n  have := walk_eq n 0\n  sorry"
    run = solve(in_turn(fenced(false), RIGHT), name="agent", mend_seconds=20)
    assert "is false when" in run.requests[1].last and "Hole 1" not in run.requests[1].last


def test_a_helper_of_a_failed_proof_is_kept_for_later_ones(solve):
    failed = fenced(f"{HELPER}\n\nby\n  exact nonsense")
    run = solve(
        in_turn(failed, fenced(f"{HEADING} := by\n  {FINISH}")), name="agent", mend_seconds=0
    )
    assert run.proved and HELPER in run.found.fills[0].proposals[0].helpers


def test_the_free_prover_gets_the_helpers_of_a_proof_that_fails_at_once(solve):
    lemma = "theorem shown (n : Nat) : ∃ k, n * n + 1974 * n + 974169 = k * k := " + FIRST
    text = TWO_WITNESSES.replace("∃ k, n * n + 1308 * n + 427716 = k * k", "True")
    run = solve(
        in_turn(fenced(f"{lemma}\n\nby\n  exact nonsense")), text, name="agent", mend_seconds=20
    )
    assert run.proved and len(run.requests) == 1


def test_a_whole_proof_is_not_mistaken_for_the_proof_of_one_hole(solve):
    sketch = fenced(f"{HELPER_HEADING} := sorry\n\nby\n  have := walk_eq n 0\n  sorry")
    run = solve(
        in_turn(sketch, fenced(f"{HELPER}\n\nby\n  {FINISH}")), name="agent", mend_seconds=0
    )
    assert run.proved and len(run.requests) == 2


def test_a_nearly_full_conversation_is_summarised(solve):
    long = Answer(WRONG, fields={"usage": {"prompt_tokens": 9000, "completion_tokens": 9}})
    script = in_turn(long, "Avoid add_com.", RIGHT)
    run = solve(script, name="agent", agent={"context_tokens": 10_000})
    assert len(run.requests[2].messages) == 2 and "Avoid add_com." in run.requests[2].last


def test_a_full_context_starts_the_conversation_again_with_what_was_kept(solve):
    full = Answer("maximum context length", status=400, fields={"code": "context_length_exceeded"})
    script = in_turn(fenced(f"{HELPER}\n\nby\n  exact nonsense"), full, fenced(FINISH))
    run = solve(script, name="agent", mend_seconds=0)
    assert len(run.requests[2].messages) == 2 and HELPER_HEADING in run.requests[2].last
    assert run.proved
