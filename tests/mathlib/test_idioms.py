"""Mathlib's idioms and linters in a campaign's candidates."""

import contextlib

import pytest
from support.mathlib import BY_PATH
from support.verdicts import LE, candidate, make_campaign

from leanevolve.kernel.evaluator import Evaluator

HEADER = "import Mathlib\nimport Shop\n"
FRAME = f'{HEADER}macro "obviously" : tactic => `(tactic| omega)\n'
POOR_STYLE = "theorem le (n : ℕ) : n ≤ n + 2 := by\n  show n ≤ n + 2\n  omega"
REQUIRE = BY_PATH.replace("../", "../../")


def open_campaign(root, **kernel):
    config = make_campaign(root, REQUIRE, warning_as_error=True, **kernel)
    (root / "seed.lean").write_bytes(candidate(header=FRAME))
    with contextlib.chdir(root):
        return Evaluator(config, workers=1)


@pytest.fixture(scope="module")
def evaluator(home):
    with open_campaign(home / "lenient") as opened:
        yield opened


@pytest.mark.parametrize(
    "idiom",
    [
        'notation3 "two" => 2',
        'scoped[Evolved] notation "three" => 3',
        "@[aesop safe, to_dual, reassoc] theorem one : 1 = 1 := rfl",
        "lemma self (n : ℕ) : n ≤ n := by aesop (add unsafe Nat.le_refl)",
    ],
)
def test_an_ordinary_idiom_passes_the_gate(evaluator, idiom):
    verdict = evaluator.evaluate(candidate(idiom, LE, header=HEADER))
    assert verdict.score == 2, verdict.reason


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("@[unheard_of] theorem one : 1 = 1 := rfl", "attribute `unheard_of`"),
        ('scoped[Evolved] macro "x" : term => `(1)', "macro"),
        ("@[aesop safe] theorem one : 1 = 1 := rfl\nunsafe def loop : False := loop", "unsafe"),
        ("def rule : Lean.Elab.Tactic.TacticM Unit := pure ()", "metaprogram"),
    ],
)
def test_an_idiom_lets_no_metaprogram_in(evaluator, text, cause):
    verdict = evaluator.evaluate(candidate(text, LE, header=HEADER))
    assert verdict.failure == "gate" and cause in verdict.reason


def test_the_frame_is_not_read_while_it_is_the_seeds(evaluator):
    proof = "theorem le (n : ℕ) : n ≤ n + 2 := by obviously"
    assert evaluator.audit(candidate(proof, header=FRAME)).score == 2
    changed = candidate(proof, header=FRAME.replace("omega", "simp"))
    assert evaluator.evaluate(changed).failure == "gate"
    inside = candidate(FRAME.removeprefix(HEADER), proof, header=FRAME)
    assert evaluator.evaluate(inside).failure == "gate"


def test_a_style_warning_counts_only_on_request(evaluator, home):
    poor = candidate(POOR_STYLE, header=HEADER)
    assert evaluator.audit(poor).score == 2
    unused = candidate(LE.replace("(n : Nat)", "(n : Nat) (h : 0 < 1)"), header=HEADER)
    assert "`h`" in evaluator.evaluate(unused).reason
    with open_campaign(home / "strict", style_linters=True) as strict:
        assert "poor style" in strict.evaluate(poor).reason
