import Lean
/-! The second gate: it reads Lean's own parse of proposed text. `kernel/gate.py` holds the lists. -/
open Lean
namespace Worker

structure Policy where
  /-- Kinds of command that are allowed. -/
  commands : Array String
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

/-- The first piece of `stx` that the policy refuses, and why. -/
partial def Policy.refusal (policy : Policy) (stx : Syntax) : Option (Syntax × String) := do
  if let .atom _ word := stx then
    guard (policy.keywords.contains word)
    return (stx, s!"`{word}` is not allowed")
  if stx.isOfKind ``Parser.Term.attrInstance then
    let word := (firstWord stx[1]).getD ""
    unless policy.attributes.contains word do return (stx, s!"the attribute `{word}` is not allowed")
  if stx[0].isToken "set_option" then
    let option := (firstWord stx[1]).getD ""
    unless policy.options.any fun o => o == option || (o.endsWith "." && option.startsWith o) do
      return (stx, s!"the option `{option}` is not allowed")
  stx.getArgs.findSome? policy.refusal

partial def Policy.commandRefusal (policy : Policy) (stx : Syntax) : Option (Syntax × String) :=
  if stx.isOfKind ``Parser.Command.in then
    policy.commandRefusal stx[0] <|> policy.commandRefusal stx[2]
  else if stx.isOfKind choiceKind then stx.getArgs.findSome? policy.commandRefusal
  else if !policy.commands.contains (toString stx.getKind) then
    some (stx, s!"the command `{(firstWord stx).getD ""}` ({stx.getKind}) is not allowed")
  else if stx.isOfKind ``Parser.Command.mutual then
    stx[1].getArgs.findSome? policy.commandRefusal
  else policy.refusal stx

end Worker
