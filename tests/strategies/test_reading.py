"""However a model lays out a right proof, it is taken; its statement never is."""

import json
import re
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.strategies import (
    CLAIM,
    DEFINITIONS,
    FILE,
    FINISH,
    HEADING,
    HELPER,
    HELPER_HEADING,
    INDUCTION,
    RIGHT,
    fenced,
)

from leanevolve.llm.readings import code_blocks, readings
from leanevolve.llm.reply_block import GoalContext
from leanevolve.search.goal_search import GoalSearch, Tools
from leanevolve.search.rounds import HoleMemory
from leanevolve.strategies.common.model_session import ModelSession
from leanevolve.syntax.proofs import made_private
from leanevolve.syntax.restating import OpenCommand


def indented(text, columns=2):
    return textwrap.indent(text, " " * columns)


TACTICS = (
    f"have walk_eq (n acc : Nat) : walk n acc = acc + n * n := by\n{indented(INDUCTION)}\n{FINISH}"
)
TERM = "⟨n + 987, by rw [walk_eq]; grind⟩"
RECURSIVE = """\
lemma walk_eq : ∀ n acc, walk n acc = acc + n * n
  | 0, _ => rfl
  | n + 1, acc => by rw [walk, walk_eq n]; grind"""

RIGHT_REPLIES = {
    "tactics": fenced(TACTICS),
    "untagged": fenced(TACTICS, ""),
    "no fence": TACTICS,
    "by": fenced(f"by\n{indented(TACTICS)}"),
    "by on the first line": fenced(f"by {indented(TACTICS, 3).lstrip()}"),
    "after :=": fenced(f":= by\n{indented(TACTICS)}", "lean4"),
    "a comment first": fenced(f"-- the theorem needs a lemma\nby\n{indented(TACTICS)}"),
    "an intro too many": fenced(f"intro n\n{TACTICS}"),
    "helper and by": fenced(f"{HELPER}\n\nby\n  {FINISH}"),
    "helper and tactics": fenced(f"{HELPER}\n\n{FINISH}"),
    "helper and term": fenced(f"{HELPER}\n\n{TERM}"),
    "helper and function": fenced(f"{HELPER}\n\nfun n => {TERM}"),
    "restated": RIGHT,
    "restated with a term": fenced(f"{HELPER}\n{HEADING} :=\n  {TERM}"),
    "restated flush": fenced(f"{HEADING} := by\n{TACTICS}"),
    "restated with intro": fenced(
        f"{HELPER}\ntheorem square : ∀ n, {CLAIM} := by\n  intro n\n  {FINISH}"
    ),
    "other names": fenced(f"{HELPER}\n{HEADING} := {TERM}".replace("square", "mine")),
    "other variables": fenced(
        f"{HELPER}\ntheorem t (m : Nat) : {CLAIM} := {TERM}".replace(" n 0", " m 0")
        .replace("4 * n", "4 * m")
        .replace("⟨n", "⟨m")
    ),
    "example": fenced(f"{HELPER}\nexample (n : Nat) : {CLAIM} := by\n  {FINISH}"),
    "equations": fenced(f"{RECURSIVE}\n\ntheorem square : ∀ n, {CLAIM}\n  | n => {TERM}"),
    "whole file": fenced(
        f"import Mathlib\nset_option maxHeartbeats 0\nopen Nat Real\n\nnamespace A\n{DEFINITIONS}\n"
        f"/-- Doc. -/\n{HELPER}\n\n{HEADING} := by\n  {FINISH}\n\nend A\n#print axioms square"
    ),
    "an open that it needs": fenced(
        f"open Nat\n{HELPER}\n{HEADING} := by\n  have := succ_ne_zero n\n  {FINISH}"
    ),
    "a broken helper that it does not use": fenced(
        f"theorem junk : 1 = 2 := rfl\n{HELPER}\n{HEADING} := by\n  {FINISH}"
    ),
    "several blocks": f"First:\n{fenced(HELPER)}\nThen:\n{fenced(FINISH)}\nIt uses\n{fenced('rw')}",
    "corrected": f"{fenced('by simp')}\nNo, rather:\r\n{RIGHT}".replace("\n", "\r\n"),
    "only a closing fence": f"{indented(TACTICS)}\n```\nThat is all.",
    "a closing fence after a stripped line": f"{indented(TACTICS).lstrip()}```",
    "helpers in a namespace": fenced(
        f"namespace Aux\n{HELPER}\nend Aux\n\nby\n  {FINISH.replace('walk_eq', 'Aux.walk_eq')}"
    ),
    "a variable": fenced(
        f"variable (n acc : Nat)\n{HELPER.replace(' (n acc : Nat)', '')}\n\nby\n  {FINISH}"
    ),
    "a name of Lean's own": RIGHT.replace("walk_eq", "Nat.add_comm"),
    "the problem copied first": fenced(f"{FILE}\n{HELPER}\n\nby\n  {FINISH}"),
    "restated, and then used": fenced(f"{HELPER}\n{HEADING} := {TERM}\n\nby\n  exact square n"),
    "only an opening fence": f"Try this\n```\n{TACTICS}",
    "the rest of the file": f"{indented(TACTICS)}\n\nend A\n```",
    "a lemma that comes after": fenced(f"{HEADING} := by\n  {FINISH}\n\n{HELPER}"),
    "a helper named like the theorem": RIGHT.replace("walk_eq", "Nat.square"),
    "a simp lemma in an earlier block": fenced(f"@[simp] {HELPER}")
    + "\n"
    + fenced("by\n  exact ⟨n + 987, by simp; grind⟩"),
    "many blocks": "\n".join(
        [fenced(HELPER), *[fenced("theorem a : True := trivial")] * 9, fenced(FINISH)]
    ),
    "a bracket after a helper": fenced(f"{HELPER}\n\n(by {FINISH})"),
    "a derived instance": fenced(
        f"inductive C | c\nderiving instance DecidableEq for C\n{HELPER}\nby\n  have : C.c = .c := by decide\n  {FINISH}"
    ),
    "json": json.dumps({"proof": TACTICS}),
}


def session_for(workbench, hole=0):
    declaration = workbench.declarations[-1]
    search = GoalSearch(workbench, declaration.name, Tools())
    for goal in declaration.goals:
        search.add_goal(goal)
    return ModelSession(search, None, declaration.goals[hole], HoleMemory())


@pytest.mark.parametrize("layout", RIGHT_REPLIES)
def test_a_right_proof_is_taken(workbench_for, layout):
    session = session_for(workbench_for(FILE))
    attempt = session.read([session.root], RIGHT_REPLIES[layout]).attempt
    session.search.submit(session.root, attempt.proposal, "prover")
    assert session.done, attempt


@pytest.mark.parametrize("reply", [RIGHT, fenced(TACTICS)])
def test_a_proof_may_take_the_goals_bound_variables_as_introduced(workbench_for, reply):
    session = session_for(workbench_for(f"{DEFINITIONS}\ntheorem square : ∀ n, {CLAIM} := sorry\n"))
    assert session.take_if_complete(session.root, reply, "prover")


def test_a_restated_theorem_serves_a_hole_in_the_users_sketch(workbench_for):
    sketch = (
        f"{DEFINITIONS}\n{HEADING} := by\n  cases n with\n  | zero => sorry\n  | succ m => sorry"
    )
    session = session_for(workbench_for(sketch), hole=1)
    assert session.take_if_complete(session.root, RIGHT, "prover")


@pytest.mark.parametrize("proof", [f"by\n{indented(INDUCTION)}", "sorry"])
def test_a_repeated_lemma_of_the_user_is_used_only_if_it_is_proved(workbench_for, proof):
    text = f"{DEFINITIONS}\n{HELPER_HEADING} := {proof}\n\n{HEADING} := sorry\n"
    session = session_for(workbench_for(text))
    assert session.take_if_complete(session.root, RIGHT, "prover")
    assert bool(session.search.graph.best_step(session.root.id).proposal.helpers) == (
        proof == "sorry"
    )


def test_the_errors_of_a_wrong_proof_are_those_of_its_plain_meaning(workbench_for):
    session = session_for(workbench_for(FILE))
    wrong = RIGHT.replace("987,", "986,") + f"\nIt uses\n{fenced('rw')}"
    attempt = session.read([session.root], wrong).attempt
    assert attempt.proposal.proof == FINISH.replace("987", "986")


def test_a_prompt_shows_the_imported_definitions_that_the_goal_reaches(workbench_for):
    text = "import Proj\nopen Forest\ntheorem open_one : False := sorry\n"
    session = session_for(workbench_for(f"{text}theorem pos (t : Tree) : 0 < t.size := sorry\n"))
    shown = session.prompt("sample")["content"]
    assert "l.size + r.size" in shown and "inductive Tree" in shown and "⊢ 0 < t.size" in shown
    assert "unrelated" not in shown and "open_one" not in shown


WORDS = """theorem example lemma by := : a square open in end def | ( ) -- /- " ``` ```lean { @[ 1
mutual where instance namespace True sorry local notation =>"""
SKETCH = "theorem square : True := by\n  have a : True := sorry\n  sorry"


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*WORDS.split(), "\n", "\n", "\n  "]), max_size=25), st.booleans())
def test_no_reply_changes_the_users_signature(words, restates):
    reply = "theorem square : True " * restates + " ".join(words).replace("\n ", "\n")
    reply = f"mutual\nexample : True := trivial\n{reply}\nend" if len(words) % 5 == 1 else reply
    for text in (SKETCH, "theorem square : True := sorry"):
        holes = [found.span() for found in re.finditer("sorry", text)]
        command = OpenCommand(text, 0, {"square": (text.index(":="), len(text))}, holes, 0)
        context = GoalContext("n : Nat\n⊢ True", "square", command=command)
        for reading in readings(code_blocks(reply) or [reply], context):
            made_private(reading.proposal.helpers)
            assert (
                not reading.proposal.in_place or "theorem square : True" in reading.proposal.proof
            )
