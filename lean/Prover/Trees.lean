import Prover.Terms
/-! A goal as trees, for the prover's arithmetic. -/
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

/-- The goal's context and conclusion as trees. Inaccessible locals are given names. -/
def Frame.terms (frame : Frame) (token : IO.CancelToken) : IO Reply := frame.ask token fun goal => do
  let named ← goal.exposeNames
  let renamed := (← named.getDecl).lctx.decls.toArray.filterMap (·.map (·.userName)) !=
    (← getLCtx).decls.toArray.filterMap (·.map (·.userName))
  named.withContext <| withCoreNotation do
    let context ← (← getLCtx).decls.toArray.filterMap id |>.mapM fun entry => do
      let proof ← isProp entry.type
      return Json.arr #[toString entry.userName, proof, ← treeOf (if proof then entry.type else entry.toExpr)]
    return { fields := [("context", toJson context), ("target", ← treeOf (← named.getType)), ("renamed", renamed)] }

end Worker
