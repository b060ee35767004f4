import Judge.Encode
import Judge.Gate
/-! Running one command from a saved state, and the little that all of the elaborator shares. -/
open Lean Elab
namespace Worker

/-- Keeps what was used since the last turn but one, so it is bounded and never drops live work. -/
structure Cache (α : Type) where
  young : Std.HashMap UInt64 α := {}
  old : Std.HashMap UInt64 α := {}

def Cache.put (cache : IO.Ref (Cache α)) (key : UInt64) (value : α) : IO Unit :=
  cache.modify fun c => { c with young := c.young.insert key value }

def Cache.find (cache : IO.Ref (Cache α)) (key : UInt64) : IO (Option α) := do
  if let some value := (← cache.get).young[key]? then return value
  let some value := (← cache.get).old[key]? | return none
  put cache key value
  return value

def Cache.turn (cache : IO.Ref (Cache α)) (limit : Nat) : IO Unit :=
  cache.modify fun c => if c.young.size > limit then { old := c.young } else c

structure Note where
  severity : String
  line : Nat
  column : Nat
  text : String
  deriving ToJson

def Note.isError (note : Note) := note.severity == "error"

def notesOf (log : MessageLog) : IO (Array Note) := do
  let (errors, others) := log.toArray.filter (!·.isSilent) |>.partition (·.severity == .error)
  let (warnings, others) := others.partition (·.severity == .warning)
  (errors.take 20 ++ warnings.take 20 ++ others.take 20).mapM fun message => do
    let severity := match message.severity with
      | .error => "error" | .warning => "warning" | .information => "information"
    return { severity, line := message.pos.line, column := message.pos.column
             text := ← message.data.toString }

def noteAt (input : Parser.InputContext) (stx : Syntax) (text : String) : Note :=
  let position := input.fileMap.toPosition (stx.getPos?.getD 0)
  { severity := "error", line := position.line, column := position.column, text }

def slice (input : Parser.InputContext) (range : Nat × Nat) : String :=
  String.fromUTF8! (input.fileMap.source.toUTF8.extract range.1 range.2)

def scopeOf (state : Command.State) := state.scopes.head!

def withScope (state : Command.State) (f : Command.Scope → Command.Scope) : Command.State :=
  { state with scopes := state.scopes.modifyHead f }

def parseNext (input : Parser.InputContext) (state : Command.State)
    (position : Parser.ModuleParserState) :=
  let scope := scopeOf state
  let context := { env := state.env, options := scope.opts,
                   currNamespace := scope.currNamespace, openDecls := scope.openDecls }
  Parser.parseCommand input context position {}

/-- Work that was cut short says nothing about the text, so it must never be kept. -/
def interrupted : IO.Error := .userError "interrupted"

/-- Run `action` from `state`. The state that comes back holds only the new messages. -/
def runFrom (input : Parser.InputContext) (token : IO.CancelToken) (state : Command.State)
    (action : Command.CommandElabM α) (position : Syntax := .missing) :
    IO (Option α × Command.State) := do
  let ref ← IO.mkRef { withoutReports state with infoState := state.infoState }
  let logged : Command.CommandElabM (Option α) :=
    try some <$> action catch error => logException error; pure none
  let outcome ← (logged (commandContext input position token) ref).toBaseIO
  if ← token.isSet then throw interrupted
  let .ok result := outcome | throw interrupted
  return (result, ← ref.get)

def withAsync (async : Bool) (state : Command.State) : Command.State :=
  withScope state fun scope => { scope with opts := Elab.async.set scope.opts async }

/-- Under `Elab.async`, the command's proofs may still be running when this returns. -/
def startCommand (input : Parser.InputContext) (token : IO.CancelToken) (state : Command.State)
    (stx : Syntax) (trees : Bool) : IO Command.State :=
  (·.2) <$> runFrom input token { state with infoState := { enabled := trees } } (elabTopLevel stx) stx

def runCommand (input : Parser.InputContext) (token : IO.CancelToken) (state : Command.State)
    (stx : Syntax) (lint : Bool) (trees := lint) : IO Command.State := withLinters lint do
  let after ← startCommand input token state stx trees
  return { after with messages := allMessages after }

def findLocal (env : Kernel.Environment) : Find := env.constants.map₂.find?

def isLocal (env : Kernel.Environment) (name : Name) := env.constants.map₂.contains name

def newConstants (before after : Environment) : Array ConstantInfo :=
  let before := before.toKernelEnv
  after.toKernelEnv.constants.foldStage2 (s := #[]) fun found name info =>
    if isLocal before name then found else found.push info

/-- The command under any `open … in` and the like, and those prefixes. -/
partial def underPrefixes (stx : Syntax) (prefixes : Array Syntax := #[]) : Syntax × Array Syntax :=
  if stx.isOfKind ``Parser.Command.in then underPrefixes stx[2] (prefixes.push stx[0])
  else (stx, prefixes)

/-- A definition from `stx` that a tactic could run, as Aesop runs a rule of type `TacticM Unit`.
Notation makes such definitions too, from fixed templates. -/
def Policy.metaprogram (policy : Policy) (input : Parser.InputContext) (token : IO.CancelToken)
    (stx : Syntax) (before after : Command.State) : IO (Option Note) := do
  let added := (newConstants before.env after.env).filter (!· matches .thmInfo _)
  if added.isEmpty || (stx.find? (policy.notations.contains <| toString ·.getKind)).isSome then return none
  let (found, _) ← runFrom input token after <| Command.liftTermElabM <| added.findM? fun c =>
    Meta.withTransparency .all <| Meta.forallTelescopeReducing c.type fun arguments _ =>
      arguments.anyM fun argument => return (← Meta.whnf (← Meta.inferType argument)).isConstOf ``Core.Context
  return found.join.map fun c => noteAt input stx s!"the metaprogram `{privateToUserName c.name}` is not allowed"

end Worker
