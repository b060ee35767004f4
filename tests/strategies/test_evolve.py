import graphlib
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.model import in_turn
from support.strategies import (
    DEFINITIONS,
    FINISH,
    HELPER_HEADING,
    INDUCTION,
    RIGHT,
    WRONG,
    fenced,
)

from leanevolve.library.store import Store
from leanevolve.strategies import evolve

DECOMPOSITION = fenced(f"{HELPER_HEADING} := sorry\n\nby\n  {FINISH}")
STEPS = [
    DECOMPOSITION,
    fenced(INDUCTION),
    fenced("cases n\n· sorry\n· sorry"),
    fenced("have h : n = n := sorry\nsorry"),
    fenced("refine ⟨n + 987, ?_⟩\nsorry"),
    fenced("have h : n < 3 := sorry\nsorry"),
    fenced("apply Classical.byContradiction\nintro h\napply h\nclear h\nsorry"),
    fenced("sorry"),
    WRONG,
]


@pytest.fixture(scope="module")
def archived():
    """Each draft that was offered to an archive, with its closure then, and whether it was done."""
    seen, add = [], evolve.Archive.add

    def watching(archive, draft):
        seen.append((draft, draft.closure, draft.search.closed(draft.root)))
        add(archive, draft)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(evolve.Archive, "add", watching)
        yield seen


@settings(max_examples=6)
@given(st.integers(), st.booleans())
def test_every_edge_is_checked_none_is_a_cycle_and_closure_is_one_exactly_when_proved(
    solve, archived, seed, finishing
):
    archived.clear()
    draw = random.Random(seed)

    def script(request):
        return RIGHT if finishing and request.index == 5 else draw.choice(STEPS)

    run = solve(script, name="evolve", seed=seed, evolve={"rounds": 6}, mend_seconds=0.1)
    workbench, graph = run.search.workbench, run.search.graph
    steps = [step for own in graph.steps.values() for step in own]
    for step in steps:
        again = workbench.submit(workbench.goal(step.goal), step.proposal, 60).step
        assert again == step.model_copy(update={"origin": ""})
    edges = {goal: [p for step in own for p in step.premises] for goal, own in graph.steps.items()}
    graphlib.TopologicalSorter(edges).prepare()
    for draft, closure, proved in archived:
        assert all(step in steps for step in draft.steps.values())
        assert 0 <= closure <= 1 and (closure == 1) == proved
    assert (run.of("round")[-1]["closure"] == 1) == run.proved >= finishing


def test_a_decomposition_is_finished_by_a_repair(solve):
    def script(request):
        if "A step to repair" in request.last:
            return fenced(INDUCTION)
        return WRONG if "one part of that problem" in request.last else DECOMPOSITION

    run = solve(script, name="evolve", mend_seconds=0)
    operators = [event["operator"] for event in run.of("round")]
    assert run.proved and operators[0] == "decomposition" and operators[-1] == "repair"


def test_trivial_premises_do_not_raise_closure(solve):
    padded = fenced("have a : n = n := sorry\nrefine ⟨n + 987, ?_⟩\n" + "skip\nsorry")
    text = "theorem far (n : Nat) : ∃ j k, n * n + 1308 * n + 427716 = k * k + 0 * j := sorry"
    run = solve(in_turn(padded), text, name="evolve", evolve={"rounds": 1}, mend_seconds=2)
    [root] = run.result.goals
    graph = run.search.graph
    assert any(graph.closed(premise) for premise in graph.steps[root][0].premises)
    assert graph.closure(root) == run.of("round")[0]["closure"] == 0


@pytest.mark.parametrize("off", ["decomposition", "repair"])
def test_an_operator_can_be_switched_off(solve, off):
    script = in_turn(DECOMPOSITION, WRONG)
    run = solve(script, name="evolve", evolve={off: False, "rounds": 4}, mend_seconds=0)
    operators = {event["operator"] for event in run.of("round")}
    assert off not in operators and len(run.requests) == 4
    assert (run.of("round")[-1]["cells"] > 1) == (off == "repair")


@pytest.mark.parametrize("recombination", [True, False])
def test_a_schema_is_applied_and_its_premise_becomes_a_goal(solve, workspace, recombination):
    library = Store(workspace / "library.sqlite")
    library.add(
        "∀ n, walk n 0 = n * n → ∃ k, walk n 0 + 1974 * n + 974169 = k * k",
        "intro n h\nexact ⟨n + 987, by grind⟩",
        constants=["walk"],
    )
    limits = {"recombination": recombination, "rounds": 3}
    run = solve(in_turn(WRONG), library=library, name="evolve", evolve=limits, mend_seconds=2)
    applied = [step for step in run.of("step") if step["origin"] == "library"]
    assert any(step["premises"] for step in applied) == recombination


def test_a_closed_subgraph_becomes_a_schema_that_a_later_model_may_cite(solve, workspace):
    library = Store(workspace / "library.sqlite")
    lemma = f"{DEFINITIONS}\n{HELPER_HEADING} := sorry"
    assert solve(in_turn(fenced(INDUCTION)), lemma, library, name="evolve").proved
    [schema] = library.all()
    citing = fenced(FINISH.replace("walk_eq", schema.name))
    run = solve(in_turn(citing), library=library, name="evolve", mend_seconds=5)
    assert run.proved and schema.name in run.requests[0].last
