import Prover.Terms
/-! Terms as trees, for the linear solver that looks for counterexamples. -/
open Lean Meta
namespace Worker

/-- A term as `[head, type, explicit arguments…]`. A binder's first argument is its variable. -/
partial def treeOf (e : Expr) : MetaM Json := withIncRecDepth do
  let e := e.consumeMData.headBeta
  let node (head : String) (parts : Array Expr) : MetaM Json := do
    let type ← whnfR (← inferType e)
    let type ← if type.isConst then pure type.constName.toString else toString <$> ppExpr type
    return .arr (#[toJson head, toJson type] ++ (← parts.mapM treeOf))
  let binder (head : String) (name : Name) (type body : Expr) : MetaM Json := do
    withLocalDeclD ((← getLCtx).getUnusedName name) type fun x => node head #[x, body.instantiate1 x]
  if let some n := e.nat? <|> e.rawNatLit? then return ← node (toString n) #[]
  if let .forallE name type body _ := e then
    return ← (if e.isArrow then node "→" #[type, body] else binder "∀" name type body)
  if let some (_, .lam name type body _) := e.app2? ``Exists then return ← binder "∃" name type body
  let kinds := (← getFunInfoNArgs e.getAppFn e.getAppNumArgs).paramInfo
  let explicit := (e.getAppArgs.zip kinds).filterMap fun (a, kind) => if kind.isExplicit then some a else none
  match e.getAppFn with
  | .const name _ => node s!"@{name}" explicit
  | .fvar id => node (toString (← id.getUserName)) explicit
  | _ => node "@" #[]

end Worker
