import Elaborator.Holes
import Elaborator.InstanceMemo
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
def markHoles (stx : Syntax) : Syntax := Id.run <| (withoutImplicitLambda stx).replaceM fun piece =>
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

/-- For a proof that is the goal's whole command, as it would stand in the file. -/
structure InPlace where
  /-- The constant of that command that proves the goal. -/
  constant : String
  /-- The parts that are not the user's own text. -/
  proposed : Array (Nat × Nat)
  deriving FromJson

structure Trial where
  helpers : String
  proof : String
  command : Option InPlace
  /-- Export the proof for the judge, and report every error rather than the first. -/
  final : Bool
  /-- Report where the helpers are named. A helper may then hide an earlier declaration. -/
  references : Bool
  /-- In thousands, as `maxHeartbeats` counts them. A search sets this, and gets terse errors. -/
  heartbeats : Option Nat
  /-- The search that it belongs to: see `withInstanceMemo`. -/
  search : Option String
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
  let rest ← withInstanceMemo trial.search goal <| withTheReader Core.Context ({ · with maxHeartbeats := limit }) <| strictly <|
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

/-- The message without its terms and goals, which can cost more to print than a tactic did to fail. -/
partial def withoutTerms : MessageData → MessageData
  | .ofLazy .. => "…"
  | .ofGoal _ => "\n⊢ …"
  | .compose left right => .compose (withoutTerms left) (withoutTerms right)
  | .withContext _ inner | .withNamingContext _ inner | .nest _ inner | .group inner | .tagged _ inner => withoutTerms inner
  | other => other

/-- What a proposal has given so far. -/
structure Progress where
  state : Command.State
  /-- Whether errors are reported without their terms. -/
  terse : Bool
  notes : Array Note := #[]
  blocks : Array (Array (Nat × Nat)) := #[]
  trees : Array InfoTree := #[]
  helpers : Array Helper := #[]
  /-- The helpers whose names were in use. -/
  clashes : Array Helper := #[]

/-- Stops at a gate's refusal. -/
abbrev Proposing := StateT Progress (ExceptT Note IO)

def inScope (f : Command.Scope → Command.Scope) : Proposing Unit :=
  modify fun p => { p with state := withScope p.state f }

def advance (after : Command.State) (stx : Syntax) : Proposing Unit := do
  let shorten (message : Message) := if message.severity == .error then { message with data := withoutTerms message.data } else message
  let notes ← notesOf <| if (← get).terse then after.messages.toArray.foldl (·.add <| shorten ·) {} else after.messages
  modify fun p => { p with
    state := { after with infoState := {} }, notes := p.notes ++ notes
    blocks := p.blocks ++ outline stx, trees := p.trees ++ after.infoState.trees.toArray }

def passGate (input : Parser.InputContext) (refusal : Option (Syntax × String)) : Proposing Unit := do
  if let some (piece, why) := refusal then throwThe Note (noteAt input piece why)

/-- Parse the commands of `input` from `start` on, and give each to `run`, up to a syntax error. -/
def forCommands (input : Parser.InputContext) (start : Nat) (run : Syntax → Proposing Unit) : Proposing Unit := do
  let mut position : Parser.ModuleParserState := { pos := ⟨start⟩ }
  repeat
    let (stx, next, errors) := parseNext input (← get).state position
    position := next
    let notes ← notesOf errors
    modify fun p => { p with notes := p.notes ++ notes }
    if errors.hasErrors || stx.isOfKind ``Parser.Command.eoi then break
    run stx

def runProposal (input : Parser.InputContext) (token : IO.CancelToken) (policy : Policy) (frame : Frame)
    (trial : Trial) (premises : IO.Ref (Array Premise)) : Proposing Unit := do
  let run (stx : Syntax) : Proposing Unit := do
    let before := (← get).state
    let after ← runCommand input token before (markHoles stx) false (trees := trial.references)
    if let some note ← policy.metaprogram input token stx before after then throwThe Note note
    advance after stx
  let inner := scopeOf frame.state
  -- Helpers are written as private declarations.
  inScope ({ · with isPublic := false })
  forCommands (Parser.mkInputContext trial.helpers "proposal") 0 fun stx => do
    passGate input (policy.commandRefusal stx)
    let state := (← get).state
    let clashes := (Helper.of state stx).filter (·.isDeclared state.env)
    if trial.references && !clashes.isEmpty then
      inScope fun scope => { scope with currNamespace := scope.currNamespace ++ `_hiding }
    modify fun p => { p with helpers := p.helpers ++ Helper.of p.state stx, clashes := p.clashes ++ clashes }
    run stx
  inScope ({ · with isPublic := inner.isPublic })
  let start := trial.helpers.utf8ByteSize + 1
  if let some command := trial.command then
    return ← forCommands input (start + 3) fun stx => do
      passGate input (command.proposed.findSome? (policy.commandRefusal stx <| some ·))
      run stx
  let before := (← get).state
  inScope fun scope => if scope.currNamespace == frame.home then { scope with currNamespace := inner.currNamespace }
    else { scope with openDecls := .simple inner.currNamespace [] :: scope.openDecls }
  let state := (← get).state
  match parseProof input state start with
  | .error note => modify fun p => { p with notes := p.notes.push note }
  | .ok tactics =>
    passGate input (policy.refusal tactics)
    let prove := frame.term (proveWith frame trial premises before tactics)
    advance (← runFrom input token { state with infoState := { enabled := trial.references } } prove tactics).2 tactics

/-- Positions in the answer are in the text `helpers`, a line with `by`, then `proof`. -/
def GoalStore.attempt (store : GoalStore) (token : IO.CancelToken) (policy : Policy) (key : UInt64)
    (frame : Frame) (trial : Trial) : IO Json := do
  let input := Parser.mkInputContext (trial.helpers ++ "\nby\n" ++ trial.proof) "proposal"
  let premises ← IO.mkRef #[]
  let frame ← if trial.search.isNone then pure frame else do
    let ready ← ((← Cache.find store.frames key).getD frame).usingEveryImport token
    Cache.put store.frames key ready
    pure ready
  let state := withPremiseSyntax premises (withScope frame.state ({ · with currNamespace := frame.home }))
  let outcome ← (runProposal input token policy frame trial premises |>.run { state, terse := trial.heartbeats.isSome }).run
  let (_, { state, notes, blocks, trees, helpers, clashes, .. }) ← match outcome with
    | .ok done => pure done
    | .error refusal => return .mkObj [("refusal", toJson refusal)]
  let written (helper : Helper) := slice input (byteRange helper.identifier)
  let report := [("messages", toJson notes), ("outline", toJson blocks), ("clashes", toJson (clashes.map written))]
  if trial.references then
    return .mkObj (("references", toJson (helpers.map fun h => (written h, h.references trees))) :: report)
  if notes.any (·.isError) then return .mkObj report
  let env := state.env.toKernelEnv
  -- A premise made on a branch that a tactic undid is no longer in the environment.
  let live := (← premises.get).filter fun p => isLocal env (premiseOf p.frame.type).name
  let described ← live.mapIdxM fun index premise => do
    let child := hash (key, trial.helpers, trial.proof, index)
    return Json.mkObj [("goal", ← store.register token child premise.frame), ("hole", toJson premise.hole)]
  let proof ← if trial.final then closure store.memo (findLocal env) #[trial.command.elim `_step (·.constant.toName)] else pure #[]
  return .mkObj <| report ++ [("premises", toJson described), ("blocks", ← store.send proof)]

end Worker
