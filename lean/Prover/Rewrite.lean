import Prover.Chain
/-! Best-first search for rewrites of a goal, after which a short chain of lemmas proves it. -/
open Lean Meta
namespace Worker

private structure Rewritten where
  target : Expr
  /-- Each fact, and the instance of it that was used. -/
  steps : Array (Fact × Expr) := #[]
  cost : Nat := 0
  /-- The lowest is taken first. -/
  priority : Nat := 0
  deriving Inhabited

/-- The number of explicit pieces of a term, roughly: instances and types are not counted. -/
private partial def weight : Expr → Nat
  | .lam _ _ body _ | .forallE _ _ body _ | .mdata _ body => weight body + 1
  | e => (e.getAppArgs.reverse.extract 0 2).foldl (· + weight ·) 1

/-- What `rw` makes of the target, and the instance of the fact. Its motive is left unchecked. -/
private def rewritten (index : FactIndex) (fact : Fact) (target : Expr) : ChainM (Option (Expr × Expr)) := do
  let (proof, arguments, equation) ← fact.instantiate
  let body ← withReducibleAndInstances (kabstract target equation.appFn!.appArg!)
  unless body.hasLooseBVars do return none
  for argument in arguments do
    unless ← argument.mvarId!.isAssigned do
      let isWanted ← isProof argument <||> do (·.isSome) <$> isClass? (← inferType argument)
      unless ← pure isWanted <&&> chainsWithin index argument.mvarId! 1 do return none
  let result ← Core.betaReduce (← instantiateMVars (body.instantiate1 equation.appArg!))
  if result.hasExprMVar then return none
  return some (result, ← instantiateMVars proof)

private def factsFor (index : FactIndex) (target : Expr) : MetaM (Array Fact) := do
  let found ← IO.mkRef (#[] : Array Fact)
  target.forEach' fun e => do
    if !e.hasLooseBVars && (e.isApp || e.isFVar || e.isConst || e.isForall) then
      if (← isProof e) || (← isClass? (← inferType e)).isSome then return false
      for fact in ← withReducible (index.leftSides.getMatch e) do
        found.modify fun all => if all.contains fact then all else all.push fact
    return true
  return (← found.get).qsort (·.cost < ·.cost)

private partial def search (index : FactIndex) (waiting : Array Rewritten) (seen : Std.HashSet Expr) :
    ChainM (Option (Rewritten × Expr)) := do
  checkSystem "rewriting"
  let some state := waiting.back? | return none
  let mut (waiting, seen) := (waiting.pop, seen)
  for fact in ← factsFor index state.target do
    let some (target, used) ← try rewritten index fact state.target catch _ => pure none | continue
    if seen.contains target then continue
    let cost := state.cost + max fact.cost 1 + fact.path.length
    let next : Rewritten := { target, steps := state.steps.push (fact, used), cost, priority := 4 * cost + weight target }
    let proof ← mkFreshExprSyntheticOpaqueMVar target
    if ← chainsWithin index proof.mvarId! (if state.steps.isEmpty then 3 else 2) then return some (next, proof)
    let place := (waiting.findIdx? (·.priority ≤ next.priority)).getD waiting.size
    (waiting, seen) := (waiting.insertIdx! place next, seen.insert target)
  search index waiting seen

/-- Scripts for one proof of the goal, the shortest first, if `heartbeats` are enough to find one. -/
def byRewriting (goal : MVarId) (lemmas : Array (Name × Nat)) (heartbeats : Nat) : MetaM (Array String) := do
  let (index, target) := (← FactIndex.of lemmas, ← instantiateMVars (← goal.getType))
  let some (some (found, rest)) ← within heartbeats ((search index #[{ target }] {target}).run' {}) | return #[]
  let listed (terse : Bool) := (", ".intercalate ·.toList) <$> found.steps.mapM fun (fact, used) => do
    let used := if fact.path.isEmpty then used else used.appArg!
    let isBare := terse && !(← used.getAppArgs.anyM fun a => isProof a <&&> do (·.isNone) <$> isClass? (← inferType a))
    let text ← match isBare, fact.source with
      | true, .const name _ => spelling name
      | true, source => proofText source true
      | _, _ => proofText used terse
    return (if fact.path.isEmpty then "" else "← ") ++ text.replace "\n" "\n    "
  #[true, false].flatMapM fun terse => do
    let rules := s!"[{← listed terse}]"
    return #[s!"rw {rules}", s!"rwa {rules}", s!"rw {rules}\nexact {(← proofText rest terse).replace "\n" "\n  "}"]

end Worker
