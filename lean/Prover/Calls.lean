import Prover.Terms
/-! The recursive calls and folds in a goal, taken apart so that invariants can be conjectured. -/
open Lean Meta
namespace Worker

/-- The target with `call` abstracted to a variable named `result`. -/
private def around (target call : Expr) : MetaM Json := do
  withLocalDeclD (← freshName `result) (← inferType call) fun result => do
    let post := (← kabstract target call).instantiate1 result
    unless post.containsFVar result.fvarId! && (← isTypeCorrect post) do return .null
    return .mkObj [("result", ← tree result), ("target", ← tree post)]

private def variableJson (entry initial : Expr) : MetaM Json := do
  return .mkObj [("term", ← tree entry), ("initial", ← tree initial)]

/-- The cases of functional induction on `call`, in terms of its own variables. -/
private def branches (info : FunIndInfo) (call : Expr) : MetaM (Array Json) := do
  let pick (kind : FunIndParamKind) := (call.getAppArgs.zip info.params).filter (·.2 == kind) |>.map (·.1)
  let levels := (call.getAppFn.constLevels!.zip info.levelMask.toList).filter (·.2) |>.map (·.1)
  let state := pick .target
  let principle ← inferType (mkAppN (.const info.funIndName levels) (pick .param))
  forallBoundedTelescope principle (some (principle.getNumHeadForalls - state.size)) fun binders _ => do
    let motive := binders[0]!
    (binders.extract 1).mapM fun minor => do
      let mut (type, names, conditions, calls) := (← inferType minor, #[], #[], #[])
      let mut context ← getLCtx
      -- A variable that this case does not destructure is replaced by the call's own variable.
      let rec ending : Expr → Expr
        | .forallE _ _ body _ | .letE _ _ _ body _ => ending body
        | e => e
      repeat
        match type with
        | .letE _ _ value body _ => (type, names) := (body.instantiate1 value, names.push "_")
        | .forallE name domain body _ =>
          let rec depth : Expr → Nat
            | .forallE _ _ body _ | .letE _ _ _ body _ => depth body + 1
            | _ => 0
          if let some position := (ending body).getAppArgs.pop.idxOf? (.bvar (depth body)) then
            (type, names) := (body.instantiate1 state[position]!, names.push (← oneLine state[position]!))
            continue
          let (id, isProof) := (← mkFreshFVarId, ← withLCtx' context (isProp domain))
          let name ← withLCtx' context (freshName name)
          let isIH := domain.containsFVar motive.fvarId!
          if isIH && domain.isApp then calls := calls.push domain.getAppArgs.pop
          if isProof && !isIH then conditions := conditions.push domain
          context := context.mkLocalDecl id name domain
          (type, names) := (body.instantiate1 (.fvar id), names.push (if isProof then "_" else name.toString))
        | _ => break
      withLCtx' context do
        let trees (terms : Array Expr) := terms.mapM fun e => do tree (← inlined e)
        let result ← inlined type.appArg!
        return .mkObj [("names", toJson names), ("patterns", toJson (← trees type.getAppArgs.pop)),
          ("conditions", toJson (← trees conditions)), ("calls", toJson (← calls.mapM trees)),
          ("result", ← tree result), ("continues", result.getAppFn == call.getAppFn)]

/-- Replace each tail call of `function` in `body` by `next`, and every other result by `stop`. -/
private partial def tailCalls (function : Expr) (next : Array Expr → Expr) (stop body : Expr) : MetaM Expr := do
  let (again, type) := (tailCalls function next stop, ← inferType stop)
  let under (branch : Expr) := lambdaBoundedTelescope branch 1 fun h rest => do mkLambdaFVars h (← again rest)
  match_expr body with
  | ite _ c decision yes no => mkAppOptM ``ite #[type, c, decision, ← again yes, ← again no]
  | dite _ c decision yes no => mkAppOptM ``dite #[type, c, decision, ← under yes, ← under no]
  | _ =>
    if let some matcher ← matchMatcherApp? body then return ← mapCases matcher type again
    return if body.getAppFn == function then next body.getAppArgs else stop

/-- The text of `fun next state => …`, which lists the current state and all later ones. -/
private def tracer (info : FunIndInfo) (call body : Expr) : MetaM String := do
  let pick (arguments : Array Expr) := (arguments.zip info.params).filter (·.2 == .target) |>.map (·.1)
  let state := pick call.getAppArgs
  let here ← (← state.filterM (not <$> isProof ·)).foldrM (mkAppM ``Prod.mk #[·, ·]) (mkConst ``Unit.unit)
  let stop ← mkListLit (← inferType here) []
  withLocalDeclD (← freshName `next) (← mkForallFVars state (← inferType stop)) fun next => do
    let later ← tailCalls call.getAppFn (mkAppN next <| pick ·) stop body
    oneLine (← mkLambdaFVars (#[next] ++ state) (← mkAppM ``List.cons #[here, later]))

private structure Walk where
  outer : LocalContext
  roots : Array Name
  target : Expr

private def Walk.sees (walk : Walk) (e : Expr) := !e.hasAnyFVar (!walk.outer.contains ·)

/-- Replace each varying argument of the call by a new local, and pass the result to `use`. -/
private partial def generalize (walk : Walk) (call : Expr) (pending : List (Expr × FunIndParamKind))
    (opened : Array (Expr × Expr)) (use : Expr → Array (Expr × Expr) → MetaM α) : MetaM α := do
  let (argument, kind) :: rest := pending | use call opened
  if kind != .target && walk.sees argument then generalize walk (.app call argument) rest opened use
  else
    let type ← whnf (← inferType call)
    withLocalDeclD (← freshName type.bindingName!) type.bindingDomain! fun entry =>
      generalize walk (.app call entry) rest (opened.push (entry, argument)) use

/-- Describe the calls in `e`, and those that they make, callees first. -/
private partial def Walk.visit (walk : Walk) (found : IO.Ref (Array (Expr × Json))) (e : Expr) : MetaM Unit :=
  discard <| Meta.transform e (skipConstInApp := true) (pre := fun e => return if ← isProof e then .done e else .continue)
    (post := fun call => do
      try describe call catch _ => pure ()
      return .done call)
where
  describe (call : Expr) : MetaM Unit := do
    let .const name levels := call.getAppFn | return
    let isClosed := walk.sees call && (walk.target.find? (· == call)).isSome
    let known := (← found.get).any fun (other, _) => if isClosed then other == call else other.isAppOf name
    if known || (← found.get).size ≥ 8 then return
    let report (fields : List (String × Json)) : MetaM Unit := do
      let post ← if isClosed then around walk.target call else pure .null
      let entry := Json.mkObj ([("function", toJson (← spelling name)), ("post", post)] ++ fields)
      found.modify fun all => (all.filter (·.1 != call)).push (call, entry)
    let fold (list initial step : Expr) (order : Array Expr → Array Expr) : MetaM Unit := do
      let type ← whnfR (← inferType list)
      let some elementType := if type.isConstOf ``Loop then some (mkConst ``Unit) else type.app1? ``List | return
      withLocalDeclD (← freshName `acc) (← inferType initial) fun state => do
      withLocalDeclD (← freshName `item) elementType fun element => do
        report [("variables", toJson #[← variableJson state initial]), ("element", ← tree element),
          ("list", ← tree list), ("folder", ← oneLine step), ("may_exit", name == ``Id.run),
          ("step", ← tree (← inlined (step.beta (order #[state, element]))))]
    if isClosed then
      if let (``List.foldl, #[_, _, step, initial, list]) := (name, call.getAppArgs) then fold list initial step id
      if name == ``Id.run && call.isApp && call.appArg!.isAppOf ``ForIn.forIn then
        fold (call.appArg!.getRevArg! 2) (call.appArg!.getRevArg! 1) call.appArg!.appArg! Array.reverse
    unless isOwn (← getEnv) walk.roots name && (← isRecursiveDefinition name) do return
    let some info ← getFunIndInfo? false true name | return
    let some equation ← getUnfoldEqnFor? name | return
    unless info.params.size == call.getAppNumArgs do return
    found.modify (·.push (call, .null))
    withLCtx' walk.outer <| generalize walk call.getAppFn (call.getAppArgs.zip info.params).toList #[] fun general opened => do
      let body ← inlined (← instantiateForall (← inferType (.const equation levels)) general.getAppArgs).appArg!
      walk.visit found body
      let variables ← opened.mapM fun (entry, initial) => variableJson entry (if isClosed then initial else entry)
      report [("variables", toJson variables), ("general", ← tree general),
        ("branches", toJson (← branches info general)), ("tracer", ← tracer info general body)]

def callsIn (roots : Array Name) (goal : MVarId) : MetaM Json := do
  let walk : Walk := { outer := ← getLCtx, roots, target := ← goal.getType }
  let found ← IO.mkRef #[]
  for statement in (← statementsOf goal).reverse do walk.visit found statement
  return .mkObj [("calls", toJson ((← found.get).map (·.2) |>.filter (!·.isNull))),
    ("statements", toJson (← (← statementsOf goal).mapM tree))]

end Worker
