import Prover.Facts
/-!
Backward chaining through ranked lemmas, by iterative deepening on their costs. It runs here since
its subgoals share metavariables, and it visits thousands of them.
-/
open Lean Meta
namespace Worker

private structure Subgoal where
  id : MVarId
  index : FactIndex
  /-- The statements of the goals that it serves. -/
  above : List Expr := []

/-- For each statement in a context of some size, the largest budget that was too small for it. -/
abbrev ChainM := StateRefT (Std.HashMap (Expr × UInt64) Nat) MetaM
/-- What remains to be done, given the budget that is left. -/
private abbrev Sequel := Nat → ChainM Bool

private def backtracking (action : ChainM Bool) : ChainM Bool := do
  let saved ← getMCtx
  let done ← try action catch _ => pure false
  unless done do setMCtx saved
  return done

mutual
private partial def solveAll (goals : List Subgoal) (budget : Nat) (sequel : Sequel) : ChainM Bool := do
  let goals ← goals.filterM (not <$> ·.id.isAssigned)
  -- A goal with no unknowns fails soonest. One that is nothing but an unknown must wait.
  let ranks ← goals.mapM fun goal => do
    let type ← instantiateMVars (← goal.id.getType)
    let mustWait := type.getAppFn.isMVar || (← isClass? type).isSome
    return if !type.hasExprMVar then 0 else if mustWait then 2 else 1
  let place := ranks.idxOf (ranks.min?.getD 0)
  let some goal := goals[place]? | sequel budget
  solve goal budget (solveAll (goals.eraseIdx place) · sequel)

private partial def solve (goal : Subgoal) (budget : Nat) (sequel : Sequel) : ChainM Bool := goal.id.withContext do
  checkSystem "chaining"
  let type := (← instantiateMVars (← goal.id.getType)).headBeta.cleanupAnnotations
  if (← isClass? type).isSome then
    if let .some found ← trySynthInstance type then return ← (isDefEq (.mvar goal.id) found : MetaM _) <&&> sequel budget
    unless ← isProp type do return false
  if goal.above.contains type then return false
  if type.hasExprMVar then return ← step goal type budget sequel
  -- No later goal depends on which proof this one gets, so the first is kept.
  let key := (type, hash (← (← getLCtx).getFVars.mapM (inferType ·)))
  if (← get)[key]?.any (budget ≤ ·) then return false
  let left ← IO.mkRef 0
  let whole : Sequel := fun rest => do left.set rest; return !(← instantiateMVars (.mvar goal.id)).hasExprMVar
  if ← step goal type budget whole then return ← sequel (← left.get)
  modify (·.insert key budget)
  return false

private partial def step (goal : Subgoal) (type : Expr) (budget : Nat) (sequel : Sequel) : ChainM Bool := do
  let introducing (unfolded : Expr) (budget : Nat) := backtracking do
    let name ← freshName (if ← isProp unfolded.bindingDomain! then `h else unfolded.bindingName!)
    let (entry, id) ← withDefault (goal.id.intro name)
    solve { id, index := ← id.withContext (goal.index.withHypotheses #[.fvar entry]) } budget sequel
  if type.isForall then return ← introducing type budget
  let isClosed := !type.hasExprMVar
  if isClosed then
    if ← backtracking ((·.isSome) <$> within 30 (withDefault goal.id.assumption) <&&> sequel budget) then return true
  let unfolded ← if type.getAppFn.isMVar then pure type else pure ((← within 30 (whnfD type)).getD type)
  let constructors := match (← getEnv).find? unfolded.getAppFn.constName with
    | some (.inductInfo info) => if info.name == ``Eq then [``rfl] else if info.numIndices == 0 then info.ctors else []
    | _ => []
  -- At equal cost a reversed equation comes last, or a proof may have two `symm`s that cancel.
  let rank (fact : Fact) := 2 * fact.cost + (fact.path.contains .symm).toNat
  let facts := (← goal.index.conclusions.getUnify type).qsort (rank · < rank ·)
  if ← facts.anyM (applying goal type · budget sequel .instances) then return true
  if ← constructors.anyM fun name => applying goal type ⟨.const name [], [], (name != ``rfl).toNat⟩ budget sequel .default then
    return true
  pure (unfolded.isForall && budget > 0) <&&> introducing unfolded (budget - 1)

private partial def applying (goal : Subgoal) (type : Expr) (fact : Fact) (budget : Nat) (sequel : Sequel)
    (transparency : TransparencyMode) : ChainM Bool :=
  pure (decide (fact.cost ≤ budget)) <&&> backtracking do
    let (proof, arguments, conclusion) ← fact.instantiate
    unless (← within 40 (withTransparency transparency (isDefEq conclusion type))) == some true do return false
    goal.id.assign proof
    let wanted ← arguments.filterM fun argument => isProof argument <||> do (·.isSome) <$> isClass? (← inferType argument)
    solveAll (wanted.toList.map ({ goal with id := ·.mvarId!, above := type :: goal.above })) (budget - fact.cost) sequel
end

/-- Prove the goal within `budget`, and leave no unknown in its proof. -/
def chainsWithin (index : FactIndex) (goal : MVarId) (budget : Nat) : ChainM Bool :=
  solve { id := goal, index } budget fun _ => return !(← instantiateMVars (.mvar goal)).hasExprMVar

/-- Scripts for one proof of the goal, the shortest first, if `heartbeats` are enough to find one. -/
def byChaining (goal : MVarId) (lemmas : Array (Name × Nat)) (heartbeats : Nat) : MetaM (Array String) := do
  let (index, type) := (← FactIndex.of lemmas, ← instantiateMVars (← goal.getType))
  let whole : Sequel := fun _ => return !(← instantiateMVars (.mvar goal)).hasExprMVar
  -- The best lemmas may state the goal up to definitions, which the index does not see through.
  let unfolding (budget : Nat) := (lemmas.filter (·.2 ≤ 2)).extract 0 (4 * budget) |>.anyM fun (name, cost) =>
    applying { id := goal, index } type ⟨.const name [], [], cost⟩ budget whole .default
  let search : ChainM Bool := (List.range' 1 12).anyM fun budget =>
    chainsWithin index goal budget <||> (pure (budget == 2 || budget == 5) <&&> unfolding budget)
  unless (← within heartbeats (search.run' {})) == some true do return #[]
  #[true, false].mapM fun terse => ("exact " ++ ·.replace "\n" "\n  ") <$> proofText (.mvar goal) terse

end Worker
