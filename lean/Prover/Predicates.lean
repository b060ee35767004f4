import Prover.Terms
/-! The ways to take a goal's hypotheses and variables apart: patterns, inversion and induction. -/
open Lean Meta
namespace Worker

/-- An inductively defined proposition that is neither a connective nor a structure. -/
def predicate? (env : Environment) (name : Name) : Option InductiveVal := do
  let .inductInfo info ← env.find? name | none
  guard (info.type.getForallBody.isProp && !isStructure env name)
  guard ![``Eq, ``HEq, ``Or, ``Exists, ``True, ``False, ``Nonempty, ``Nat.le].contains name
  return info

def isOwnPredicate (env : Environment) (roots : Array Name) (name : Name) : Bool :=
  (predicate? env name).isSome && isOwn env roots name

/-- A proposition with the negation or the user's definitions at its head unfolded. -/
partial def exposed (roots : Array Name) (e : Expr) : MetaM Expr := do
  let e ← whnfCore (← instantiateMVars e)
  let some name := e.getAppFn.constName? | return e
  unless name == ``Not || name == ``Ne || isOwn (← getEnv) roots name do return e
  (← unfoldDefinition? e).elim (pure e) (exposed roots)

/-- The constructor at the head of a term and its fields. `n + 1` and numerals count. -/
def constructed? (e : Expr) : MetaM (Option (Name × Array Expr)) := do
  let e := (← instantiateMVars e).consumeMData
  if let some (n, k + 1) ← isOffset? e then
    return some (``Nat.succ, #[if k == 0 then n else mkNatAdd n (toExpr k)])
  return (← constructorApp? e).map fun (info, arguments) => (info.name, arguments.extract info.numParams)

/-- Whether the two terms have different constructors at some place. -/
partial def clashes (a b : Expr) : MetaM Bool := do
  if let (some m, some n) := (a.nat?, b.nat?) then return m != n
  let (some (f, xs), some (g, ys)) := (← constructed? a, ← constructed? b) | return false
  pure (f != g) <||> (xs.zip ys).anyM fun (x, y) => clashes x y

/-- Whether unifying the two may come to an equation that substitution cannot solve. -/
private partial def sticks (a b : Expr) : MetaM Bool := do
  if a.isFVar || b.isFVar then return false
  let (some (f, xs), some (g, ys)) := (← constructed? a, ← constructed? b) | return true
  pure (f == g) <&&> (xs.zip ys).anyM fun (x, y) => sticks x y

/-- The number of constructors at the top of a term. Tuples count for nothing. -/
private partial def weight (e : Expr) : MetaM Nat := do
  if let some n := e.nat? then return n + 1
  let some (name, fields) ← constructed? e | return 0
  fields.foldlM (fun sum field => (sum + ·) <$> weight field) (!isStructure (← getEnv) name.getPrefix).toNat

/-- The subterms of `term` that stand where `pattern` has a variable. -/
private partial def bindings (pattern term : Expr) : MetaM (Array (Expr × Expr)) := do
  if pattern.isFVar then return #[(pattern, term)]
  let (some (_, xs), some (_, ys)) := (← constructed? pattern, ← constructed? term) | return #[]
  (xs.zip ys).flatMapM fun (x, y) => bindings x y

def variablesOf (e : Expr) : MetaM (Array String) :=
  (collectFVars {} e).fvarIds.mapM fun id => toString <$> id.getUserName

/-- An alternative of `cases … with` or `induction … with`. -/
private structure Alternative where
  label : String
  /-- A name for each explicit field. -/
  fields : Array String
  /-- The number of its induction hypotheses. -/
  hypotheses : Nat
  /-- For each index: how it compares with the conclusion, and whether all recursive premises have
  a smaller one. -/
  clashes : Array Bool
  sticks : Array Bool
  shrinks : Array Bool
  deriving ToJson

private def alternatives (info : InductiveVal) (type : Expr) : MetaM (Array Alternative) := do
  let indices := type.getAppArgs.extract info.numParams
  info.ctors.toArray.mapM fun name => do
    let rule := mkAppN (.const name type.getAppFn.constLevels!) (type.getAppArgs.extract 0 info.numParams)
    forallTelescope (← inferType rule) fun fields conclusion => do
      let pairs := (conclusion.getAppArgs.extract info.numParams).zip indices
      let (patterns, terms) := (← pairs.flatMapM fun (pattern, term) => bindings pattern term).unzip
      let premises := (← fields.mapM (inferType ·)).filter fun type => info.all.any type.getForallBody.isAppOf
      let shrinks ← indices.mapIdxM fun i index => premises.allM fun premise =>
        forallTelescope (premise.replaceFVars patterns terms) fun _ body => do
          let next := body.getAppArgs.getD (info.numParams + i) index
          -- The middle of a chain has no weight, and may yet be anything.
          let isPart := !next.isFVar || !fields.contains next || pairs[i]!.1.containsFVar next.fvarId!
          return isPart && (← weight next) < (← weight index)
      -- A variable may occur twice in the conclusion, as in a rule of reflexivity.
      let pairs ← pairs.mapIdxM fun i (pattern, term) => do
        let (xs, values) := (← (pairs.extract 0 i).flatMapM (bindings.uncurry ·)).unzip
        return (pattern.replaceFVars xs values, term)
      let names ← fields.filterMapM fun field => do
        let entry ← field.fvarId!.getDecl
        unless entry.binderInfo.isExplicit do return none
        if !entry.userName.hasMacroScopes then return some entry.userName.toString
        return if ← isProp entry.type then "h" else "x"
      return { label := (Name.mkSimple name.getString!).toString, fields := names, hypotheses := premises.size, shrinks
               clashes := ← pairs.mapM (clashes.uncurry ·), sticks := ← pairs.mapM (sticks.uncurry ·) }

/-- A hypothesis of an inductive predicate, or a variable of an inductive type. -/
private def subject (roots : Array Name) (entry : LocalDecl) : MetaM (Option Json) := do
  let env ← getEnv
  let type ← whnfR entry.type
  let some (.inductInfo info) := type.getAppFn.constName?.bind env.find? | return none
  let isProof ← isProp type
  if isStructure env info.name || isSealed env roots info.name || isProof && (predicate? env info.name).isNone then
    return none
  let indices ← (type.getAppArgs.extract info.numParams).mapM fun index => do
    return Json.mkObj [("text", ← oneLine index), ("is_variable", index.isFVar), ("weight", ← weight index),
      ("is_pattern", (← constructed? index).isSome), ("variables", toJson (← variablesOf index))]
  return some <| .mkObj [("name", entry.userName.toString), ("type", info.name.toString), ("is_proof", isProof),
    ("own", isOwn env roots info.name), ("recursive", info.isRec), ("is_mutual", info.all.length > 1 || info.isNested),
    ("parameters", toJson (← (type.getAppArgs.extract 0 info.numParams).flatMapM variablesOf)),
    ("indices", toJson indices), ("alternatives", toJson (← alternatives info type))]

private def isSubstitution (e : Expr) : Bool :=
  e.eq?.any fun (_, a, b) => [(a, b), (b, a)].any fun (x, term) => x.isFVar && !term.containsFVar x.fvarId!

/-- A proposition's connectives: `[head, parts…]`, where a leaf is a name to give it, or `rfl`. -/
partial def connectives (e : Expr) : MetaM Json := do
  match_expr e with
  | And a b => return .arr #["And", ← connectives a, ← connectives b]
  | Or a b => return .arr #["Or", ← connectives a, ← connectives b]
  | Exists type body =>
    let name := if body.isLambda then body.bindingName!.eraseMacroScopes else `x
    withLocalDeclD name type fun x => do
      return .arr #["Exists", toJson (if name.isInternal then "x" else name.toString), ← connectives (body.beta #[x])]
  | _ => return if isSubstitution e then "rfl" else "h"

/-- `fun xs => h …`, with `rfl` for each premise that is an equation between constructors. -/
private def specialized (entry : LocalDecl) : MetaM (Option Json) := withoutModifyingMCtx do
  let (arguments, kinds, _) ← forallMetaTelescope entry.type
  let mut solved := #[]
  for argument in arguments do
    let some (_, a, b) := (← inferType argument).eq? | continue
    if ← (pure (a == b) <||> (Option.isSome <$> constructed? a)) <&&> withReducible (isDefEq a b) then
      solved := solved.push argument
  let some last := solved.back? | return none
  let count := arguments.idxOf last + 1
  let isSpelt := (kinds.extract 0 count).any (!·.isExplicit)
  let slots ← (arguments.extract 0 count).mapM fun argument => do
    if solved.contains argument then return "rfl"
    if ← argument.mvarId!.isAssigned then return "_"
    if ← isProof argument then return "h"
    return (← argument.mvarId!.getDecl).userName.eraseMacroScopes.toString
  return some <| .mkObj [("name", entry.userName.toString), ("slots", toJson slots), ("has_implicit", isSpelt)]

/-- Whether a recursive function of the user's is applied to a constructor in `e`. -/
private def computes (roots : Array Name) (e : Expr) : MetaM Bool := do
  let (env, found) := (← getEnv, ← IO.mkRef false)
  e.forEachWhere (fun e => e.isApp && e.getAppFn.constName?.any (isOwn env roots)) fun call => do
    if ← isRecursiveDefinition call.getAppFn.constName! then
      if ← call.getAppArgs.anyM fun a => pure !a.hasLooseBVars <&&> (Option.isSome <$> constructed? a) then found.set true
  found.get

def eliminationsIn (roots : Array Name) (goal : MVarId) : MetaM Json := do
  let entries := (← getLCtx).decls.toArray.filterMap id
  let proofs ← entries.filterM (isProp ·.type)
  let named (entry : LocalDecl) (value : Json) := toJson (entry.userName.toString, value)
  let compounds ← proofs.filterMapM fun entry => do
    let tree ← connectives entry.type
    return if tree matches .str _ then none else some (named entry tree)
  let equations ← proofs.filterMapM fun entry => do
    if isSubstitution entry.type then return some (named entry "substitution")
    let some (_, a, b) := entry.type.eq? | return none
    let (left, right) := ((← constructed? a).isSome, (← constructed? b).isSome)
    if left && right then return some (named entry "injection")
    return if (left || right) && [a, b].any (·.isAppOf ``HAppend.hAppend) then some (named entry "simplification") else none
  let computing := (← proofs.filterM (computes roots ·.type)).map (·.userName.toString)
  return .mkObj [("subjects", toJson (← entries.filterMapM (subject roots))), ("compounds", toJson compounds),
    ("equations", toJson equations), ("specializations", toJson (← proofs.filterMapM specialized)),
    ("computing", toJson (if ← computes roots (← goal.getType) then computing.push "⊢" else computing))]

/-- Restate `e` about `new` in place of `old`, changing each function for the one of its mutual
block that fits. -/
private partial def restated (old new e : Expr) : MetaM Expr := do
  if e == old then return new
  unless e.containsFVar old.fvarId! do return e
  if let .forallE name type body kind := e then
    return ← withLocalDecl name kind (← restated old new type) fun x => do
      mkForallFVars #[x] (← restated old new (body.instantiate1 x))
  let info ← getConstInfo (← e.getAppFn.constName?.getDM failure)
  let kinds := (← getFunInfoNArgs e.getAppFn e.getAppNumArgs).paramInfo
  let arguments ← ((e.getAppArgs.zip kinds).filter (·.2.isExplicit)).mapM (restated old new ·.1)
  (info.name :: info.all).firstM (mkAppM · arguments)

/-- For induction on a variable of a mutual or nested type: its recursor, and for each further
motive the target restated, or else asserted of the members. -/
def motivesFor (goal : MVarId) (name : Name) : MetaM Json := do
  let entry ← getLocalDeclFromUserName name
  let type ← whnfR entry.type
  let recursor ← getConstInfoRec (mkRecName type.getAppFn.constName!)
  let target ← goal.getType
  let levels := (if recursor.levelParams.length > type.getAppFn.constLevels!.length then [Level.zero] else []) ++ type.getAppFn.constLevels!
  let rest ← inferType (mkAppN (.const recursor.name levels) (type.getAppArgs.extract 0 recursor.numParams))
  forallBoundedTelescope rest recursor.numMotives fun motives _ => do
    let found ← motives.filterMapM fun motive => do
      let other := (← inferType motive).bindingDomain!
      if ← isDefEq other type then return none
      let guess ← withLocalDeclD (← freshName `x) other fun x => do
        let members := do
          mkForallFVars #[entry.toExpr] (← mkArrow (← mkAppM ``Membership.mem #[x, entry.toExpr]) target)
        mkLambdaFVars #[x] (← restated entry.toExpr x target <|> members <|> pure (mkConst ``True))
      return some (toString (← motive.fvarId!.getUserName), ← oneLine guess)
    return .mkObj [("recursor", ← spelling recursor.name), ("motives", toJson found)]

end Worker
