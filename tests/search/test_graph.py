import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leanevolve.core.values import Goal, Proposal, Step
from leanevolve.search.graph import CycleError, ProofGraph
from leanevolve.syntax.edits import Edit, apply_edits, as_saved
from leanevolve.syntax.proofs import made_private, without_unused


def graph_of(names):
    graph = ProofGraph()
    for name in names:
        graph.add_goal(Goal(id=name, shape=name.lower(), state=f"⊢ {name}"))
    return graph


def step(goal, premises="", proof="trivial", helpers="", **more):
    proposal = Proposal(proof=proof, helpers=helpers)
    return Step(goal=goal, proposal=proposal, premises=tuple(premises), **more)


@given(st.lists(st.tuples(st.sampled_from("abcdef"), st.text("abcdef", max_size=3)), max_size=14))
def test_closure_is_one_exactly_when_a_goal_follows_from_its_steps(offered):
    graph, accepted = graph_of("abcdef"), []
    for goal, premises in offered:
        with contextlib.suppress(CycleError):
            graph.add_step(step(goal, premises))
            accepted.append((goal, set(premises)))
        graph.closure("a")  # so that a stale value would show
    proved = set()
    for _ in "abcdef":
        proved |= {goal for goal, premises in accepted if premises <= proved}
    assert {goal for goal in "abcdef" if graph.closed(goal)} == proved
    assert all(0 <= graph.closure(goal) <= 1 for goal in "abcdef")
    assert all(bool(graph.open_goals(goal)) != (goal in proved) for goal in "abcdef")


def test_a_premise_equal_to_an_ancestor_is_refused_under_any_names():
    graph = graph_of("abA")
    graph.add_step(step("a", "b"))
    with pytest.raises(CycleError):
        graph.add_step(step("b", "A"))


def test_an_open_lemma_is_a_premise_until_it_is_granted():
    graph = graph_of("a")
    graph.add_step(step("a", waits_on=("lemma",)))
    assert not graph.closed("a") and graph.waits_on("a") == ["lemma"]
    graph.grant(["lemma"])
    assert graph.closed("a")


def test_helpers_keep_their_comments_and_prefixes():
    helper = "/-- About sorry. -/\nopen Nat in\n@[simp]\ntheorem a : 1 = 1 := rfl"
    assert without_unused(Proposal(helpers=helper, proof="simp")).helpers == helper
    assert made_private(helper).endswith("@[local simp]\nprivate theorem a : 1 = 1 := rfl")


lines = st.lists(
    st.tuples(st.text("aé𝔸 \t", max_size=4), st.sampled_from(["\n", "\r\n"])), min_size=1
)


@given(lines, st.booleans(), st.data())
def test_saving_keeps_every_byte_outside_the_edit(rows, marked, data):
    row = data.draw(st.integers(0, len(rows) - 1))
    before = "\ufeff" * marked + "".join(map("".join, rows[:row])) + rows[row][0]
    after = rows[row][1] + "".join(map("".join, rows[row + 1 :]))
    start = len(before.removeprefix("\ufeff").replace("\r\n", "\n"))
    saved = as_saved(f"{before}sorry{after}".encode(), [Edit(start, start + 5, "x\ny")])
    assert saved.decode() == f"{before}x{rows[row][1]}y{after}"
    assert apply_edits("abc", [Edit(2, 3, "C"), Edit(0, 0, "_")]) == "_abC"
