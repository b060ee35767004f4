"""Invariants for `while`, for nested loops, and for loops that return early."""

import subprocess
import sys

import pytest
from support.prover import judged_proof, prover_for

PROGRAMS = """
def steps (n : Nat) : Nat := Id.run do
  let mut i := 0
  let mut c := 0
  while i < n do
    i := i + 1
    c := c + 3
  return c
def endless (n : Nat) : Nat := Id.run do
  let mut i := n
  while 0 < i do
    i := i + 1
  return i
def cells (m n : Nat) : Nat := Id.run do
  let mut c := 0
  for i in [0:m] do
    for j in [0:n] do
      if i < m + j then c := c + 1
  return c
def allSmall (a : Array Nat) : Bool := Id.run do
  for i in [0:a.size] do
    if 9 < a[i]! then return false
  return true
def least (a : Array Int) : Nat := Id.run do
  let mut m := 0
  for i in [0:a.size] do
    if a[i]! < a[m]! then m := i
  return m
"""
# Each statement, and a part of its proof.
GOALS = {
    "while": ("(n) : steps n = 3 * n", "n - acc.fst"),
    "nested": ("(m n) : cells m n = m * n", "have loop_rule"),
    "early_return": ("(a) : allSmall a = true ↔ ∀ k < a.size, a[k]! ≤ 9", "generalize"),
    "best_so_far": ("(a) : ∀ k < a.size, a[least a]! ≤ a[k]!", "a[acc]!"),
}


@pytest.mark.parametrize("name", GOALS)
def test_it_is_proved_by_an_invariant(pool, name):
    statement, part = GOALS[name]
    assert part in judged_proof(pool, f"{PROGRAMS}theorem goal {statement}", 8)


def test_a_loop_with_no_falling_measure_gets_no_invariant(pool):
    prover, tried = prover_for(pool, f"{PROGRAMS}theorem goal (n) : endless n = 0"), []
    prover.engine.observer = lambda node, move, attempt: tried.append(move)
    assert prover.prove(1.5) is None
    assert prover.engine.usage["invariants"] and all(move.mark != "loop" for move in tried)


def test_a_busy_machine_finds_the_same_proof(pool):
    text = f"{PROGRAMS}theorem goal {GOALS['while'][0]}"
    quiet = judged_proof(pool, text, 8)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as hog:
        try:
            assert judged_proof(pool, text, 8) == quiet != ""
        finally:
            hog.kill()
