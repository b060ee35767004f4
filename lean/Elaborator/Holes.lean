import Elaborator.Goals
/-!
Finds the holes of one command in Lean's info trees. A hole is the innermost text of the user's
under which Lean ran a `sorry`: that word itself, `admit`, `stop …` or a macro.
-/
open Lean Elab Meta
namespace Worker

def isTacticSorry (stx : Syntax) :=
  stx.isOfKind ``Parser.Tactic.tacticSorry || stx.isOfKind ``Parser.Tactic.tacticAdmit

def isSorry (stx : Syntax) := isTacticSorry stx || stx.isOfKind ``Parser.Term.sorry

/-- Lean introduces implicit binders before a term, but not before the `by` that will replace it. -/
def withoutImplicitLambda (stx : Syntax) : Syntax := Id.run <| stx.replaceM fun piece => pure do
  guard (piece.isOfKind ``Parser.Term.sorry)
  return mkNode ``Parser.Term.noImplicitLambda #[mkAtom "", piece]

def elaboratorEntry (key : Name) (value : α) : KeyedDeclsAttribute.AttributeEntry α :=
  { key, declName := ``sorryAx, isBuiltin := true, value }

structure SorryRan deriving TypeName

/-- Make each `sorry` save the environment as it is then. The one that Lean saves is from the end
of the command, where a theorem could be proved by itself. -/
def watchingHoles (env : Environment) : Environment :=
  Term.termElabAttribute.ext.addEntry env <| elaboratorEntry ``Parser.Term.sorry fun stx type => do
    withSaveInfoContext <| pushInfoLeaf <| .ofCustomInfo { stx, value := .mk SorryRan.mk }
    Term.elabSorry stx type

/-- One run of one hole. -/
structure HoleRun where
  info : Info
  context : ContextInfo
  /-- The metavariables as each enclosing context left them, the innermost first. -/
  outer : List MetavarContext

private def isAdmitted (info : TacticInfo) (goal : MVarId) : Bool :=
  (info.mctxAfter.eAssignment.find? goal).any (·.consumeMData.isNonSyntheticSorry)

/-- Collects runs, and returns the environment of a `sorry` that no text of the user's holds yet.
With `admitted`, it looks for tactics that admit a goal without the syntax `sorry`. -/
private partial def visit (admitted : Bool) (context? : Option ContextInfo) (outer : List MetavarContext) :
    InfoTree → StateM (Array HoleRun) (Option Environment)
  | .hole _ => return none
  | .context part inner =>
    let outer := if let .commandCtx context := part then context.mctx :: outer else outer
    visit admitted (part.mergeIntoOuter? context?) outer inner
  | .node info children => do
    let before := (← get).size
    let mut ran := (← children.toList.mapM (visit admitted context? outer)).findSome? id
    let some context := context? | return ran
    if let .ofCustomInfo custom := info then
      if (custom.value.get? SorryRan).isSome then return context.env
    unless info.stx.getHeadInfo matches .original .. do return ran
    unless info matches .ofTacticInfo _ | .ofTermInfo _ do return ran
    if let (true, .ofTacticInfo tactic) := (admitted, info) then
      if (← get).size == before && tactic.goalsBefore.any (isAdmitted tactic) then ran := context.env
    if let some env := ran then modify (·.push { info, context := { context with env }, outer })
    return none

def holeRuns (state : Command.State) : Array HoleRun :=
  let runs admitted := ((state.infoState.trees.toList.mapM (visit admitted none [])).run #[]).2
  let found := runs false
  if found.isEmpty then runs true else found

/-- A goal at a hole, or why no proof can stand there. -/
structure Site where
  owner : Name
  range : Nat × Nat
  /-- `term`, `tactic`, or `goals` for a tactic that closes several goals at once. -/
  position : String
  frame : Except String Frame
  /-- Tactics that say what the goal is, where only later tactics would determine it. -/
  restatement : String := ""

private def restatement (before : MetavarContext) (goal : MVarId) : MetaM String := goal.withContext do
  let undetermined (type : Expr) := (instantiateMVarsCore before type).1.hasExprMVar
  let line (type : Expr) (write : String → String) : MetaM (Option String) := do
    unless undetermined type do return none
    return (← (faithfulText (← instantiateMVars type)).run').map (write <| ·.replace "\n" "\n  ")
  let named := (← getLCtx).decls.toList.filterMap id |>.filter fun d =>
    !d.isImplementationDetail && !d.userName.hasMacroScopes
  let hypotheses ← named.filterMapM fun d => line d.type (s!"change {·} at {d.userName}\n")
  return String.join hypotheses ++ (← line (← goal.getType) (s!"show {·}\n")).getD ""

private def mixedMacro := "its `sorry` comes from a macro that does other work too"

/-- The goals of a run. `unwanted` picks the hypotheses that a proof there must not use. -/
def HoleRun.sites (run : HoleRun) (state : Command.State) (owner : Name) (unwanted : LocalDecl → Bool) :
    IO (Array Site) := do
  let { info, context, outer } := run
  let site (position : String) frame : Site := { owner, range := byteRange info.stx, position, frame }
  -- A later tactic may have assigned a metavariable of the goal, which only an outer context shows.
  let freeze (position : String) (contexts : List MetavarContext) (lctx : LocalContext)
      (type : MetaM Expr) (restate : MetaM String) : IO Site := do
    let mut found := site position (.error "the statement of this hole is not determined")
    for mctx in contexts do
      found ← { context with mctx }.runMetaM lctx <| withLocalInstances (lctx.decls.toList.filterMap id) do
        try
          let goal ← mkFreshExprSyntheticOpaqueMVar (← type)
          let (frame, _) ← closeOver state goal.mvarId! unwanted
          return { site position (.ok frame) with restatement := ← restate }
        catch error => return site position (.error (← error.toMessageData.toString))
      if found.frame.isOk then break
    return found
  -- A macro's arguments are the user's text, and may go only if the proof does not use them.
  let replaceable (mctx : MetavarContext) (proof : Expr) := isSorry info.stx
    || info.stx.getNumArgs ≤ 1 || (instantiateMVarsCore mctx proof).1.consumeMData.isSorry
  let known := outer.filter (·.mvarCounter > 0)
  match info with
  | .ofTermInfo i =>
    unless known.any (replaceable · i.expr) || isSorry info.stx do return #[site "term" (.error mixedMacro)]
    let contexts := context.mctx :: known.drop 1
    return #[← freeze "term" contexts i.lctx (i.expectedType?.elim (inferType i.expr) pure) (pure "")]
  | .ofTacticInfo i =>
    let closed := if isSorry info.stx then i.goalsBefore.take 1 else i.goalsBefore.filter (!i.goalsAfter.contains ·)
    unless isSorry info.stx do
      unless closed.any (fun goal => (instantiateMVarsCore i.mctxAfter (.mvar goal)).1.hasSorry) do return #[]
      let alone := i.goalsAfter.isEmpty || i.goalsAfter == i.goalsBefore.drop 1
      unless alone && closed.all (replaceable i.mctxAfter <| .mvar ·) do return #[site "tactic" (.error mixedMacro)]
    closed.toArray.mapM fun goal =>
      -- The contexts lack a goal of a branch that was undone.
      let declaring := outer.filter (·.findDecl? goal |>.isSome)
      let contexts := if declaring.isEmpty then [i.mctxBefore] else declaring
      let declaration := (contexts.headD i.mctxBefore).getDecl goal
      freeze (if closed.length > 1 then "goals" else "tactic") contexts declaration.lctx
        (pure declaration.type) (restatement i.mctxBefore goal)
  | _ => return #[]

end Worker
