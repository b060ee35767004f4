import Elaborator.Holes
import Elaborator.References
/-!
Runs a proposal at a goal. Each `sorry` in it, and each goal that it leaves, is closed over its
context and filled by a premise, so that a proof with holes is a proof of an implication.
-/
open Lean Elab Meta
namespace Worker

/-- A premise, and the range of the `sorry` that it fills if there is one. -/
structure Premise where
  frame : Frame
  hole : Option ((Nat × Nat) × Bool)

def assume (premises : IO.Ref (Array Premise)) (state : Command.State) (goal : MVarId)
    (hole : Option ((Nat × Nat) × Bool)) : MetaM Unit := do
  let (frame, closed) ← closeOver state goal
  let premise := premiseOf frame.type
  unless (← getEnv).contains premise.name do addDecl (.axiomDecl premise)
  closed.assign (.const premise.name (premise.levelParams.map .param))
  premises.modify (·.push { frame, hole })

/-- Make `sorry` and `admit` in `stx` ask for a premise. -/
def markHoles (stx : Syntax) : Syntax := Id.run <| stx.replaceM fun piece =>
  if isSorry piece then pure <| some (piece.setKind `_premise) else pure none

/-- Add the elaborators for the syntax of `markHoles`. They replace any that were added before. -/
def withPremiseSyntax (premises : IO.Ref (Array Premise)) (state : Command.State) : Command.State :=
  let tactic : Tactic.Tactic := fun stx => do
    assume premises state (← Tactic.popMainGoal) (byteRange stx, true)
  let term : Term.TermElab := fun stx expected => do
    let type ← Term.tryPostponeIfHasMVars expected "the statement of this hole is not determined"
    let proof ← mkFreshExprSyntheticOpaqueMVar type
    assume premises state proof.mvarId! (byteRange stx, false)
    instantiateMVars proof
  let env := Tactic.tacticElabAttribute.ext.addEntry state.env (elaboratorEntry `_premise tactic)
  { state with env := Term.termElabAttribute.ext.addEntry env (elaboratorEntry `_premise term) }

/-- The ranges of the tactics in each tactic block, so that a failing part can be cut out. -/
def outline (stx : Syntax) : Array (Array (Nat × Nat)) := Id.run do
  let mut blocks := #[]
  for piece in stx.topDown do
    if piece.isOfKind ``Parser.Tactic.tacticSeq1Indented then
      blocks := blocks.push (piece[0].getSepArgs.filter (·.getPos?.isSome) |>.map byteRange)
  return blocks

structure Trial where
  helpers : String
  proof : String
  /-- Export the proof for the judge, and report every error rather than the first. -/
  final : Bool
  /-- Report where the helpers are named. A helper may then hide an earlier declaration. -/
  references : Bool
  /-- In thousands, as `maxHeartbeats` counts them. -/
  heartbeats : Option Nat
  seconds : Float
  deriving FromJson

def parseProof (input : Parser.InputContext) (state : Command.State) (start : Nat) :
    Except Note Syntax :=
  let scope := scopeOf state
  let parser := Parser.andthenFn Parser.Term.byTactic'.fn Parser.eoi.fn
  let context := { env := state.env, options := scope.opts,
                   currNamespace := scope.currNamespace, openDecls := scope.openDecls }
  let parsed := parser.run input context (Parser.getTokenTable state.env)
    { Parser.mkParserState input.fileMap.source with pos := ⟨start⟩ }
  match parsed.allErrors[0]? with
  | none => .ok (parsed.stxStack.get! 0)[1]
  | some (position, _, error) =>
    let here := input.fileMap.toPosition position
    let unexpected := error.unexpectedTk.getPos?.map input.fileMap.toPosition |>.getD here
    .error { severity := "error", line := unexpected.line, column := unexpected.column
             text := s!"unexpected token; {error}" }

def proveWith (frame : Frame) (trial : Trial) (premises : IO.Ref (Array Premise))
    (state : Command.State) (tactics : Syntax) : TermElabM Unit := withRef tactics do
  let limit := trial.heartbeats.elim (← readThe Core.Context).maxHeartbeats (· * 1000)
  let strictly (x : TermElabM (List MVarId)) := if trial.final || trial.references then x else Term.withoutErrToSorry x
  let (proof, goal) ← frame.reopen
  let rest ← withTheReader Core.Context ({ · with maxHeartbeats := limit }) <| strictly <|
    Term.withSynthesize <| Tactic.run goal <|
      (if trial.final || trial.references then id else Tactic.withoutRecover) (Tactic.evalTactic (markHoles tactics))
  if ← MonadLog.hasErrors then return
  for goal in rest do
    unless ← goal.isAssigned do assume premises state goal none
  let value ← instantiateMVars proof
  if value.hasExprMVar || value.hasSorry then throwError "the proof is incomplete"
  if trial.final then
    let value := value.replaceLevel fun l => if l.isMVar then some .zero else none
    let levelParams := (collectLevelParams (collectLevelParams {} frame.type) value).params.toList
    withOptions (debug.skipKernelTC.set · true) <|
      addDecl (.thmDecl { name := `_step, levelParams, type := frame.type, value })

/-- Positions in the answer are in the text `helpers`, a line with `by`, then `proof`. -/
def GoalStore.attempt (store : GoalStore) (token : IO.CancelToken) (policy : Policy) (key : UInt64)
    (frame : Frame) (trial : Trial) : IO Json := do
  let input := Parser.mkInputContext (trial.helpers ++ "\nby\n" ++ trial.proof) "proposal"
  let premises ← IO.mkRef #[]
  let mut state := withPremiseSyntax premises frame.state
  let mut (notes, blocks, helpers, trees) := (#[], #[], #[], #[])
  let refused (piece : Syntax) (why : String) :=
    Json.mkObj [("refusal", toJson (noteAt input piece why))]
  let mut position : Parser.ModuleParserState := {}
  repeat
    let (stx, next, errors) := parseNext (Parser.mkInputContext trial.helpers "proposal") state position
    position := next
    notes := notes ++ (← notesOf errors)
    if errors.hasErrors || stx.isOfKind ``Parser.Command.eoi then break
    if let some (piece, why) := policy.commandRefusal stx then return refused piece why
    unless ["theorem", "lemma"].any ((underPrefixes stx).1[1][0].isToken ·) do
      return refused stx "a helper must be a theorem"
    if trial.references && (Helper.of state stx).isDeclared state.env then
      state := withScope state fun scope => { scope with currNamespace := scope.currNamespace ++ `_hiding }
    helpers := helpers.push (Helper.of state stx)
    let before := state
    state ← runCommand input token state (markHoles stx) false (trees := trial.references)
    if let some note ← policy.metaprogram input token stx before state then return .mkObj [("refusal", toJson note)]
    trees := trees ++ state.infoState.trees.toArray
    state := { state with infoState := {} }
    notes := notes ++ (← notesOf state.messages)
    blocks := blocks ++ outline stx
  match parseProof input state (trial.helpers.utf8ByteSize + 1) with
  | .error note => notes := notes.push note
  | .ok tactics =>
    if let some (piece, why) := policy.refusal tactics then return refused piece why
    let before := state
    let recording := if trial.references then { state with infoState := { enabled := true } } else state
    (_, state) ← runFrom input token recording (frame.term (proveWith frame trial premises before tactics)) tactics
    trees := trees ++ state.infoState.trees.toArray
    notes := notes ++ (← notesOf state.messages)
    blocks := blocks ++ outline tactics
  let report := [("messages", toJson notes), ("outline", toJson blocks)]
  if trial.references then return .mkObj (("references", toJson (helpers.map (·.references trees))) :: report)
  if notes.any (·.isError) then return .mkObj report
  let env := state.env.toKernelEnv
  -- A premise made on a branch that a tactic undid is no longer in the environment.
  let live := (← premises.get).filter fun p => isLocal env (premiseOf p.frame.type).name
  let described ← live.mapIdxM fun index premise => do
    let child := hash (key, trial.helpers, trial.proof, index)
    return Json.mkObj [("goal", ← store.register token child premise.frame), ("hole", toJson premise.hole)]
  let proof ← if trial.final then closure store.memo (findLocal env) #[`_step] else pure #[]
  return .mkObj <| report ++ [("premises", toJson described), ("blocks", ← store.send proof)]

end Worker
