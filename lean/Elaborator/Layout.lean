import Judge.Frontend
/-! Where the commands of a file and their parts are, as Lean's parser finds them. -/
open Lean Elab Parser
namespace Worker

def hasKind (stx : Syntax) (kinds : List Name) := (stx.find? (kinds.contains ·.getKind)).isSome

/-- The outermost pieces of `stx` that have one of these kinds. -/
partial def piecesOf (stx : Syntax) (kinds : List Name) : Array Syntax :=
  if kinds.contains stx.getKind then #[stx] else stx.getArgs.flatMap (piecesOf · kinds)

partial def firstToken : Syntax → Option Syntax
  | .node _ kind pieces =>
    if [``Command.declModifiers, ``Command.docComment, ``Term.attrKind].contains kind then none
    else pieces.findSome? firstToken
  | .missing => none
  | token => token

/-- The byte ranges of a command's parts, for the code that shows and edits it. -/
def layout (stx : Syntax) : List (String × Json) :=
  let (command, prefixes) := underPrefixes stx
  let signature := command.find? (·.isOfKind ``Command.declSig)
  let values := piecesOf command [``Command.declValSimple, ``Command.declValEqns, ``Command.whereStructInst]
  [("command", toJson (byteRange stx)), ("prefixes", toJson (prefixes.map byteRange)),
   ("keyword", toJson (byteRange ((firstToken command).getD command))),
   ("identifiers", toJson ((piecesOf command [``Command.declId]).map (byteRange ·[0]))),
   ("binders", toJson (signature.map (byteRange ·[0]))),
   ("conclusion", toJson (signature.map (byteRange ·[1][1]))),
   ("inner", toJson (byteRange command).1), ("values", toJson (values.map byteRange)),
   ("value", toJson ((values[0]?.filter (·.isOfKind ``Command.declValSimple)).map (byteRange ·[0] |>.2)))]

/-- The commands of a module that `state` has imported. Only what guides the parser is run again. -/
def listCommands (input : InputContext) (token : IO.CancelToken) (state : Command.State)
    (position : ModuleParserState) : IO (Array Json) := do
  let mut (state, position, found) := (state, position, #[])
  repeat
    let (stx, next, _) := parseNext input state position
    position := next
    if isTerminalCommand stx then break
    found := found.push (Json.mkObj (layout stx))
    let isScope := [``Command.namespace, ``Command.section, ``Command.end, ``Command.open].contains stx.getKind
    let isSyntax := [``Command.notation, ``Command.mixfix, ``Command.macro, ``Command.syntax].contains stx.getKind
    if isScope || (isSyntax && hasKind stx [``Term.local]) then
      state ← runCommand input token state stx false
  return found

end Worker
