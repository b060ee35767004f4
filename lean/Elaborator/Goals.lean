import Judge.Frontend
/-! Closed goals: how one is cut out of its context, frozen, and opened again. -/
open Lean Elab Meta
namespace Worker

/-- A closed goal, and the state in which proposals for it run. -/
structure Frame where
  state : Command.State
  type : Expr
  /-- How many of its binders were the local context. -/
  binders : Nat
  /-- The namespace of its command, where helpers stand. `theorem A.b` puts its proof in `A`. -/
  home : Name
  /-- See `Frame.usingEveryImport`. -/
  usesEveryImport : Bool := false

/-- A goal is frozen as an axiom of its type. A step that uses the axiom has it as a premise. -/
def premiseOf (type : Expr) : AxiomVal :=
  { name := .num `_goal type.hash.toNat, type, isUnsafe := false
    levelParams := (collectLevelParams {} type).params.toList }

/-- Give a name to each proof by `sorry` inside a statement, such as a neighbouring hole of a
termination proof. No proof depends on which proof stands there, so a step does not wait on it. -/
def nameInnerHoles (type : Expr) : MetaM Expr :=
  if !type.hasSorry then pure type else Meta.transform type fun e => do
    unless e.isSorry && (← isProof e) do return .continue
    let closed ← Closure.mkValueTypeClosure (← inferType e) e (zetaDelta := true)
    let name := Name.num `_hole closed.type.hash.toNat
    unless (← getEnv).contains name do
      withOptions (warn.sorry.set · false) <| addDecl <| .thmDecl
        { name, levelParams := closed.levelParams.toList, type := closed.type, value := closed.value }
    return .done (mkAppN (.const name closed.levelArgs.toList) closed.exprArgs)

/-- Revert the whole context of `goal`, apart from Lean's own entries and the `unwanted`. -/
def closeOver (state : Command.State) (goal : MVarId) (unwanted : LocalDecl → Bool := fun _ => false) :
    MetaM (Frame × MVarId) := do
  let declared := (← goal.getDecl).lctx.decls.toArray.filterMap id
  let dropped := declared.filter fun d => d.isImplementationDetail || unwanted d
  let goal ← goal.tryClearMany (dropped.map (·.fvarId))
  let (reverted, goal) ← goal.revert (← goal.getDecl).lctx.getFVarIds (preserveOrder := true)
  let type ← Core.transform (← instantiateMVars (← goal.getType)) (post := (pure <| .done ·.consumeMData))
  if type.hasMVar || type.hasFVar then throwError "the statement of this hole is not determined"
  unless ← isProp type do throwError "this hole stands for data, not for a proof"
  let type ← withoutExporting (nameInnerHoles type)
  let (opts, currNamespace, openDecls) := (← getOptions, ← getCurrNamespace, ← getOpenDecls)
  let home := (scopeOf state).currNamespace
  let state := withScope { state with env := (← getEnv).setExporting false, infoState := {} }
    ({ · with opts := opts.erase `Elab.async, currNamespace, openDecls })
  return ({ state, type, binders := reverted.size, home }, goal)

/-- A metavariable for the closed goal, and the goal as it stood in its context. -/
def Frame.reopen (frame : Frame) : MetaM (Expr × MVarId) := do
  let proof ← mkFreshExprSyntheticOpaqueMVar frame.type
  return (proof, (← proof.mvarId!.introNP frame.binders).2)

def Frame.term (frame : Frame) (action : TermElabM α) : Command.CommandElabM α :=
  Command.liftTermElabM <| Term.withDeclName `_step <|
    Term.withLevelNames ((premiseOf frame.type).levelParams ++ (scopeOf frame.state).levelNames).eraseDups action

/-- Ask something of the open goal. An error in it becomes the request's. -/
def Frame.ask (frame : Frame) (token : IO.CancelToken) (question : MVarId → TermElabM α) : IO α := do
  let (answer, after) ← runFrom (Parser.mkInputContext "" "goal") token frame.state <| frame.term do
    let (_, goal) ← frame.reopen
    goal.withContext (question goal)
  let some answer := answer
    | throw <| .userError <| ((← notesOf after.messages)[0]?.map (·.text)).getD "no answer"
  return answer

/-- What the elaborator keeps between requests about goals. -/
structure GoalStore where
  frames : IO.Ref (Cache Frame)
  memo : BlockMemo
  /-- The blocks that the reply in hand refers to. -/
  outbox : IO.Ref (Array Block)

def GoalStore.send (store : GoalStore) (blocks : Array Block) : IO Json := do
  store.outbox.modify (· ++ blocks)
  return toJson (blocks.map (toString ·.id))

/-- Keep a goal under `key`, and describe it with every local definition that it reaches. -/
def GoalStore.register (store : GoalStore) (token : IO.CancelToken) (key : UInt64) (frame : Frame) : IO Json := do
  Cache.put store.frames key frame
  let env := frame.state.env.toKernelEnv
  let premise := premiseOf frame.type
  let own := Block.of env.find? (.axiomInfo premise)
  let blocks := (← closure store.memo (findLocal env) own.uses).push own
  let state ← frame.ask token fun goal => return (← Meta.ppGoal goal).pretty 100
  return .mkObj [("key", toString key), ("constant", toString premise.name), ("state", state),
    ("blocks", ← store.send blocks)]

def Frame.negation (frame : Frame) : Frame :=
  let params := (premiseOf frame.type).levelParams
  { frame with binders := 0
               type := mkNot (frame.type.instantiateLevelParams params (params.map fun _ => .zero)) }

/-- The first of `hints`, or of ever more explicit printings, that Lean reads back as `type`. -/
def faithfulText (type : Expr) (hints : List String := []) : TermElabM (Option String) := do
  let typed := [`pp.funBinderTypes, `pp.proofs, `pp.deepTerms, `pp.piBinderTypes]
  let numbered := `pp.numericTypes :: `pp.coercions.types :: `pp.letVarTypes :: typed
  let print (flags : List Name) : TermElabM String :=
    withOptions (flags.foldl (·.setBool · true) <| pp.maxSteps.set · 100000) do
      return (← ppExpr type).pretty 96
  let candidates : List (TermElabM String) :=
    hints.map pure ++ [print typed, print numbered, print [`pp.all]]
  for candidate in candidates do
    let text ← candidate
    let .ok stx := Parser.runParserCategory (← getEnv) `term text | continue
    let same := withoutModifyingState <| Term.withoutErrToSorry do
      let read ← instantiateMVars (← Term.withSynthesize (Term.elabType stx))
      return !read.hasExprMVar && (← withReducible (isDefEq read type) <||> isDefEq read type)
    if ← tryCatchRuntimeEx same (fun _ => pure false) then return text
  return none

/-- The goal as a theorem's statement, with the names to introduce and the constants in it. -/
def Frame.describe (frame : Frame) (token : IO.CancelToken) (hints : List String) : IO Reply :=
  frame.ask token fun _ => do
    let names := (← getLCtx).decls.toArray.filterMap id |>.map (·.userName)
    let shown := names.mapIdx fun i name =>
      if name.hasMacroScopes || (names.extract (i + 1)).contains name then "_" else toString name
    let statement ← withLCtx {} {} (faithfulText frame.type hints)
    let opened := (← getOpenDecls).reverse.filterMap fun | .simple name _ => some name | _ => none
    let opensIn (name : Name) := toJson <| List.map toString <| List.eraseDups <|
      name.components.foldl (fun all part => all ++ [all.getLastD .anonymous ++ part]) [] ++ opened
    let constants := frame.type.getUsedConstants
    return { fields := [("statement", toJson statement), ("intros", toJson shown),
      ("universes", toJson ((premiseOf frame.type).levelParams.map toString)),
      ("constants", toJson (constants.map (toString <| privateToUserName ·))),
      ("local_constants", toJson ((constants.filter (isLocal (← getEnv).toKernelEnv)).map (toString <| privateToUserName ·))),
      ("opens", opensIn (← getCurrNamespace)), ("helper_opens", opensIn frame.home)] }

end Worker
