import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leanevolve.core.errors import UsageError, ValidationError
from leanevolve.llm.prompts import render
from leanevolve.llm.replies import fenced_blocks, json_object, lean_blocks, lean_code

PROOF = "theorem t : True := by\n  trivial"
DOCUMENTED = f"/-- Use it so:\n```lean\nexact t\n```\n-/\n{PROOF}"
PIECES = ["```", "````", "~~~", "`", "lean", "md", "\n", "\r\n", " ", "/-", "-/", "--", '"', "{"]
PIECES += ["}", "[", ":", "<think>", "</think>", "x", "∀"]


@pytest.mark.parametrize(
    "reply",
    [
        PROOF,
        f"```lean\n{PROOF}\n```",
        f"Sure.\n\n```Lean4 title=x\n{PROOF}\n```\nDone.",
        f"``` lean 4\n{PROOF}\n```",
        f"```\n{PROOF}\n```",
        f"```haskell\n{PROOF}\n```",
        f"~~~lean\n{PROOF}\n~~~",
        f"\ufeff```lean\n{PROOF}\n```\n".replace("\n", "\r\n"),
        f"```lean\n{PROOF}",
        f"```lean\n{PROOF}```",
        f"Here it is: ```lean\n{PROOF}\n```",
        f"````markdown\nText\n```lean\n{PROOF}\n```\n````\nBye.",
        f"```\n```lean\n{PROOF}\n```\n```\nBye.",
        f"```lean\nsorry\n```lean\n{PROOF}\n```",
        f"```lean\nsorry\n```\nNo, wait.\n```lean\n{PROOF}\n```\n```text\nno goals\n```",
        "1. So:\n   ```lean\n   theorem t : True := by\n     trivial\n   ```",
        f"<think>\n```lean\nsorry\n```\n</think>\n{PROOF}",
        f"hm\n```lean\nsorry\n```\n</think>{PROOF}",
        "<think>hm</think>\n  theorem t : True := by\n    trivial",
    ],
)
def test_the_proof_is_found_however_it_is_wrapped(reply):
    assert lean_code(reply) == PROOF


@pytest.mark.parametrize(
    "code",
    [DOCUMENTED, f"-- </think> ```\n{PROOF}", f'def s := "/-"\n{PROOF}', f"/- open\n{PROOF}"],
)
def test_comments_and_strings_stay_code(code):
    assert lean_blocks(f"```lean\n{code}\n```\nBye.") == [code]


@pytest.mark.parametrize(
    "line",
    ['def s := r"\\" ++ "/-"', "def «/-» := 1", "def c := '\"' -- /-", "/- /- -/ -/ #eval 1"],
)
def test_only_a_real_comment_hides_a_fence(line):
    assert lean_blocks(f"```lean\n{line}\n```\nBye -/") == [line]
    commented = f"{line.partition('--')[0]} /- a -/ /- /-\n-/\n```\n-/"
    assert lean_blocks(f"```lean\n{commented}\n```\nBye.") == [commented]


@pytest.mark.parametrize("reply", ["`omega`", "```omega```", "Try ```lean omega```"])
def test_a_proof_on_one_line(reply):
    assert lean_code(reply) == "omega"


@pytest.mark.parametrize("reply", ["", "```lean\n```", f"<think>```lean\n{PROOF}\n```"])
def test_nothing_is_made_of_nothing(reply):
    assert lean_code(reply) == ""


@pytest.mark.parametrize(
    "reply",
    [
        '{"a": "b"}',
        'So {"a": "b"} is it, not {x}.',
        "```json\n{'a': 'b',}\n```",
        '<think>{"a": 1}</think>{"a": "b',
        'For {n : Nat}:\n```json\n{"a": "b"}\n```',
        'For {n : Nat} take {"a": "b"}',
    ],
)
def test_json_is_read_tolerantly(reply):
    assert json_object(reply) == {"a": "b"}


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join) | st.text())
def test_any_text_is_read_without_inventing_code(reply):
    for block in fenced_blocks(reply):
        assert all(line.strip() in reply for line in block.code.split("\n"))
    assert "\r" not in lean_code(reply)
    assert isinstance(json_object(reply), dict | None)


@given(
    st.lists(st.from_regex(r"[a-z∀][a-z :=∀\n]{0,20}[a-z]", fullmatch=True), max_size=4),
    st.sampled_from(["lean", "lean4", ""]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_fenced_code_comes_back_whole(codes, tag, end):
    reply = "".join(f"Then:\n```{tag}\n{code}\n```\n" for code in codes).replace("\n", end)
    assert [block.split() for block in lean_blocks(reply)] == [code.split() for code in codes]


@given(st.dictionaries(st.text(), st.lists(st.sampled_from(PIECES)).map("".join)))
def test_well_formed_json_is_never_altered(value):
    assert json_object(json.dumps(value)) == value


@pytest.mark.parametrize("piece", ["`", "```\n", " ", "\n", "<think></think>", "/-", '{"a":', "` "])
def test_a_huge_degenerate_reply_is_read_to_its_end(piece):
    reply = f"So {piece * 100_000}.\n```\n```lean\n{PROOF}\n```"
    assert lean_code(reply) == PROOF
    assert json_object(reply) is None


def test_values_in_a_prompt_stay_text():
    assert "{{ 7 * 7 }} <b>" in render(
        "json_repair", faults=[], schema="{{ 7 * 7 }} <b>", cut_off=0
    )


def test_a_users_template_replaces_ours(configure, workspace):
    configure('[prompts]\nfolder = "mes modèles"')
    with pytest.raises(UsageError):
        render("lean_guide")
    folder = workspace / "mes modèles"
    folder.mkdir()
    (folder / "json_repair.md").write_bytes(
        '\ufeff{{ schema }}\r\n{% include "lean_guide.md" %}'.encode()
    )
    assert render("json_repair", schema="S") == f"S\n{render('lean_guide')}"


@pytest.mark.parametrize("text", ["{% if %}", "{{ misspelt }}", "{{ goal.__class__.__mro__ }}"])
def test_a_broken_template_is_named(configure, workspace, text):
    configure('[prompts]\nfolder = "."')
    (workspace / "lean_guide.md").write_text(text)
    with pytest.raises(ValidationError, match=r"lean_guide\.md"):
        render("lean_guide", goal="True")
