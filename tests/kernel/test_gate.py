import pytest
from hypothesis import given
from hypothesis import strategies as st

from leanevolve.kernel.gate import GateError, admit_candidate, check_text
from leanevolve.syntax.lexer import code_tokens

MARKED = "-- EVOLVE-BLOCK-START\n-- EVOLVE-BLOCK-END\n"
PIECES = [
    "sorry",
    "/-",
    "-/",
    "--",
    '"',
    "'",
    "\\",
    "«",
    "»",
    'r#"',
    '"#',
    's!"',
    "{",
    "}",
    "\n",
    " ",
    "x",
]
inert = st.text("abc sorry axiom\n", max_size=20)


@pytest.mark.parametrize(
    "text",
    ["by sorry", "(admit)", "λsorry", "1sorry", "#eval 1", "a..sorry", 's!"{sorry}"', "/-- -/ axiom", "'\"' sorry"],
)  # fmt: skip
def test_refused(text):
    with pytest.raises(GateError):
        check_text(text)


@pytest.mark.parametrize(
    "text",
    ["sorry'", "sorryAx", "Sorry", "h.partial", ".constant", "sorry₁", "«a sorry»", "/-/- -/ x", 's!"{f "sorry"} admit"'],
)  # fmt: skip
def test_allowed(text):
    check_text(text)
    assert "sorry" not in [token.text for token in code_tokens(text)]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join) | st.text())
def test_tokens_are_ordered_slices_of_any_text(text):
    end = 0
    for token in code_tokens(text):
        assert end <= token.start < token.end <= len(text)
        assert token.text in ('"', text[token.start : token.end])
        end = token.end


@given(st.lists(st.tuples(st.sampled_from(["/- {} -/", '"{}"', 'r##"{}"##', "«{}»"]), inert)))
def test_a_word_counts_only_outside_comments_and_literals(parts):
    text = " ".join(form.format(content) for form, content in parts)
    check_text(text)
    with pytest.raises(GateError):
        check_text(f"{text} sorry")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "exactly one"),
        ((MARKED * 2).encode(), "exactly one"),
        ("\n".join(reversed(MARKED.split("\n"))).encode(), "comes before"),
        (MARKED.encode("utf-16"), "not UTF-8"),
        ((MARKED + "(" * 501).encode(), "nesting"),
        (MARKED.encode().ljust(1001), "limit is 1,000"),
    ],
)
def test_a_malformed_candidate_is_told_why(content, cause):
    with pytest.raises(GateError, match=cause):
        admit_candidate(content, 1000)
