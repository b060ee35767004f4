import Prover.Terms
/-! Theorems that speak of the same things as a goal. -/
open Lean Meta
namespace Worker

/-- The constants of a statement, and each pair of a function and the head of an argument. -/
private partial def features (env : Environment) (e : Expr) (found : Std.HashSet (Name × Name)) :
    Std.HashSet (Name × Name) :=
  match e with
  | .forallE _ domain body info => features env body (if info.isInstImplicit then found else features env domain found)
  | .lam _ _ body _ | .mdata _ body | .proj _ _ body => features env body found
  | .letE _ _ value body _ => features env body (features env value found)
  | _ => e.withApp fun function arguments => Id.run do
    let some info := function.constName?.bind env.find? | return arguments.foldr (features env) found
    let logical := [``Eq, ``Iff, ``And, ``Or, ``Not, ``Ne, ``Exists, ``Bool.true, ``Bool.false,
      ``Decidable.decide, ``OfNat.ofNat, ``ite].contains info.name
    let mut (found, type) := (if logical then found else found.insert (info.name, .anonymous), info.type)
    for argument in arguments do
      if !type.isForall || type.binderInfo.isExplicit then
        found := features env argument found
        if let (false, some inner) := (logical, argument.getAppFn.constName?) then
          found := found.insert (info.name, inner)
      if type.isForall then type := type.bindingBody!
    return found

/-- A theorem's features, and for each whether it is in the part that must match a goal. -/
abbrev LemmaIndex := Array (Name × Array ((Name × Name) × Bool))

private def indexLemmas (env : Environment) (names : Array Name) : LemmaIndex :=
  names.filterMap fun name => do
    guard (wasOriginallyTheorem env name && !isDeniedLemma env name)
    let type := (← env.find? name).type
    let conclusion := type.getForallBody
    let isEquation := conclusion.isEq || conclusion.isAppOfArity ``Iff 2
    let key := features env (if isEquation then conclusion.appFn!.appArg! else conclusion) {}
    return (name, (features env type {}).toArray.map fun feature => (feature, key.isEmpty || key.contains feature))

def importedUnder (env : Environment) (roots : Array Name) : Array Name :=
  (env.header.modules.zip env.header.moduleData).flatMap fun (entry, data) =>
    if roots.contains entry.module.getRoot then data.constNames else #[]

def localConstants (env : Environment) : Array Name :=
  env.toKernelEnv.constants.foldStage2 (fun names name _ => names.push name) #[]

/-- Imported theorems by namespace, and the project's own under `none`. Each part is indexed on
first use, and an elaborator keeps its imports for life. -/
private initialize lemmaIndexes : IO.Ref (Std.HashMap (Option Name) (Thunk LemmaIndex)) ← IO.mkRef {}

/-- The imported theorems that may bear on the goal: the project's, and those in the namespaces of
its constants. -/
def importedLemmas (roots : Array Name) (goal : MVarId) : MetaM (Array LemmaIndex) := do
  let env ← getEnv
  if (← lemmaIndexes.get).isEmpty then
    let mut names : Std.HashMap (Option Name) (Array Name) := {}
    for entry in env.header.modules, data in env.header.moduleData do
      let own := (roots.erase `Mathlib).contains entry.module.getRoot
      for name in data.constNames do
        names := names.alter (if own then none else name.getPrefix) (some <| ·.getD #[] |>.push name)
    lemmaIndexes.set (names.map fun _ names => Thunk.mk fun _ => indexLemmas env names)
  let types : Array Expr ← (← getLCtx).getFVars.mapM (inferType ·)
  let mentioned := ((← statementsOf goal) ++ types).flatMap (·.getUsedConstants)
  let spaces := nameSet (mentioned.flatMap fun name => #[name, name.getPrefix]) |>.insert .anonymous
  let indexes ← lemmaIndexes.get
  return (#[none] ++ spaces.toArray.map some).filterMap (indexes[·]?.map Thunk.get)

/-- Its module, which is empty for the file in hand, and its name as the user knows it. -/
def fullName (env : Environment) (name : Name) : Json :=
  toJson ((env.getModuleIdxFor? name).elim "" (env.header.modules[·.toNat]!.module.toString),
    toString (privateToUserName name))

/-- Which tactics use a theorem without being told. -/
def attributesOf (name : Name) : MetaM (List String) := do
  let simp := (← getSimpTheorems).isLemma (.decl name)
  return (if simp then ["simp"] else []) ++ (if ← isGrindLemma name then ["grind"] else [])

private def succeeds (action : MetaM α) : MetaM Bool :=
  withoutModifyingState <| withCurrHeartbeats <| withTheReader Core.Context ({ · with maxHeartbeats := 100000 }) <|
    tryCatchRuntimeEx (action *> pure true) fun _ => pure false

/-- What a theorem could do at this goal. -/
private def uses (goal : MVarId) (name : Name) : MetaM (List String) := do
  let proof := mkConstWithFreshMVarLevels name
  let conclusion := (← getConstInfo name).type.getForallBody
  let rewrites (reversed : Bool) := do goal.rewrite (← goal.getType) (← proof) reversed
  let isEquation := conclusion.isEq || conclusion.isAppOf ``Iff
  let trials := [
    ("apply", succeeds do guard conclusion.getAppFn.isConst; withReducible (goal.apply (← proof))),
    ("rw", succeeds do guard isEquation; rewrites false),
    ("rw ←", succeeds do guard (isEquation && conclusion.appArg!.getAppFn.isConst); rewrites true),
    ("grind =", succeeds do guard isEquation; findGrindPattern name true),
    ("grind", succeeds (findGrindPattern name false))]
  return (← trials.filterM (·.2)).map (·.1)

private def isOperator (name : Name) :=
  [``HAdd.hAdd, ``HSub.hSub, ``HMul.hMul, ``HMod.hMod, ``HDiv.hDiv, ``LE.le, ``LT.lt, ``Bool.not].contains name

/-- The best `count` theorems: rare features shared with the goal count for, the others against. -/
def lemmasFor (roots : Array Name) (count : Nat) (goal : MVarId) : MetaM Json := do
  let env ← getEnv
  let statements ← statementsOf goal
  let (wanted, aimed) := (statements.foldr (features env) {}, features env statements.back! {})
  let theorems := (← importedLemmas roots goal).foldl (· ++ ·) (indexLemmas env (localConstants env))
  let mut frequency : Std.HashMap (Name × Name) Nat := {}
  for (_, own) in theorems do
    for (feature, _) in own do
      if wanted.contains feature then frequency := frequency.alter feature (some <| ·.getD 0 + 1)
  let scored : Array (Name × Float × Name) := theorems.filterMap fun (name, own) => Id.run do
    let mut (score, topic, rarest) : Float × Name × Nat := (0, .anonymous, theorems.size)
    for (feature, isKey) in own do
      let some times := frequency[feature]?
        | score := score - (if feature.2.isAnonymous then 3 else 1) * (if isKey then 4 else 0.15); continue
      let weight : Float := (if aimed.contains feature then 1 else 0.8) * (if isKey then 1 else 0.4) *
        (if isOperator feature.1 then 0.5 else 1)
      score := score + weight * Float.log (20000 / (times.toFloat + 1))
      if feature.2.isAnonymous && times < rarest then (topic, rarest) := (feature.1, times)
    if score ≤ 0 then return none
    return some (name, score / (own.size.toFloat + 1).pow 0.3 + (if isOwn env roots name then 2 else 0), topic)
  -- Each further theorem on one topic counts for less, so that every constant gets its share.
  let mut (varied, taken) : Array (Name × Float) × NameMap Float := (#[], {})
  for (name, score, topic) in scored.qsort (·.2.1 > ·.2.1) do
    let discount := (taken.find? topic).getD 1
    (varied, taken) := (varied.push (name, score * discount), taken.insert topic (discount * 0.9))
  toJson <$> ((varied.qsort (·.2 > ·.2)).take count).mapM fun (name, score) => do
    return Json.mkObj [("name", ← spelling name), ("full_name", fullName env name),
      ("score", toJson score), ("own", isOwn env roots name), ("unfinished", ← restsOnSorry name),
      ("attributes", toJson (← attributesOf name)), ("uses", toJson (← uses goal name))]

end Worker
