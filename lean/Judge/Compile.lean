import Judge.Frontend
/-!
Runs a whole file as `lean` does: every command whole, with proofs side by side in tasks. Unlike
`lean`, it also gives the declarations of a file that has errors, and those of each `example`.
Both the reading of a user's file and the audit go through it.
-/
open Lean Elab
namespace Worker

def isExample (name : Name) : Bool := name matches .str _ "_example"

/-- What tells the `index`th example of a file from the others, which Lean names alike. -/
def exampleSuffix (index : Nat) : String := s!"_{index}"

/-- For each `example` that a command ran, the environment that held it before Lean dropped it. -/
partial def examplesOf (after : Command.State) : Array Environment :=
  -- One example shows in several info trees.
  let found := after.infoState.trees.toList.flatMap visit
  (found.eraseDupsBy (·.1 == ·.1)).toArray.map (·.2)
where
  visit : InfoTree → List ((Expr × Expr) × Environment)
    | .context (.commandCtx context) inner =>
      let name := context.currNamespace ++ `_example
      let declared (name : Name) := if (context.env.setExporting false).contains name
        then (context.env.setExporting false).find? name else none
      match [name, mkPrivateName context.env name].findSome? declared with
      | some (.defnInfo c) => [((c.type, c.value), context.env)]
      | _ => visit inner
    | .context _ inner => visit inner
    | .node _ children => children.toList.flatMap visit
    | .hole _ => []

/-- What a command gave. Lines count from the command's first. -/
structure Finished where
  after : Command.State
  notes : Array Note
  added : Array ConstantInfo
  examples : Array Environment

/-- A command of a file. Its key covers its text and that of all commands before it. -/
structure FileCommand where
  key : UInt64
  stx : Syntax
  before : Command.State
  result : Finished
  /-- The parser's messages and the command's own, at their lines in the file. -/
  notes : Array Note
  /-- Whether it has an error. Text that the parser skipped before it does not count. -/
  failed : Bool

private def finish (token : IO.CancelToken) (before after : Command.State) (line : Nat) : IO Finished := do
  let notes := (← notesOf (allMessages after)).map fun n => { n with line := n.line - line }
  let added := newConstants before.env after.env
  if ← token.isSet then throw interrupted
  return { after := withoutReports after, notes, added, examples := examplesOf after }

/-- The commands of a file. Those that `known` holds are not run again. -/
def runFile (known : IO.Ref (Cache Finished)) (input : Parser.InputContext) (token : IO.CancelToken)
    (key : UInt64) (state : Command.State) (position : Parser.ModuleParserState) : IO (Array FileCommand) := do
  let mut (key, position, started) := (key, position, #[])
  let mut state := withAsync true state
  repeat
    let (stx, next, parsing) := parseNext input state position
    let (before, start) := (state, input.fileMap.toPosition (stx.getPos?.getD 0))
    (position, key) := (next, hash (key, slice input (byteRange stx), start.column))
    let mut result := Task.pure (.error interrupted)
    if let some finished ← Cache.find known key then
      (state, result) := (finished.after, .pure (.ok finished))
    else
      let after ← startCommand input token before stx (trees := true)
      (state, result) := (withoutReports after, ← IO.asTask (finish token before after start.line))
    started := started.push (key, stx, before, start, parsing, result)
    if Parser.isTerminalCommand stx then break
  started.mapM fun (key, stx, before, start, parsing, task) => do
    let result ← IO.ofExcept task.get
    Cache.put known key result
    return { key, stx, before, result
             notes := (← notesOf parsing) ++ result.notes.map fun n => { n with line := n.line + start.line }
             failed := result.notes.any (·.isError) || stx.hasMissing || parsing.toList.any (start.lt ·.pos) }

/-- What a file declares. -/
structure Declared where
  blocks : Array Block := #[]
  examples : Array Block := #[]
  /-- The constants that commands with an error declared. -/
  failed : Array Name := #[]

/-- Only examples keep their proofs. Those of theorems are judged from the compiled module. -/
def declaredBy (commands : Array FileCommand) : IO Declared := do
  let mut (declared, count) : Declared × Nat := ({}, 0)
  for command in commands do
    let encode (constants : Array ConstantInfo) (suffix : String) : IO (Array Block × Array Name) :=
      return (← blocksOf constants suffix,
        if command.failed then constants.map (withExampleSuffix suffix ·.name) else #[])
    let stated := command.result.added.map fun
      | .thmInfo c => .thmInfo { c with value := mkConst ``True.intro }
      | other => other
    let (blocks, names) ← encode stated ""
    declared := { declared with blocks := declared.blocks ++ blocks, failed := declared.failed ++ names }
    for env in command.result.examples do
      count := count + 1
      let (blocks, names) ← encode (newConstants command.before.env env) (exampleSuffix count)
      declared := { declared with examples := declared.examples ++ blocks, failed := declared.failed ++ names }
  return declared

end Worker
