import Prover.Calls
import Prover.Lemmas
/-! The built-in prover's questions about a goal. The answers only guide its search. -/
open Lean Meta
namespace Worker

/-- The definitions that the goal names, and the user's own that those lead to. -/
private def definitionsIn (roots : Array Name) (goal : MVarId) : MetaM (Array Json) := do
  let env ← getEnv
  let direct := nameSet ((← statementsOf goal).flatMap (·.getUsedConstants))
  let mut (pending, seen, found) := (direct.toList, direct, #[])
  while found.size < 200 do
    let name :: rest := pending | break
    pending := rest
    unless ← isUnfoldable name do continue
    let own := isOwn env roots name
    -- Unfolding these would expose a type's implementation.
    if !own && isSealed env roots name.getPrefix && (name.getPrefix == ``Rat || !shipsWithLean env name) then continue
    let recursive ← isRecursiveDefinition name
    found := found.push <| Json.mkObj [("name", ← spelling name), ("own", own), ("recursive", recursive),
      ("by_cases", recursive && (← (if recursive && own then getEqnsFor? name else pure none)).all (·.size > 1)),
      ("direct", direct.contains name), ("reducible", ← isReducible name)]
    unless own do continue
    let equation ← if recursive then getUnfoldEqnFor? name else pure none
    let body ← equation.elim ((valueOf · |>.get!) <$> getConstInfo name) ((·.type) <$> getConstInfo ·)
    for next in body.getUsedConstants do
      if isOwn env roots next && !seen.contains next then (pending, seen) := (pending ++ [next], seen.insert next)
  return found

/-- Calls of recursive functions, outside binders. -/
private def recursionsIn (goal : MVarId) : MetaM (Array String) := do
  let found ← IO.mkRef (#[] : Array Expr)
  for statement in (← statementsOf goal).reverse do
    statement.forEachWhere (fun e => e.isApp && !e.hasLooseBVars) fun call => do
      let some name := call.getAppFn.constName? | return
      if (← isRecursiveDefinition name) && call.getAppArgs.any (·.isFVar) && !(← inferType call).isForall then
        found.modify fun all => if all.contains call then all else all.push call
  (← found.get).mapM oneLine

private def shapeOf (roots : Array Name) (type : Expr) : MetaM (List (String × Json)) := do
  let env ← getEnv
  let info := (← whnfR type).getAppFn.constName?.bind env.find?
  let (cases, recursive) := if let some (.inductInfo info) := info then (info.ctors.length, info.isRec) else (0, false)
  return [("head", headOf type), ("text", ← oneLine type), ("cases", cases), ("recursive", recursive),
    ("constructors", toJson (← (if let some (.inductInfo info) := info then info.ctors else []).mapM spelling)),
    ("sealed", info.any (isSealed env roots ·.name) && !(← isProp type)),
    ("constants", toJson (type.getUsedConstants.map toString)),
    ("witness", if let some (_, .lam name ..) := type.app2? ``Exists then name.eraseMacroScopes.toString else ""),
    ("branches", (type.find? fun e => !e.hasLooseBVars && e.isApp &&
      (e.isIte || e.isDIte || (isMatcherAppCore env e))).isSome)]

private partial def conjuncts (e : Expr) : Nat := (e.and?.map (conjuncts ·.2 + 1)).getD 1

private def viewOf (roots : Array Name) (hidden : Array String) (goal : MVarId) : MetaM Json := do
  let target ← goal.getType
  let locals ← (← getLCtx).getFVars.filterMapM fun entry => do
    let type ← inferType entry
    if (← isClass? type).isSome || type.isSort then return none
    return some <| Json.mkObj <| [("name", toJson (← oneLine entry)), ("is_proof", toJson (← isProp type))] ++ (← shapeOf roots type)
  let binders ← forallTelescope target fun entries _ => do
    let mut (context, names) := (← goal.getDecl).lctx |> (·, #[])
    for entry in entries do
      let wanted ← if ← isProof entry then pure `h else entry.fvarId!.getUserName
      let name ← withLCtx' context (freshName wanted)
      (context, names) := (context.mkLocalDecl entry.fvarId! name default, names.push name.toString)
    return names
  let inner := match_expr target with
    | Exists type _ => some type
    | Eq type _ _ => some type
    | _ => none
  let context := (← getLCtx).decls.toArray.filterMap id
  return .mkObj [("hidden", toJson hidden), ("locals", toJson locals), ("target", .mkObj (← shapeOf roots target)),
    ("binders", toJson binders), ("conjuncts", conjuncts target),
    ("inner", toJson (← inner.mapM fun type => return Json.mkObj (("is_proof", toJson (← isProp type)) :: (← shapeOf roots type)))),
    ("has_let", context.any (·.isLet)),
    ("has_equality_test", context.any fun entry => [``BEq, ``DecidableEq].any entry.type.isAppOf),
    ("constants", toJson ((← statementsOf goal).flatMap (·.getUsedConstants) |>.map toString)),
    ("definitions", toJson (← definitionsIn roots goal)), ("recursions", toJson (← recursionsIn goal))]

private initialize importedUnfinished : IO.Ref (Option (Array Name)) ← IO.mkRef none

/-- The constants of the project's imported modules that rest on `sorry`. They are found once. -/
private def unfinishedImports (roots : Array Name) : MetaM (Array Name) := do
  if let some known ← importedUnfinished.get then return known
  let found ← (importedUnder (← getEnv) roots).filterM (restsOnSorry ·)
  importedUnfinished.set found
  return found

/-- Which of `tactics` exist here, and the unfinished theorems that `simp` or `grind` use unasked. -/
private def surroundings (roots : Array Name) (tactics : Array String) : MetaM Json := do
  let env ← getEnv
  let implicit ← ((← unfinishedImports roots) ++ localConstants env).filterMapM fun name => do
    let attributes ← attributesOf name
    if attributes.isEmpty || !wasOriginallyTheorem env name || !(← restsOnSorry name) then return none
    return some <| Json.mkObj [("name", ← spelling name), ("full_name", fullName env name),
      ("own", true), ("unfinished", true), ("attributes", toJson attributes), ("uses", .arr #[])]
  return .mkObj [("tactics", toJson (tactics.filter (Parser.runParserCategory env `tactic · |>.isOk))),
    ("implicit", toJson implicit)]

/-- With `warm`, only build the indexes that the question needs, which cannot be cancelled. -/
def Frame.inspect (frame : Frame) (token : IO.CancelToken) (request : Json) : IO Reply := do
  let roots := (← field (Array String) request "roots").map (·.toName)
  let answer ← frame.ask token fun goal => do
    let (context, hidden) ← nameHidden
    let goal ← withLCtx' context (Expr.mvarId! <$> mkFreshExprMVar (← goal.getType))
    goal.withContext <| withCoreNotation do
      match ← field String request "about", ← field (Option Bool) request "warm" with
      | "surroundings", some true => unfinishedImports roots *> pure Json.null
      | "lemmas", some true => (toJson ·.size) <$> importedLemmas roots goal
      | "surroundings", _ => surroundings roots (← field (Array String) request "tactics")
      | "calls", _ => callsIn roots goal
      | "statements", _ => toJson <$> (← statementsOf goal).mapM tree
      | "lemmas", _ => lemmasFor roots (← field Nat request "count") goal
      | _, _ => viewOf roots hidden goal
  return { fields := [("answer", answer)] }

end Worker
