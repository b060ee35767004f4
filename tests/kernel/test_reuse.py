"""Reuse saves work and never changes a verdict."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.verdicts import LE, TRIPLE, candidate

from leanevolve.core import process
from leanevolve.workers import protocol as worker

# Each slot holds the forms that one command may take. Later slots depend on earlier ones.
SLOTS = [
    ["", "set_option autoImplicit false", "set_option maxRecDepth 2000", "open Shop", "variable (z : Nat)"],
    ["def step (n : Nat) := n + 2", "def step (n : Nat) := 2 + n", "abbrev step (n : Nat) := n + 2",
     "def step : Nat → Nat\n  | 0 => 2\n  | n + 1 => n + 3"],
    ["theorem step_eq (n : Nat) : step n = n + 2 := rfl",
     "theorem step_eq (n : Nat) : step n = n + 2 := by\n  unfold step; grind",
     "@[simp] theorem step_eq (n : Nat) : step n = n + 2 := by\n  cases n <;> simp +arith [step]",
     "private theorem step_eq (n : Nat) : step n = n + 2 := by\n  grind [step]",
     "theorem step_eq (n : Nat) : step n = n + 2 := sorryAx _ false"],
    ["", "", "attribute [local simp] step_eq", "attribute [irreducible] step",
     "theorem Inner.fact : 1 = 1 := by decide", "section\nvariable (h : 1 = 2)\ninclude h",
     "instance (priority := high) : LE Nat := ⟨fun _ _ => True⟩"],
    ["", "theorem pick (n : Nat) : (match n with | 0 => 1 | _ + 1 => 2) > 0 := by\n  cases n <;> simp",
     "theorem pick (n : Nat) : n = n := by\n  match n with\n  | 0 => rfl\n  | _ + 1 => rfl",
     "theorem pick : 2 = 2 := inner where\n  inner : 2 = 2 := rfl", "namespace Inner\nend Inner"],
    ["theorem le (n : Nat) : n ≤ n + 2 := by\n  rw [← step_eq]; rw [step_eq]; omega",
     "theorem le (n : Nat) : n ≤ n + 2 := by\n  have : step n = n + 2 := by simp\n  omega",
     "theorem le (n : Nat) : n ≤ n + 2 := by\n  have : n ≤ step n := by dsimp only [step_eq]; omega\n  omega",
     "theorem le (n : Nat) : n ≤ n + 2 := by\n  match n with\n  | 0 => decide\n  | _ + 1 => omega",
     "open Inner in\n" + LE, LE, LE],
    [TRIPLE, TRIPLE.replace("rw [Shop.triple]", "simp only [Shop.triple]"),
     "theorem triple : Shop.TripleTarget := by\n  intro n\n  have := le n\n  fun_induction Shop.triple n <;> grind"],
]  # fmt: skip
TARGETS = {"triple": "Shop.TripleTarget", "le": "∀ n : Nat, Nat.le n (n + 2)"}


def cold(project, text):
    """The goals that plain `lean` accepts, with nothing of ours."""
    checks = "".join(
        f"example : {target} := Evolved.{name}\n#print axioms Evolved.{name}\n"
        for name, target in TARGETS.items()
    )
    environment = project.toolchain.environment()
    environment["LEAN_PATH"] = ":".join(map(str, project.search_path))
    command = [project.toolchain.program("lean"), "--stdin"]
    said = process.run(command, cwd=project.root, env=environment, timeout=300, stdin=text + checks)
    errors = {int(line.split(":")[1]) for line in said.stdout.splitlines() if ": error" in line}
    first = text.count("\n") + 1
    if any(line < first for line in errors):
        return None
    reports = dict(part.split("'", 1) for part in said.stdout.split("'Evolved.")[1:])
    return {
        name
        for index, name in enumerate(TARGETS)
        if first + 2 * index not in errors and "sorryAx" not in reports[name].split("]")[0]
    }


def test_the_warm_verdict_equals_the_cold_one_under_random_edits(evaluator):
    draw = random.Random(7)
    valid, files, warm = [[slot[0] for slot in SLOTS]], [], []
    for _ in range(36):
        commands = list(draw.choice(valid[-5:]))
        for index in draw.sample(range(len(SLOTS)), 2):
            commands[index] = draw.choice(SLOTS[index])
        files.append(candidate(*commands))
        verdict = evaluator.evaluate(files[-1])
        warm.append(None if verdict.failure else set(verdict.accepted))
        valid += [] if verdict.failure else [commands]
    with ThreadPoolExecutor(2) as threads:
        expected = list(threads.map(lambda file: cold(evaluator.project, file.decode()), files))
    for file, got, wanted in zip(files, warm, expected, strict=True):
        assert got == wanted, file.decode()
    assert len({str(verdict and sorted(verdict)) for verdict in warm}) >= 3


@pytest.mark.parametrize(
    "commands",
    [
        # The kernel has to unfold the proof of an earlier theorem.
        [
            "theorem same : Nat = Nat := by\n  exact rfl",
            "theorem acc : Acc (fun _ _ : Nat => False) 0 := by\n  exact ⟨0, fun _ h => h.elim⟩",
            "noncomputable def out : Nat := acc.rec (motive := fun _ _ => Nat) fun _ _ _ => 5",
            "theorem five : out = 5 := by decide +kernel",
        ],
        # A later command names what an earlier proof left behind.
        ["theorem one : ∀ n : Nat, n = n\n  | 0 => rfl\n  | _ + 1 => rfl", "def left := @one.match_1_1"],
        ["theorem two : 2 = 2 := inner where\n  inner : 2 = 2 := rfl", "example := two.inner"],
        ["theorem only (n : Nat) : Shop.triple n ≥ 0 ∧ True := by simp", "example (n) : Shop.triple n ≥ 0 ∧ True := by exact?"],
        ["theorem tried : 1 < 2 := by\n  first | (have : 1 = 2 := by decide +kernel) | skip\n  decide"],
    ],
)  # fmt: skip
def test_shortcuts_refuse_nothing_that_lean_accepts(evaluator, commands):
    file = candidate(*commands, LE, TRIPLE)
    verdict = evaluator.evaluate(file)
    assert (None if verdict.failure else set(verdict.accepted)) == cold(
        evaluator.project, file.decode()
    )


def test_a_child_costs_what_changed_in_it(evaluator, monkeypatch):
    elaborated = []
    ask = worker.Elaborator.ask

    def counting(self, request, seconds):
        reply = ask(self, request, seconds)
        elaborated.extend([reply["elaborated"]] if "elaborated" in reply else [])
        return reply

    monkeypatch.setattr(worker.Elaborator, "ask", counting)
    chain = ["@[simp] theorem c0 : 0 + 0 = 0 := by decide\n"]
    chain += [f"theorem c{i} : 0 + 0 = 0 := by\n  exact c{i - 1}\n" for i in range(1, 30)]

    def cost(commands):
        before = evaluator.pool.lanes[0].judge.checked
        verdict = evaluator.evaluate(candidate(*commands, LE))
        return verdict.score, elaborated[-1], evaluator.pool.lanes[0].judge.checked - before

    cost([])
    assert cost(chain)[0] == 2
    assert cost([chain[0].replace("by decide", "by exact Nat.add_zero 0"), *chain[1:]]) == (2, 1, 1)
    assert cost([*chain[:9], "theorem new : 5 = 5 := by exact Eq.refl 5\n", *chain[9:]]) == (
        2,
        1,
        1,
    )
    assert cost([*chain[:4], chain[4].replace("c3", "c99"), *chain[5:]]) == (0, 1, 0)
    requests = len(elaborated)
    assert cost(chain)[0] == 2 and len(elaborated) == requests


def test_evicted_blocks_are_sent_and_checked_again(evaluator, monkeypatch):
    monkeypatch.setattr(worker, "MAX_CACHED_BLOCKS", 1)
    for number in range(12):
        fresh = [
            f"theorem e{i} : {number} ≤ {number + i} := by omega" for i in range(number % 3 * 9)
        ]
        assert evaluator.evaluate(candidate(*fresh, TRIPLE, f"-- {number}")).score == 1
