import Judge.Frontend
/-!
Elaborates a whole file for the audit, with no reuse. Unlike `lean`, it also gives the declarations
of a file that has errors, and those of each `example`. The audit freezes targets with it.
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
      match [name, mkPrivateName context.env name].findSome? ((context.env.setExporting false).find? ·) with
      | some (.defnInfo c) => [((c.type, c.value), context.env)]
      | _ => visit inner
    | .context _ inner => visit inner
    | .node _ children => children.toList.flatMap visit
    | .hole _ => []

/-- Whether a command has an error. Text that the parser skipped before it does not count. -/
def hasFailed (input : Parser.InputContext) (stx : Syntax) (parsing running : MessageLog) : Bool :=
  let start := input.fileMap.toPosition (stx.getPos?.getD 0)
  running.hasErrors || stx.hasMissing || parsing.toList.any (start.lt ·.pos)

structure Compiled where
  env : Environment
  notes : Array Note := #[]
  blocks : Array Block := #[]
  examples : Array Block := #[]
  /-- The constants that commands with an error declared. -/
  failed : Array Name := #[]

def compile (input : Parser.InputContext) (token : IO.CancelToken) (state : Command.State)
    (position : Parser.ModuleParserState) : IO Compiled := do
  -- `lean` runs proofs in tasks, which changes the names that it makes up in them.
  let mut state := withScope state fun scope => { scope with opts := Elab.async.set scope.opts true }
  let mut (position, count) := (position, 0)
  let mut result : Compiled := { env := state.env }
  repeat
    let (stx, next, parsing) := parseNext input state position
    let before := state.env
    (position, state) := (next, ← runCommand input token state stx (lint := true))
    let notes := (← notesOf parsing) ++ (← notesOf state.messages)
    let failed := hasFailed input stx parsing state.messages
    let declared (env : Environment) (suffix : String) : IO (Array Block × Array Name) := do
      let names := (newConstants before env).map (·.name)
      let blocks ← closure (← IO.mkRef {}) env.toKernelEnv (Std.HashSet.ofArray names).contains names suffix
      return (blocks, if failed then names.map (withExampleSuffix suffix) else #[])
    let (blocks, names) ← declared state.env ""
    result := { result with env := state.env, notes := result.notes ++ notes
                            blocks := result.blocks ++ blocks, failed := result.failed ++ names }
    for env in examplesOf state do
      count := count + 1
      let (blocks, names) ← declared env (exampleSuffix count)
      result := { result with examples := result.examples ++ blocks, failed := result.failed ++ names }
    if Parser.isTerminalCommand stx then break
  return result

/-- The declarations of a compiled module, and its private names. The file is loaded unchecked, so
the judge's own process never does this. -/
def exportModule (module : Name) : IO (Array Block × Array Name) := do
  let env ← importModules #[{ module }] {} (leakEnv := true)
  let some index := env.getModuleIdx? module | throw <| .userError "the module is missing"
  let data := env.header.moduleData[index.toNat]!
  -- A theorem that Lean derives on demand may be in an import too; the judge has those.
  let own := Std.HashSet.ofArray (data.constNames.filter (env.getModuleIdxFor? · == some index))
  let blocks ← closure (← IO.mkRef {}) env.toKernelEnv own.contains data.constNames
  return (blocks, data.constNames.filter isPrivateName)

end Worker
