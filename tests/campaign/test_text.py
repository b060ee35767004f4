"""Replies, blocks, goal order and schedules: all that needs no Lean."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.campaigns import fenced

from leanevolve.campaign.frame import Frame
from leanevolve.campaign.goals import open_goals
from leanevolve.campaign.replies import UnusableError, child_block
from leanevolve.campaign.schedule import Spotlight, parse_schedule
from leanevolve.core.errors import UsageError
from leanevolve.core.paths import bundled
from leanevolve.project.config import load_config
from leanevolve.syntax.commands import split_commands

HEAD = "import Demo\n\nnamespace Evolved  \n\n-- EVOLVE-BLOCK-START\n"
TAIL = "-- EVOLVE-BLOCK-END\n\nend Evolved"
OLD = "theorem a : 1 = 1 := by\n  rfl\n"
NEW = "theorem b : 2 = 2 := by\n  rfl\n"
FRAME = Frame(HEAD, TAIL)
CONFIG = load_config(bundled("examples") / "compiler" / "evolve.json").config


def codes(block):
    return [command.code + "\n" for command in FRAME.commands(block)]


@pytest.mark.parametrize(
    "reply",
    [
        fenced(NEW),
        NEW,
        f"Sure, like this:\n{NEW}",
        fenced(OLD + "\n" + NEW),
        fenced(OLD) + "and then\n" + fenced(NEW),
        fenced(HEAD + OLD + NEW + TAIL),
        fenced("import Other\n-- EVOLVE-BLOCK-START\n" + OLD + NEW + "-- EVOLVE-BLOCK-END\n#exit"),
        fenced(f"import Demo\nnamespace Evolved\n{OLD}{NEW}end Evolved"),
        fenced("by\n  rfl"),
        f"<DIFF>\n<<<<<<< SEARCH\n  rfl\n=======\n  rfl\n\n{NEW}>>>>>>> REPLACE\n</DIFF>",
        f"<<<<<<< SEARCH\n=======\n{NEW}>>>>>>> REPLACE",
        f"<<<<<<< SEARCH\ntheorem a :  1 = 1 := by rfl\n=======\n{OLD}{NEW}>>>>>>> REPLACE",
        f"<<<<<<< SEARCH\n{TAIL}\n=======\n{NEW}{TAIL}\n#exit\n>>>>>>> REPLACE",
        "```diff\n--- a/x\n+++ b/x\n@@ -9,1 +9,3 @@\n   rfl\n+theorem b : 2 = 2 := by\n+  rfl\n```",
    ],
)
def test_every_form_of_reply_gives_the_same_child(reply):
    assert codes(child_block(FRAME, OLD, reply, "theorem b : 2 = 2")) == [OLD, NEW]


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I cannot help with that.",
        fenced(OLD),
        "<<<<<<< SEARCH\nnot there\n=======\nx\n>>>>>>> REPLACE",
        "<<<<<<< SEARCH\nimport Demo\n=======\nimport Other\n>>>>>>> REPLACE",
        "<<<<<<< SEARCH\n-- EVOLVE-BLOCK-END\n=======\n>>>>>>> REPLACE",
    ],
)
def test_a_reply_that_changes_nothing_between_the_markers_is_unusable(reply):
    with pytest.raises(UnusableError):
        child_block(FRAME, OLD, reply)


def test_a_new_version_takes_the_old_place_with_its_helpers_before_it():
    helper = "set_option maxRecDepth 99 in\n@[simp]\nprivate theorem h : 3 = 3 := rfl\n"
    changed = "theorem _root_.Evolved.a : 7 = 7 := by\n  open Nat in rfl\n"
    child = child_block(FRAME, OLD + NEW, fenced(f"/-- Doc.\n\ntheorem x -/\n{helper}{changed}"))
    assert [c.full_name for c in FRAME.commands(child)] == ["Evolved.h", "Evolved.a", "Evolved.b"]
    assert "/-- Doc.\n\ntheorem x -/" in child
    assert codes(child)[1:] == [changed, NEW]


def test_indented_mutual_and_literal_commands_are_cut_whole():
    mutual = "mutual\n  def p : Nat := 1\n  def q : Nat := 2\nend\n"
    block = f"  @[simp]\n  def n : Nat :=\n    5\n  private theorem t : n = 5 := rfl\n{mutual}{OLD}"
    found = FRAME.commands(block)
    assert [c.full_name for c in found] == ["Evolved.n", "Evolved.t", "Evolved.p", "Evolved.a"]
    assert found[0].code.endswith("5")


PIECES = [HEAD, TAIL, OLD, NEW, "\n", "```", "```lean\n", "/-", "-/", '"', "mutual\n", "end\n", "é"]
PIECES += ["<<<<<<< SEARCH\n", "=======\n", ">>>>>>> REPLACE\n", "@@\n", "+", "-", "open X in\n"]
soup = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@given(soup)
def test_no_reply_changes_a_byte_outside_the_markers(reply):
    head, tail = ("\ufeff" + HEAD).replace("\n", "\r\n"), TAIL.replace("\n", "\r\n")
    frame = Frame.of((head + OLD + tail).encode())
    try:
        file = frame.file(child_block(frame, OLD, reply))
    except UnusableError:
        return
    assert Frame.of(file) == Frame(head, tail)
    assert file.count(b"\n") == file.count(b"\r\n")


@given(soup)
def test_commands_lose_no_text(text):
    assert "".join("".join(c.text for c in split_commands(OLD + text)).split()) == "".join(
        (OLD + text).split()
    )


def test_goals_that_unblock_the_most_weight_come_first():
    def order(**given):
        return [goal.name for goal in open_goals(CONFIG, ["mkAdd_eval"], **given)]

    assert order()[:4] == ["run_append", "compilers_agree", "compile_correct", "mkMul_eval"]
    assert order(aim="fold_correct")[:2] == ["mkMul_eval", "fold_correct"]
    assert not {"compilers_agree", "build_short"} & set(order(refuted=["compilers_agree"]))


def test_a_schedule_keeps_its_order_and_suggests_names():
    texts = [" run_append  for 2 turns", "build_short for 1 turn", "run_append FOR 1 turns"]
    assert parse_schedule(texts, CONFIG) == [
        Spotlight(goal="run_append", turns=3),
        Spotlight(goal="build_short", turns=1),
    ]
    with pytest.raises(UsageError, match='did you mean "run_append"'):
        parse_schedule(["run_apend for 2 turns"], CONFIG)


WORDS = ["run_append", " for ", " turns", " ", "0", "3", "-1", "٣", "9" * 5000, "\n", "1.5"]


@given(st.text() | st.lists(st.sampled_from(WORDS), max_size=6).map("".join))
def test_any_text_is_a_schedule_or_a_usage_error(text):
    try:
        [spotlight] = parse_schedule([text], CONFIG)
    except UsageError as error:
        assert error.recovery
    else:
        assert spotlight.goal == "run_append"
        assert spotlight.turns >= 1
