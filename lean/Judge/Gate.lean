import Compat
/-! The second gate: it reads Lean's own parse of proposed text. `kernel/gate.py` holds the lists. -/
open Lean
namespace Worker

structure Policy where
  /-- Kinds of command that are allowed. -/
  commands : Array String
  /-- Those among them that define notation. -/
  notations : Array String
  /-- Keywords that are refused wherever they stand. -/
  keywords : Array String
  attributes : Array String
  /-- Options that may be set: whole names, or prefixes that end in a dot. -/
  options : Array String
  deriving FromJson, Hashable

partial def firstWord : Syntax → Option String
  | .atom _ text => text
  | .ident _ _ name _ => toString name.eraseMacroScopes
  | stx => stx.getArgs.findSome? firstWord

/-- Whether `stx` lies outside the byte range of the proposed text, and so is the user's own. -/
def isOutside (proposed : Option (Nat × Nat)) (stx : Syntax) : Bool :=
  proposed.any fun (start, stop) => stx.getPos?.isSome && ((byteRange stx).2 ≤ start || stop ≤ (byteRange stx).1)

/-- The first piece of `stx` that the policy refuses, and why. -/
partial def Policy.refusal (policy : Policy) (stx : Syntax) (proposed : Option (Nat × Nat) := none) :
    Option (Syntax × String) := do
  guard (!isOutside proposed stx)
  if let .atom _ word := stx then
    guard (policy.keywords.contains word)
    return (stx, s!"`{word}` is not allowed")
  -- Aesop's word for a rule that it may have to undo.
  guard !(stx.getKind.getRoot == `Aesop && stx.getNumArgs == 1 && stx[0].isToken "unsafe")
  if stx.isOfKind ``Parser.Term.attrInstance then
    let word := (firstWord stx[1]).getD ""
    unless policy.attributes.contains word do return (stx, s!"the attribute `{word}` is not allowed")
  if stx[0].isToken "set_option" && !isOutside proposed stx[1] then
    let option := (firstWord stx[1]).getD ""
    unless policy.options.any fun o => o == option || (o.endsWith "." && option.startsWith o) do
      return (stx, s!"the option `{option}` is not allowed")
  stx.getArgs.findSome? (policy.refusal · proposed)

partial def Policy.commandRefusal (policy : Policy) (stx : Syntax) (proposed : Option (Nat × Nat) := none) :
    Option (Syntax × String) :=
  let inner (commands : Array Syntax) := commands.findSome? (policy.commandRefusal · proposed)
  if isOutside proposed stx then none
  else if stx.isOfKind ``Parser.Command.in then inner #[stx[0], stx[2]]
  else if stx.isOfKind choiceKind then inner stx.getArgs
  else if !policy.commands.contains (toString stx.getKind) then
    some (stx, s!"the command `{(firstWord stx).getD ""}` ({stx.getKind}) is not allowed")
  else if stx.isOfKind ``Parser.Command.mutual then inner stx[1].getArgs
  else if stx.isOfKind `Mathlib.Tactic.scopedNS then inner #[stx.getArgs.back!] <|> policy.refusal stx proposed
  else policy.refusal stx proposed

end Worker
