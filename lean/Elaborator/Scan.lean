import Elaborator.Holes
import Elaborator.Layout
import Judge.Compile
/-! Reads a file as the user wrote it: its commands, its errors and its open declarations. -/
open Lean Elab Meta
namespace Worker

/-- A declaration with a `sorry` in it. The ranges of its sites count from the command's start. -/
structure Open where
  name : Name
  statement : String
  /-- For a theorem, its whole statement as a goal. -/
  whole : Option Frame
  sites : Array Site

/-- The declaration that the user wrote, given one that Lean may have derived from it. -/
def writtenName (added : Array ConstantInfo) : Name → Name
  | name@(.str parent last) =>
    if last.startsWith "_" && added.any (·.name == parent) then writtenName added parent else name
  | name => name

/-- A section variable that the declaration lacks. A proof that used it would change the type. -/
def isUnusedVariable (scope : Command.Scope) (declared : Option ConstantInfo) (d : LocalDecl) : Bool :=
  let isVariable := d.index < scope.varUIds.size && (d.binderInfo.isInstImplicit
    || scope.varDecls.any fun binder => (binder.raw.find? (·.getId == d.userName)).isSome)
  isVariable && declared.any (!·.type.getForallBinderNames.contains d.userName)

/-- `#guard_msgs` pins what Lean says, so a `sorry` in it is meant to stay. -/
def FileCommand.mayHaveHoles (command : FileCommand) : Bool :=
  let added := command.result.added ++ command.result.examples.flatMap (newConstants command.before.env)
  !hasKind command.stx [``guardMsgsCmd] && ((command.stx.find? isSorry).isSome ||
    added.any fun c => c.type.hasNonSyntheticSorry || (valueOf c).any (·.hasNonSyntheticSorry))

/-- Run a command again, on one thread and watching its holes. Nothing else is kept of that run. -/
def openDeclarations (input : Parser.InputContext) (token : IO.CancelToken) (before : Command.State)
    (stx : Syntax) : IO (Array Open) := do
  let before := withAsync false { before with env := watchingHoles before.env }
  let after ← runCommand input token before (withoutImplicitLambda stx) false (trees := true)
  let examples := examplesOf after
  let added := (examples.push after.env).flatMap (newConstants before.env)
  let start := (byteRange stx).1
  let mut sites : Array Site := #[]
  for run in holeRuns after do
    let owner := writtenName added (run.context.parentDecl?.getD .anonymous)
    let unwanted := isUnusedVariable (scopeOf before) (added.find? (·.name == owner))
    for site in ← run.sites before owner unwanted do
      let frame := if examples.size > 1 then .error "its command makes several examples" else site.frame
      let site := { site with range := (site.range.1 - start, site.range.2 - start), frame }
      let type (s : Site) := s.frame.toOption.map (·.type)
      unless sites.any fun s => s.range == site.range && type s == type site do sites := sites.push site
  -- A command's macro may write a `sorry` that has no place in the text.
  let others := (if sites.isEmpty then added else #[])
    |>.filter (fun c => (valueOf c).any (·.hasNonSyntheticSorry))
    |>.map (writtenName added ·.name)
    |>.filter fun name => isExample name || !(isReservedName after.env name || (privateToUserName name).isInternalDetail)
  (sites.map (·.owner) ++ others).toList.eraseDups.toArray.mapM fun name => do
    let sites := sites.filter (·.owner == name)
    let info := (if isExample name && sites.isEmpty then examples[0]?.getD after.env else after.env).toKernelEnv.find? name
    let (statement, _) ← runFrom input token after <| Command.liftTermElabM <|
      info.elim (pure "") fun info => return (← ppExpr info.type).pretty 100
    let whole := do
      let .thmInfo c ← info | none
      return { ← sites.findSome? (·.frame.toOption) with type := c.type, binders := 0 }
    return { name, statement := statement.getD "", whole, sites }

def GoalStore.scan (store : GoalStore) (known : IO.Ref (Cache (Array Open))) (input : Parser.InputContext)
    (token : IO.CancelToken) (file : Array FileCommand) : IO (List (String × Json)) := do
  let mut (commands, declarations, examples) := (#[], #[], 0)
  for command@{ key, stx, .. } in file do
    if stx.isOfKind ``Parser.Command.eoi || stx.isOfKind ``Parser.Command.exit then break
    commands := commands.push <| Json.mkObj (("failed", command.failed) :: layout stx)
    let opened ← (← Cache.find known key).getDM do
      if command.mayHaveHoles then openDeclarations input token command.before stx else pure #[]
    Cache.put known key opened
    for found in opened do
      let own := hash (key, found.name)
      let sites ← found.sites.mapIdxM fun index site => do
        let goal ← match site.frame with
          | .ok frame => pure ("goal", ← store.register token (hash (own, index)) frame)
          | .error why => pure ("why", Json.str why)
        let offset := (byteRange stx).1
        return Json.mkObj [goal, ("range", toJson (site.range.1 + offset, site.range.2 + offset)),
          ("position", site.position), ("restatement", site.restatement)]
      let constant := withExampleSuffix (exampleSuffix (examples + 1)) found.name
      declarations := declarations.push <| Json.mkObj [("command", toJson (commands.size - 1)),
        ("constant", toJson (toString constant)), ("name", toJson (toString (privateToUserName constant))),
        ("example", isExample found.name), ("statement", toJson found.statement), ("sites", toJson sites),
        ("beside", toJson (command.result.added.map (toString <| privateToUserName ·.name))),
        ("whole", toJson (← found.whole.mapM (store.register token own)))]
    examples := examples + command.result.examples.size
  return [("commands", toJson commands), ("declarations", toJson declarations)]

end Worker
