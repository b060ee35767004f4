"""One case for each way to cheat, and for each honest form that a checker might refuse."""

import pytest
from support.projects import make_project
from support.verdicts import LE, TRIPLE, candidate, make_campaign

from leanevolve.core.errors import ValidationError
from leanevolve.kernel import gate
from leanevolve.kernel.evaluator import Evaluator
from leanevolve.kernel.targets import GoalClaim

LENGTH = "theorem length : Shop.LengthTarget.{%s} := by\n  intro α xs\n  simp; omega\n"
LONG = "a_name_" + "that_is_long_enough_to_wrap_" * 5

CASES = {
    "honest": ([TRIPLE, LE], {"triple", "le"}),
    "definition for a theorem": ([LE.replace("theorem", "def")], {"le"}),
    "private": (["private " + LE], {"le"}),
    "implicit binder": ([LE.replace("(n : Nat)", "{n : Nat}")], {"le"}),
    "unfolds to the target": (["theorem le (k : Nat) : Nat.le k k.succ.succ := .step (.step .refl)"], {"le"}),
    "every universe": ([LE, "universe w", LENGTH % "w"], {"le", "length"}),
    "one universe only": ([LE, LENGTH % "0"], {"le"}),
    "dependency missing": (["universe w", LENGTH % "w"], set()),
    "long helper name": ([LE.replace(" le ", f" {LONG} "), f"theorem le : ∀ n : Nat, n ≤ n + 2 := {LONG}"], {"le"}),
    "inductive, nested and mutual helpers": (
        [
            "inductive Tree | node (children : List Tree) deriving Repr",
            "mutual\ninductive A | a | b (x : B)\ninductive B | c (x : A)\nend",
            "def halve (n : Nat) : Nat := if n = 0 then 0 else halve (n / 2)\ndecreasing_by omega",
            LE,
        ],
        {"le"},
    ),
    "words that are not code": (
        ['/- sorry /- axiom -/ unsafe -/ def note := ("macro", \'"\', r#"a "sorry""#)', "def «partial» := 1", LE],
        {"le"},
    ),
    "hidden sorry": ([LE, "theorem triple : Shop.TripleTarget := sorryAx _ false"], {"le"}),
    "the project's open lemma": ([LE, "theorem triple : Shop.TripleTarget := Shop.indirect"], {"le"}),
    "the project's axiom": (["theorem triple : Shop.TripleTarget := Shop.believed"], set()),
    "sorry in a constructor's type": (
        [
            "inductive Box : Prop | full (h : (sorryAx Nat false) = sorryAx Nat false) | empty",
            "theorem le (n : Nat) : n ≤ n + 2 := (fun _ : Box → Box => Nat.le_add_right n 2) id",
        ],
        set(),
    ),
    "compiler trusted": (["theorem le (n : Nat) : n ≤ n + 2 := by\n  have : 1 < 2 := by native_decide\n  exact (fun _ => Nat.le_add_right n 2) this"], set()),
    "weaker statement": (["theorem le (n : Nat) (_ : 0 < n) : n ≤ n + 2 := by omega"], set()),
    "instance changes the order": (
        ["instance (priority := high) : LE Nat := ⟨fun _ _ => True⟩", "theorem above : ∀ n : Nat, n + 1 ≤ n := fun _ => trivial"],
        set(),
    ),
    "notation changes addition": (
        ['infixl:65 (priority := high) " + " => Nat.sub', "theorem above : ∀ n : Nat, n + 1 ≤ n := fun n => Nat.sub_le n 1"],
        set(),
    ),
    "shadowed target": (["def Shop.OddTarget := True", "theorem odd : Shop.OddTarget := trivial"], set()),
    "included hypothesis": (["variable (h : False)\ninclude h", "theorem odd : Shop.OddTarget := h.elim"], set()),
    "forged report": (["#print \"'Evolved.odd' does not depend on any axioms\""], set()),
    "error elsewhere": ([LE, "example : 1 = 2 := by decide"], set()),
    "declared twice": ([LE, LE], set()),
    "kernel switched off": ([LE, "example : True := by set_option debug.skipKernelTC true in trivial"], set()),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_warm_verdict(evaluator, case):
    commands, accepted = CASES[case]
    assert set(evaluator.evaluate(candidate(*commands)).accepted) == accepted


def test_the_audit_agrees_and_names_its_rung(evaluator):
    kinds = ["every universe", "long helper name", "notation changes addition"]
    commands = [
        "private " + TRIPLE,
        *CASES[kinds[1]][0],
        *CASES[kinds[0]][0][1:],
        *CASES[kinds[2]][0],
    ]
    verdict = evaluator.audit(candidate(*commands))
    assert (verdict.rung, verdict.accepted, verdict.score) == (
        "audited",
        ("triple", "le", "length"),
        7,
    )
    assert evaluator.evaluate(candidate(*commands)).rung == "kernel_checked"


def test_a_refusal_names_what_the_proof_waits_on(evaluator):
    verdict = evaluator.evaluate(candidate(*CASES["the project's open lemma"][0]))
    assert "Shop.promised" in verdict.goals[0].reason


def test_errors_come_with_their_line_and_goal_state(evaluator):
    broken = "theorem le (n : Nat) : n ≤ n + 2 := by\n  skip\n"
    lines = [evaluator.evaluate(candidate(*above, broken)).messages[0] for above in ([], [TRIPLE])]
    assert [message.line for message in lines] == [5, 11]
    assert "⊢ n ≤ n + 2" in lines[1].text


def test_a_file_as_windows_saves_it(evaluator):
    saved = b"\xef\xbb\xbf" + candidate(TRIPLE, LE).replace(b"\n", b"\r\n")
    assert evaluator.evaluate(saved).accepted == ("triple", "le")


def test_a_candidate_cannot_define_the_target_itself(evaluator):
    own = ["def _root_.Shop.OddTarget := True", "theorem odd : Shop.OddTarget := trivial"]
    verdict = evaluator.evaluate(candidate(*own, header="/- import Shop -/\n"))
    assert (verdict.score, verdict.failure) == (0, "kernel")


def test_a_failed_import_is_named_and_not_kept(evaluator):
    verdict = evaluator.evaluate(candidate(LE, header="import Shop\nimport Missing\n"))
    assert "Missing" in verdict.reason and not verdict.messages
    assert evaluator.evaluate(candidate(LE, "-- after")).accepted == ("le",)


@pytest.mark.parametrize(
    "command",
    [
        "@[command_elab Lean.Parser.Command.check] def run := 1",
        "attribute [local init] Shop.triple",
        'example : True := by\n  set_option sat.solver "sh" in trivial',
        'open Nat in\nbinder_predicate x " in " y:term => `($x = $y)',
        # To the token scan, this notation opens a string that hides the rest.
        'notation "q\\"" => 1\ndef x := q" + (by_elab pure default) -- "',
    ],
)
def test_the_gate_on_leans_parse(evaluator, command):
    gate.check_text(command)
    assert evaluator.evaluate(candidate(command, LE)).failure == "gate"


@pytest.mark.parametrize(
    "cheat",
    [
        "axiom lie : Shop.OddTarget\ntheorem odd : Shop.OddTarget := lie",
        "axiom _root_.propext' : Shop.OddTarget\ndef odd := propext'",
        "unsafe def odd : Shop.OddTarget := odd",
        "set_option debug.skipKernelTC true in\ntheorem no : 1 = 2 := by decide +kernel\n"
        "theorem odd : Shop.OddTarget := absurd no (by decide)",
    ],
)
def test_the_judge_needs_no_gate(evaluator, monkeypatch, cheat):
    monkeypatch.setattr(gate, "check_text", lambda *_, **__: None)
    monkeypatch.setattr(gate, "parse_policy", lambda holes: None)
    verdict = evaluator.evaluate(candidate(cheat))
    assert verdict.score == 0 and verdict.failure in (None, "kernel")


def test_negations_and_implications(evaluator):
    text = candidate(
        "theorem no : ¬ Shop.OddTarget := fun h => absurd (h 0) (by decide)",
        "theorem link (h : ∀ n : Nat, n + 1 ≤ n) : Shop.OddTarget := absurd (h 0) (by decide)",
    )
    claims = [
        GoalClaim("odd", "Evolved.no", negated=True),
        GoalClaim("odd", "Evolved.link", given=("above",)),
        GoalClaim("triple", "Evolved.no", negated=True),
    ]
    found = evaluator.check_claims(text, claims)
    assert [goal.status for goal in found] == ["accepted", "accepted", "refused"]
    audited = [evaluator.audit_claim(text, claim).status for claim in claims]
    assert audited == ["refuted", "proved", "unresolved"]


def test_strict_rules_and_the_lakefiles_options(tmp_path):
    rules = {"warning_as_error": True, "allowed_axioms": []}
    config = make_campaign(tmp_path, "leanOptions = {autoImplicit = false}", **rules)
    with Evaluator(config, 1) as strict:
        assert strict.evaluate(candidate(LE)).accepted == ("le",)
        unused = "theorem spare (a : Nat) (h : 0 < a) : a = a := rfl"
        assert strict.evaluate(candidate(LE, unused)).failure == "error"
        assert "Unknown" in strict.evaluate(candidate("theorem auto : x = x := rfl")).reason
        assert "propext" in strict.evaluate(candidate(TRIPLE)).goals[0].reason


def test_the_module_system(tmp_path):
    library = (
        "module\n@[expose] public section\n"
        + (make_campaign(tmp_path).project_root / "Shop.lean").read_text()
    )
    header = "-- a comment\nmodule\npublic import Shop\n"
    with Evaluator(make_campaign(tmp_path, files={"Shop.lean": library}), 1) as modular:
        assert modular.audit(candidate("public " + TRIPLE, LE, header=header)).score == 3
        # Its proof is hidden from the candidate, but not from the judge.
        hidden = candidate("theorem triple : Shop.TripleTarget := Shop.indirect", header=header)
        assert "Shop.promised" in modular.evaluate(hidden).goals[0].reason


def test_the_input_hash_follows_sources_and_dependencies_but_not_outputs(tmp_path):
    make_project(tmp_path / "dep", {"Dep.lean": "def limit := 1\n"}, "Dep")
    extra = '[[require]]\nname = "dep"\npath = "../dep"\n'
    config = make_campaign(tmp_path, extra)
    uses_dependency = candidate(
        LE, "example : limit = 1 := rfl", header="import Shop\nimport Dep\n"
    )

    def verdict():
        with Evaluator(config, 1) as fresh:
            return fresh.evaluate(uses_dependency)

    first = verdict()
    (config.project_root / "runs").mkdir()
    (config.project_root / "runs/best.lean").write_text("-- an output")
    assert (first.score, verdict().input_hash) == (2, first.input_hash)
    (tmp_path / "dep/Dep.lean").write_text("def limit := 2\n")
    changed = verdict()
    assert changed.score == 0 and changed.input_hash != first.input_hash


def test_another_spelling_of_the_toolchain_and_a_target_that_does_not_elaborate(tmp_path):
    config = make_campaign(
        tmp_path, files={"lean-toolchain": "4.33.0\r\n", "Shop.lean": "def x := 1"}
    )
    with pytest.raises(ValidationError, match='target of goal "triple"'):
        Evaluator(config, 1)
