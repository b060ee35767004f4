import Prover.Calls
import Prover.Lemmas
import Prover.Resolution
/-! The built-in prover's questions about a goal. The answers only guide its search. -/
open Lean Meta
namespace Worker

/-- The constants that the goal names, and the user's own that their definitions lead to. -/
private def reachedFrom (roots : Array Name) (direct : NameSet) : MetaM (Array Name) := do
  let env ← getEnv
  let mut (pending, seen, found) := (direct.toList, direct, #[])
  while found.size < 400 do
    let name :: rest := pending | break
    (pending, found) := (rest, found.push name)
    -- A rule may have another predicate as a premise.
    for rule in (predicate? env name).filter (fun _ => isOwn env roots name) |>.elim [] (·.ctors) do
      for next in (← getConstInfo rule).type.getUsedConstants do
        if isOwnPredicate env roots next && !seen.contains next then (pending, seen) := (pending ++ [next], seen.insert next)
    unless isOwn env roots name && (← isUnfoldable name) do continue
    let equation ← if ← isRecursiveDefinition name then getUnfoldEqnFor? name else pure none
    let body ← equation.elim ((valueOf · |>.get!) <$> getConstInfo name) ((·.type) <$> getConstInfo ·)
    for next in body.getUsedConstants do
      if isOwn env roots next && !seen.contains next then (pending, seen) := (pending ++ [next], seen.insert next)
  return found

/-- Whether a function's equations match on constructors. Its type may have just one. -/
private def isByCases (name : Name) : MetaM Bool := do
  let some #[equation] ← getEqnsFor? name | return true
  forallTelescope (← getConstInfo equation).type fun _ statement =>
    return statement.eq?.any fun (_, call, _) => call.getAppArgs.any (!·.isFVar)

private def definitionOf (roots : Array Name) (direct : NameSet) (name : Name) : MetaM (Option Json) := do
  let env ← getEnv
  unless ← isUnfoldable name do return none
  let own := isOwn env roots name
  -- Unfolding these would expose a type's implementation.
  if !own && isSealed env roots name.getPrefix && (name.getPrefix == ``Rat || !shipsWithLean env name) then return none
  let recursive ← isRecursiveDefinition name
  return some <| .mkObj [("name", ← spelling name), ("own", own), ("recursive", recursive),
    ("by_cases", toJson (← pure recursive <&&> (pure !own <||> isByCases name))),
    ("direct", direct.contains name), ("reducible", ← isReducible name),
    ("is_proposition", (← getConstInfo name).type.getForallBody.isProp)]

/-- The methods that the goal calls at instances of the user's, and the definitions behind them. -/
private def methodsIn (roots : Array Name) (statements : Array Expr) : MetaM (Array String) := do
  let env ← getEnv
  let constants := statements.flatMap (·.getUsedConstants)
  let instances ← constants.filterM fun name => pure (isOwn env roots name) <&&> isInstance name
  if instances.isEmpty then return #[]
  let isCalled (name : Name) := (env.getProjectionFnInfo? name).any fun info =>
    info.fromClass && statements.any fun statement => Option.isSome <| statement.find? fun e =>
      e.isAppOfArity name (info.numParams + 1) && e.appArg!.getUsedConstants.any instances.contains
  let methods ← constants.filterM fun name => pure (isCalled name) <&&> do
    return !(← getConstInfo name).type.getForallBody.getAppFn.constName?.any (isClass env)
  let behind ← (instances.filterMap fun name => env.find? name >>= valueOf).flatMap (·.getUsedConstants)
    |>.filterM fun name => pure (isOwn env roots name) <&&> isUnfoldable name
  (methods ++ behind).toList.eraseDups.toArray.mapM spelling

/-- The user's theorems that speak of one of the predicates, directly or through a definition. -/
private def lemmasAbout (roots : Array Name) (predicates : Array String) : MetaM Json := do
  let env ← getEnv
  let names := importedUnder env (roots.erase `Mathlib) ++ localConstants env
  toJson <$> names.filterMapM fun name => do
    unless wasOriginallyTheorem env name && !isDeniedLemma env name && (← findDeclarationRanges? name).isSome do return none
    let constants ← reachedFrom roots (nameSet (← getConstInfo name).type.getUsedConstants)
    let mentioned := (constants.filter (isOwnPredicate env roots)).map toString
    unless mentioned.any predicates.contains do return none
    some <$> describeLemma roots name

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
    ("sealed", info.any (isSealed env roots ·.name) && !(← isProp type)),
    ("constants", toJson (type.getUsedConstants.map toString)),
    ("variables", toJson (← variablesOf type)), ("takes_lambda", type.getAppArgs.any (·.isLambda)),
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
  let (env, statements) := (← getEnv, ← statementsOf goal)
  let direct := nameSet (statements.flatMap (·.getUsedConstants))
  let reached ← reachedFrom roots direct
  let predicates ← (reached.filter (isOwnPredicate env roots)).mapM fun name => return (toString name, toJson (← spelling name))
  return .mkObj [("predicates", .mkObj predicates.toList), ("methods", toJson (← methodsIn roots statements)),
    ("hidden", toJson hidden), ("locals", toJson locals), ("target", .mkObj (← shapeOf roots target)),
    ("binders", toJson binders), ("conjuncts", conjuncts target),
    ("inner", toJson (← inner.mapM fun type => return Json.mkObj (("is_proof", toJson (← isProp type)) :: (← shapeOf roots type)))),
    ("has_let", context.any (·.isLet)),
    ("has_equality_test", context.any fun entry => [``BEq, ``DecidableEq].any entry.type.isAppOf),
    ("constants", toJson (direct.toArray.map toString)),
    ("definitions", toJson (← reached.filterMapM (definitionOf roots direct))), ("recursions", toJson (← recursionsIn goal))]

private initialize importedUnfinished : IO.Ref (Option (Array Name)) ← IO.mkRef none

/-- The constants of the project's imported modules that rest on `sorry`. They are found once. -/
private def unfinishedImports (roots : Array Name) : MetaM (Array Name) := do
  if let some known ← importedUnfinished.get then return known
  let found ← (importedUnder (← getEnv) roots).filterM (restsOnSorry ·)
  importedUnfinished.set found
  return found

/-- Whether the goal reaches definitions of the user's, and no theorem of theirs speaks of one. -/
private def isUnstudied (roots : Array Name) (goal : MVarId) : MetaM Bool := do
  let env ← getEnv
  let reached ← reachedFrom roots (nameSet ((← statementsOf goal).flatMap (·.getUsedConstants)))
  let own ← reached.filterM fun name => pure (isOwn env roots name) <&&> isUnfoldable name
  pure !own.isEmpty <&&> (localConstants env ++ importedUnder env (roots.erase `Mathlib)).allM fun name => do
    unless wasOriginallyTheorem env name && (← getConstVal name).type.getUsedConstants.any own.contains do return true
    return (← findDeclarationRanges? name).isNone || isReservedName env name || (privateToUserName name).isInternalDetail

/-- Which of `tactics` exist here, and the unfinished theorems that `simp` or `grind` use unasked. -/
private def surroundings (roots : Array Name) (tactics : Array String) (goal : MVarId) : MetaM Json := do
  let env ← getEnv
  let implicit ← ((← unfinishedImports roots) ++ localConstants env).filterMapM fun name => do
    let attributes ← attributesOf name
    if attributes.isEmpty || !wasOriginallyTheorem env name || !(← restsOnSorry name) then return none
    some <$> describeLemma roots name
  return .mkObj [("tactics", toJson (tactics.filter (Parser.runParserCategory env `tactic · |>.isOk))),
    ("implicit", toJson implicit), ("unstudied", ← isUnstudied roots goal)]

/-- With `warm`, only build the indexes that the question needs, which cannot be cancelled. -/
def Frame.inspect (frame : Frame) (token : IO.CancelToken) (request : Json) : IO Reply := do
  let roots := (← field (Array String) request "roots").map (·.toName)
  let answer ← frame.ask token fun goal => do
    let (context, hidden) ← nameHidden
    let goal ← withLCtx' context (Expr.mvarId! <$> mkFreshExprMVar (← goal.getType))
    goal.withContext <| withCoreNotation do
      match ← field String request "about", ← field (Option Bool) request "warm" with
      | "surroundings", some true => unfinishedImports roots *> pure Json.null
      | "surroundings", _ => surroundings roots (← field (Array String) request "tactics") goal
      | "eliminations", _ => eliminationsIn roots goal
      | "motives", _ => motivesFor goal (← field String request "variable").toName
      | "theory", _ => lemmasAbout roots (← field (Array String) request "predicates")
      | "resolutions", _ =>
        resolutionsOf roots (← field String request "mode") (← field (Array String) request "lemmas")
          (← field Nat request "heartbeats") goal
      | "calls", _ => callsIn roots goal
      | "statements", _ => toJson <$> (← statementsOf goal).mapM tree
      | _, _ => viewOf roots hidden goal
  return { fields := [("answer", answer)] }

end Worker
