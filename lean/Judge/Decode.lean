import Lean
/-!
Reads one declaration from untrusted text. Every term is built by Lean's own constructors from
entries read before it, so the kernel never sees foreign memory, a cycle, a free variable or a
metavariable, and nothing here can be unsafe or partial.

The text is a list of numbers in base 32, low digit first; the last digit of each starts at `P`
and the others at `0`. A record is a tag and its fields. The last record is the declaration.
-/
open Lean
namespace Worker.Decode

structure Tables where
  position : Nat := 0
  names : Array Name := #[.anonymous]
  levels : Array Level := #[.zero]
  terms : Array Expr := #[]

abbrev M := ReaderT ByteArray (EStateM String Tables)

partial def number (scale := 1) (sum := 0) : M Nat := do
  let position ← modifyGet fun s => (s.position, { s with position := s.position + 1 })
  let some byte := (← read)[position]? | throw "the text ends early"
  if byte ≥ 80 then return sum + scale * (byte.toNat - 80)
  number (scale * 32) (sum + scale * (byte.toNat - 48))

def list (item : M α) : M (List α) := do
  let mut items := #[]
  for _ in [0:← number] do items := items.push (← item)
  return items.toList

def string : M String := return (← list number).foldl (·.push <| Char.ofNat ·) ""

@[inline] def entry (table : Tables → Array α) : M α := do
  let index ← number
  let some found := (table (← get))[index]? | throw "an index is out of range"
  return found

def name := entry (·.names)
def level := entry (·.levels)
def term := entry (·.terms)

def addName (n : Name) : M Unit := modify fun s => { s with names := s.names.push n }
def addLevel (l : Level) : M Unit := modify fun s => { s with levels := s.levels.push l }
def addTerm (e : Expr) : M Unit := modify fun s => { s with terms := s.terms.push e }

def signature : M ConstantVal := return { name := ← name, levelParams := ← list name, type := ← term }

def hints : M ReducibilityHints := do
  match ← number with
  | 0 => return .opaque
  | 1 => return .abbrev
  | height + 2 => return .regular height.toUInt32

def inductiveType : M InductiveType :=
  return { name := ← name, type := ← term, ctors := ← list (return ⟨← name, ← term⟩) }

partial def records : M Declaration := do
  match ← number with
  | 0 => addName (.str (← name) (← string))
  | 1 => addName (.num (← name) (← number))
  | 2 => addLevel (.succ (← level))
  | 3 => addLevel (.max (← level) (← level))
  | 4 => addLevel (.imax (← level) (← level))
  | 5 => addLevel (.param (← name))
  | 6 => addTerm (.bvar (← number))
  | 7 => addTerm (.sort (← level))
  | 8 => addTerm (.const (← name) (← list level))
  | 9 => addTerm (.app (← term) (← term))
  | 10 => addTerm (.lam `x (← term) (← term) .default)
  | 11 => addTerm (.forallE `x (← term) (← term) .default)
  | 12 => addTerm (.letE `x (← term) (← term) (← term) false)
  | 13 => addTerm (.lit (.natVal (← number)))
  | 14 => addTerm (.lit (.strVal (← string)))
  | 15 => addTerm (.proj (← name) (← number) (← term))
  | 16 => return .axiomDecl { toConstantVal := ← signature, isUnsafe := false }
  | 17 => return .thmDecl { toConstantVal := ← signature, value := ← term }
  | 18 => return .opaqueDecl { toConstantVal := ← signature, value := ← term, isUnsafe := false }
  | 19 => return .defnDecl { toConstantVal := ← signature, value := ← term, hints := ← hints, safety := .safe }
  | 20 => return .inductDecl (← list name) (← number) (← list inductiveType) false
  | _ => throw "an unknown tag"
  records

def declaration (text : String) : IO Declaration :=
  match records text.toUTF8 {} with
  | .ok declaration _ => pure declaration
  | .error fault _ => throw <| .userError s!"a malformed declaration: {fault}"

end Worker.Decode
