"""A stand-in for Mathlib: a few lines with its notation, commands, sealed types and a linter."""

import subprocess

from support.projects import make_project

NOTATION = """import Lean
open Lean Elab Command
notation "ℕ" => Nat
notation "ℤ" => Int
macro (name := «lemma») "lemma " name:declId type:declSig value:declVal : command =>
  `(theorem $name $type $value)

structure Real where private ofParts ::
  whole : Int
  part : Nat
notation "ℝ" => Real
instance : Add ℝ := ⟨fun a b => ⟨a.whole + b.whole, a.part + b.part⟩⟩

namespace Mathlib
macro (name := Notation3.notation3) "notation3 " symbol:str " => " value:term : command =>
  `(notation $symbol:str => $value)
macro (name := Tactic.scopedNS) "scoped" "[" ident "] " inner:command : command => pure inner
end Mathlib

namespace Aesop
syntax risky := "unsafe"
macro "aesop" " (" &"add" risky fact:ident ")" : tactic => `(tactic| apply $fact)
end Aesop

syntax (name := aesop) "aesop " &"safe" : attr
syntax (name := to_dual) "to_dual" : attr
syntax (name := reassoc) "reassoc" : attr
syntax (name := unheard_of) "unheard_of" : attr
initialize [`aesop, `to_dual, `reassoc, `unheard_of].forM fun name =>
  registerBuiltinAttribute { name, descr := "", add := fun _ _ _ => pure () }
syntax (name := to_additive) "to_additive" : attr
initialize registerBuiltinAttribute { name := `to_additive, descr := "", add := fun name _ _ => do
  let .thmInfo info ← getConstInfo name | return
  addDecl (.thmDecl { info with name := name.appendAfter "_add", all := [name.appendAfter "_add"] }) }

register_option linter.style.show : Bool := { defValue := true }
initialize addLinter { run := fun stx => do
  if linter.style.show.get (← getOptions) && (stx.find? (·.isToken "show")).isSome then
    logWarning "`show` is poor style" }
"""
OPTIONS = "[leanOptions]\npp.unicode.fun = true\n"
BY_PATH = '[[require]]\nname = "mathlib"\npath = "../mathlib"\n'


def make_mathlib(root, files=None):
    own = {
        "Mathlib.lean": "import Mathlib.Notation\n",
        "Mathlib/Notation.lean": NOTATION,
        "Cache/Main.lean": "",
    }
    return make_project(root, own | (files or {}), "Mathlib")


def commit_all(folder):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    (folder / ".gitignore").write_text(".lake\n")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)
