import Prover.Falsify
/-!
Tests statements about inductive predicates, which cannot be compiled. The constructors are run as a
logic program: unification finds values that satisfy a predicate, and finite failure shows it false.
A result is a score, as in `Reason`.
-/
open Lean Meta
namespace Worker.Testing

structure Resolution where
  menu : Menu
  /-- When generating inputs, how many of each type's smallest values to draw from. -/
  spread : Option Nat := none
  /-- How deep a derivation may go. None outside a search. -/
  depth : Option Nat := none

structure Tables where
  catalog : Catalog := {}
  /-- By type, the values to try, smallest first. -/
  values : Std.HashMap Expr (Array Expr) := {}
  scores : Std.HashMap Expr Int := {}
  /-- The steps that the search in hand has left. -/
  steps : Nat := 0
  names : Nat := 0

abbrev DeriveM := ReaderT Resolution (StateRefT Tables Elab.TermElabM)

def valuesOf (type : Expr) : DeriveM (Array Expr) := do
  if let some known := (← get).values[type]? then return known
  let menu := (← read).menu
  let find : DeriveM (Array Expr) := do
    if (← isClass? type).isSome then return (← synthInstance? type).toArray
    if ← isTypeFormerType type then return ← menu.termsOf type (if type.isSort && !type.isProp then 1 else 8)
    let (kind, catalog) ← (kindOf menu type).run (← get).catalog
    modify ({ · with catalog })
    ((← catalog.domain {} kind 48).take 32).mapM (catalog.term kind ·)
  let found ← try withCurrHeartbeats find catch _ => pure #[]
  modify fun tables => { tables with values := tables.values.insert type found }
  return found

def shuffled (items : List α) : IO (List α) := do
  let keyed ← items.mapM fun item => return (← IO.rand 0 1000, item)
  return (keyed.mergeSort (·.1 ≤ ·.1)).map (·.2)

/-- A statement to derive. A constructor's application is assigned to `proof`. -/
structure Task where
  proof : Expr
  statement : Expr
  depth : Nat

/-- Unify constructors and variables. Returns the equations that are left, or `none` at a clash. -/
partial def unify (a b : Expr) : OptionT MetaM (List (Expr × Expr)) := do
  let (a, b) := (← instantiateMVars a, ← instantiateMVars b)
  if a == b then return []
  for (x, value) in [(a, b), (b, a)] do
    if x.isMVar && !x.occurs value then x.mvarId!.assign value; return []
  unless a.hasExprMVar || b.hasExprMVar do return [(a, b)]
  let some (c, xs) ← liftM (m := MetaM) (constructorApp'? a) | return [(a, b)]
  let some (d, ys) ← liftM (m := MetaM) (constructorApp'? b) | return [(a, b)]
  guard (c.name == d.name)
  ((xs.zip ys).extract c.numParams).foldlM (init := []) fun left (x, y) => do
    if ← isProof x then pure left else return left ++ (← unify x y)

/-- The predicate whose constructors can prove `shape`, a proposition in weak head normal form. -/
def predicateOf (shape : Expr) : MetaM (Option InductiveVal) := do
  let env ← getEnv
  let some (.inductInfo info) := env.find? shape.getAppFn.constName | return none
  return if isDerivable env info || [``And, ``Or, ``Exists, ``Eq, ``False].contains info.name then info else none

/-- Make a variable for each quantifier and hypothesis, unfolding definitions to find them. -/
partial def opened (statement : Expr) (variables : Array Expr := #[]) : MetaM (Array Expr × Expr) := do
  let .forallE name type body _ ← whnf statement | return (variables, statement)
  let x ← mkFreshExprMVar type (userName := name)
  opened (body.instantiate1 x) (variables.push x)

def tasksOf (variables : Array Expr) (depth : Nat) : MetaM (List Task × List Expr) := do
  let (proofs, data) ← variables.toList.partitionM (isProof ·)
  return (← proofs.mapM fun proof => return { proof, statement := ← inferType proof, depth }, data)

def decision? (p : Expr) : MetaM (Option Bool) := do
  let .some decidable ← trySynthInstance (.app (mkConst ``Decidable) p) | return none
  match_expr ← withTransparency .all (whnf decidable) with
  | Decidable.isTrue _ _ => return true
  | Decidable.isFalse _ _ => return false
  | _ => return none

/-- Try alternatives until one succeeds, undoing the others. Failure has the score `least` at best. -/
def firstSuccess (alternatives : List α) (least : Int) (run : α → DeriveM Int) : DeriveM Int := do
  let mut (best, saved) := (least, ← getMCtx)
  for alternative in ← if (← read).spread.isSome then shuffled alternatives else pure alternatives do
    if (← get).steps == 0 then return 0
    best := max best (← run alternative)
    if best > 0 then break
    setMCtx saved
  return best

/-- Run a search that takes its depth, first shallow and then deep unless it is inside another. -/
def deepening (search : Nat → DeriveM Int) : DeriveM Int := do
  if let some depth := (← read).depth then return ← search depth
  let steps := (← get).steps
  let mut score := 0
  for depth in [3, 14] do
    modify ({ · with steps := 200 })
    if score == 0 then score ← search depth
  modify ({ · with steps })
  return score

/-- `∀ x, f x = g x`, for an equation between functions. -/
def pointwise? (shape : Expr) : MetaM (Option Expr) := do
  let some (type, f, g) := shape.eq? | return none
  let .forallE _ domain _ _ ← whnfD type | return none
  withLocalDeclD `x domain fun x => do mkForallFVars #[x] (← mkEq (f.app x) (g.app x))

mutual
/-- Derive the tasks and give the `variables` values. Only success leaves anything assigned. -/
partial def solve (tasks : List Task) (variables : List Expr) : DeriveM Int := withIncRecDepth do
  let tasks ← tasks.mapM fun task => return { task with statement := ← instantiateMVars task.statement }
  let isGenerating := (← read).spread.isSome
  let without (task : Task) := tasks.filter (·.proof != task.proof)
  if let some task := tasks.find? (!·.statement.hasExprMVar) then
    let depth := if isGenerating then none else some task.depth
    let score ← withReader ({ · with spread := none, depth }) (evaluate task.statement)
    return ← if score > 0 then min score <$> solve (without task) variables else pure score
  let mut recursive := none
  for task in tasks do
    let shape ← whnf task.statement
    if let some (_, a, b) := shape.eq? then
      let some left ← (unify a b).run | return -3
      if left == [(a, b)] then continue
      return ← solve ((← equations left task.depth) ++ without task) variables
    let some info ← predicateOf shape | continue
    unless info.isRec do return ← expand task shape info (without task) variables
    recursive := recursive <|> some (expand task shape info (without task) variables)
  if let some search := recursive then return ← search
  let needed := tasks.head?.elim [] fun task => (task.statement.collectMVars {}).result.toList.map Expr.mvar
  let unassigned ← (needed ++ variables).filterM (not <$> ·.mvarId!.isAssigned)
  let typed ← unassigned.mapM fun x => return (x, ← instantiateMVars (← inferType x))
  let some (x, type) := typed.find? (!·.2.hasExprMVar) | return if unassigned.isEmpty then 3 else 0
  let values := ((← valuesOf type).take ((← read).spread.getD 12)).toList
  let values ← if isGenerating then List.take 3 <$> shuffled values else pure values
  firstSuccess (if tasks.isEmpty then values.take 1 else values) (if values.isEmpty || tasks.isEmpty then 0 else -1) fun value => do
    modify fun tables => { tables with steps := tables.steps - 1 }
    x.mvarId!.assign value
    solve tasks variables

partial def equations (pairs : List (Expr × Expr)) (depth : Nat) : MetaM (List Task) :=
  pairs.mapM fun (a, b) => do
    let statement ← mkEq a b
    return { proof := ← mkFreshExprMVar statement, statement, depth }

/-- Derive a task by each constructor in turn. Its recursive premises wait for the others. -/
partial def expand (task : Task) (shape : Expr) (info : InductiveVal) (rest : List Task) (variables : List Expr) :
    DeriveM Int := do
  if task.depth == 0 && info.isRec then return 0
  modify fun tables => { tables with steps := tables.steps - 1 }
  let (arguments, depth) := (shape.getAppArgs, if info.isRec then task.depth - 1 else task.depth)
  firstSuccess info.ctors (-3) fun name => do
    let rule := mkAppN (.const name shape.getAppFn.constLevels!) (arguments.take info.numParams)
    let (fields, _, result) ← forallMetaTelescope (← inferType rule)
    let some left ← (((result.getAppArgs.zip arguments).extract info.numParams).toList.flatMapM unify.uncurry).run
      | return -3
    task.proof.mvarId!.assign (mkAppN rule fields)
    let (premises, data) ← tasksOf fields depth
    let (later, first) := premises.partition (·.statement.isAppOf info.name)
    solve ((← equations left depth) ++ first ++ later ++ rest) (variables ++ data)

/-- Search for a derivation of a closed statement, and assign it to `proof`. -/
partial def derive (proof shape : Expr) (info : InductiveVal) : DeriveM Int :=
  deepening fun depth => expand { proof, statement := shape, depth } shape info [] []

/-- Search for values of the `variables` that satisfy the hypotheses among them and not `conclusion`. -/
partial def contradict (variables : Array Expr) (conclusion : Expr) : DeriveM Int := deepening fun depth => do
  let (tasks, data) ← tasksOf (variables.push (← mkFreshExprMVar (mkNot conclusion))) depth
  firstSuccess [()] (-3) fun _ => solve tasks data

/-- The score of a closed proposition. -/
partial def evaluate (p : Expr) : DeriveM Int := withIncRecDepth do
  if let some score := (← get).scores[p]? then return score
  let saved ← getMCtx
  let score ← scoreOf p (← whnf p)
  setMCtx saved
  if score.natAbs == 3 || (← read).depth.isNone then
    modify fun tables => { tables with scores := tables.scores.insert p score }
  return score

partial def scoreOf (p shape : Expr) : DeriveM Int := do
  let certain (truth : Bool) : Int := if truth then 3 else -3
  if let some (tag, a, b) ← connective? shape then
    let first ← evaluate a
    return connect tag first (← if settles tag first then pure 0 else evaluate b)
  if let some (.const ``Nat _, a, b) := shape.eq? then
    if let (some a, some b) := (← (natural? a).run, ← (natural? b).run) then return certain (a == b)
  let predicate ← predicateOf shape
  if predicate.all (isLibrary (← getEnv) ·.name) then
    if let some truth ← decision? p then return certain truth
  if let some (_, a, b) := shape.eq? then
    let (a, b) := (← normal a, ← normal b)
    if a == b then return 3
    if let some everywhere ← pointwise? shape then return ← evaluate everywhere
    let (some (c, xs), some (d, ys)) := (← constructorApp? (← whnf a), ← constructorApp? (← whnf b)) | return 0
    if c.name != d.name then return -3
    return ← ((xs.zip ys).extract c.numParams).foldlM (init := 3) fun score (x, y) => do
      if score == -3 || (← isProof x) then pure score else min score <$> evaluate (← mkEq x y)
  if let some info := predicate then return ← derive (← mkFreshExprMVar p) shape info
  unless shape.isForall do return 0
  let (variables, conclusion) ← opened shape
  return -(← contradict variables conclusion)

partial def connective? (shape : Expr) : MetaM (Option (String × Expr × Expr)) := do
  match_expr shape with
  | And a b => return ("∧", a, b)
  | Or a b => return ("∨", a, b)
  | Iff a b => return ("↔", a, b)
  | _ =>
    let some (a, b) := shape.arrow? | return none
    return if ← isProp a then ("→", a, b) else none
end

/-- Values that falsify a statement. They are assigned to its `variables` in `context`. -/
structure Counterexample where
  score : Int
  variables : Array Expr
  conclusion : Expr
  context : MetavarContext
  size : Nat

/-- Derive the hypotheses at random, and evaluate the conclusion. Also returns how often that worked. -/
def generate (statement : Expr) (effort : Effort) : DeriveM (Option Counterexample × Nat) := do
  let (start, empty) := (← IO.getNumHeartbeats, ← getMCtx)
  let mut (best, seen, rounds) := ((none : Option Counterexample), (∅ : Std.HashSet (List Expr)), effort.tests)
  IO.setRandSeed 0
  for round in [0:effort.tests] do
    if round ≥ rounds || (← IO.getNumHeartbeats) > start + 1000 * effort.heartbeats then break
    let sample : DeriveM (Option (List Expr × Counterexample)) := do
      setMCtx empty
      modify ({ · with steps := 40 })
      let (variables, conclusion) ← opened statement
      let (tasks, data) ← tasksOf variables (← IO.rand 1 (round.log2 / 2 + 2))
      let spread : Nat ← pick (#[2, 3, 2, 5, 2, 12, 32].take (round.log2 + 1))
      let assumed ← withReader ({ · with spread }) (solve tasks data)
      let (values, closed) := (← data.mapM instantiateMVars, ← instantiateMVars conclusion)
      if assumed ≤ 0 || seen.contains values || closed.hasExprMVar then return none
      let size := (values.map (·.sizeWithoutSharing)).sum
      return some (values, { score := max (-assumed) (← evaluate closed), variables, conclusion, context := ← getMCtx, size })
    let limited := withCurrHeartbeats <| withTheReader Core.Context ({ · with maxHeartbeats := 500 * effort.heartbeats }) sample
    let some (values, found) ← tryCatchRuntimeEx limited fun _ => pure none | continue
    if found.score != 0 then seen := seen.insert values
    if found.score < 0 && best.all fun best => found.score < best.score || found.score == best.score && found.size < best.size then
      best := found
      -- A few more rounds often give a smaller one.
      if found.score == -3 then rounds := min rounds (if effort.refine then round + 40 else 0)
  return (best, seen.size)

end Worker.Testing
