import Prover.Predicates
/-!
Resolution with constructors, hypotheses and lemmas. One premise may determine what another needs,
so the search has to unify, which only Lean can do. The answers are the text of proof terms.
-/
open Lean Meta
namespace Worker

/-- A statement read as a rule. `sides` leads through its conjunctions and equivalences. -/
private structure Clause where
  source : Expr
  sides : List Bool
  /-- The constant or variable at the head of its conclusion. -/
  head : Expr
  /-- Whether the definition in its conclusion stays folded. -/
  folded : Bool
  isFact : Bool

private def headKey (e : Expr) : Expr := if let .const name _ := e.getAppFn then .const name [] else e.getAppFn

/-- Apply a proof to metavariables. Returns the new proof, its premises and its conclusion. -/
private partial def applied (roots : Array Name) (folded : Bool) (sides : List Bool) (proof type : Expr)
    (premises : Array Expr := #[]) : MetaM (Expr × Array Expr × Expr) := do
  let (arguments, _, body) ← forallMetaTelescope type
  -- An equation that generalising an index left settles at once what the other premises are about.
  let (equations, others) := Array.partition (·.2) <| ← (← arguments.filterM (isProof ·)).mapM fun premise => do
    return (premise, (← inferType premise).eq?.any fun (_, a, b) => a.isApp && a.getAppFn.isConst && a.getAppFn == b.getAppFn)
  let (proof, premises) := (mkAppN proof arguments, equations.map (·.1) ++ premises ++ others.map (·.1))
  let body ← if folded then pure body else exposed roots body
  match body.app2? ``And, body.iff?, sides with
  | some (a, b), _, side :: rest =>
    applied roots folded rest (mkApp3 (mkConst (if side then ``And.left else ``And.right)) a b proof) (if side then a else b) premises
  | _, some (a, b), side :: rest =>
    let implication ← if side then mkArrow a b else mkArrow b a
    applied roots folded rest (mkApp3 (mkConst (if side then ``Iff.mp else ``Iff.mpr)) a b proof) implication premises
  | _, _, _ => if body.isForall then applied roots folded sides proof body premises else return (proof, premises, body)

private def Clause.instantiate (roots : Array Name) (clause : Clause) : MetaM (Expr × Array Expr × Expr) := do
  let proof ← clause.source.constName?.elim (pure clause.source) mkConstWithFreshMVarLevels
  applied roots clause.folded clause.sides proof (← inferType proof)

private partial def clausesOf (roots : Array Name) (source : Expr) (sides : List Bool := []) : MetaM (Array Clause) :=
  withoutModifyingMCtx do
    let read (folded : Bool) : MetaM Clause := do
      let clause : Clause := { source, sides, head := source, folded, isFact := false }
      let (_, premises, conclusion) ← clause.instantiate roots
      return { clause with head := headKey conclusion, isFact := premises.isEmpty }
    let clause ← read false
    let mut found := #[clause]
    if sides.isEmpty && (← inferType source).getForallBody.getAppFn.isConst then
      let folded ← read true
      if folded.head != clause.head then found := found.push folded
    if [``And, ``Iff].any clause.head.isConstOf && sides.length < 3 then
      found := found ++ (← clausesOf roots source (sides ++ [true])) ++ (← clausesOf roots source (sides ++ [false]))
    return found

private structure Program where
  roots : Array Name
  hypotheses : Array Clause
  lemmas : Array Clause
  /-- The count of heartbeats at which the search ends. -/
  stop : Nat
  /-- The heartbeats for one unification, which may set out to evaluate a function. -/
  patience : Nat
  /-- Whether the depth limit has cut a branch off. -/
  isCut : IO.Ref Bool

private abbrev SearchM := ReaderT Program MetaM

private def isSpent : SearchM Bool := return (← IO.getNumHeartbeats) > (← read).stop

private def unifies (a b : Expr) : SearchM Bool := do
  if ← clashes a b then return false
  let (limit, now) := ((← read).patience, ← IO.getNumHeartbeats)
  monadLift (m := MetaM) <| tryCatchRuntimeEx
    (withTheReader Core.Context ({ · with initHeartbeats := now, maxHeartbeats := limit }) (isDefEq a b))
    fun _ => pure false

private def constructorsOf (head : Expr) : MetaM (Array Clause) := do
  let some (.inductInfo info) := head.constName?.bind (← getEnv).find? | return #[]
  if info.name == ``Nat.le then return #[]
  return info.ctors.toArray.map fun name => { source := .const name [], sides := [], head, folded := true, isFact := false }

/-- Facts first, since they end a branch, and lemmas last. -/
private def candidates (heads : List Expr) (assumedOnly := false) : SearchM (Array Clause) := do
  let fitting (clauses : Array Clause) := clauses.filter (heads.contains ·.head)
  let (facts, rules) := (fitting (← read).hypotheses).partition (·.isFact)
  if assumedOnly then return facts ++ rules
  -- A lemma that concludes any equation at all is for forward steps.
  let lemmas := (fitting (← read).lemmas).filter fun clause => clause.isFact || !clause.head.isConstOf ``Eq
  return facts ++ rules ++ (← heads.toArray.flatMapM (constructorsOf ·)) ++ lemmas

private def isConnective (e : Expr) := [``And, ``Or, ``Exists, ``Iff].any e.isAppOf

/-- What a proof may leave to be proved: nothing, side conditions, or any goal. -/
private inductive Leniency | none | conditions | any
  deriving BEq

private structure Pending where
  goal : Expr
  depth : Nat
  /-- The statements that it serves to prove. -/
  above : List Expr := []
  /-- Whether a constructor asks for it. Otherwise its variables are not worth enumerating. -/
  isField : Bool := true

private def isCondition (type : Expr) : SearchM Bool := do
  let (env, roots) := (← getEnv, (← read).roots)
  return !(← exposed roots type).getForallBody.getUsedConstants.any (isOwnPredicate env roots)

private def isAbsurd (type : Expr) : MetaM Bool :=
  pure type.isFalse <||> type.eq?.elim (pure false) fun (_, a, b) => clashes a b

mutual
/-- Call `found` with the goals left by each proof of `pending`, until it returns `true`. -/
private partial def solve (leniency : Leniency) (pending : List Pending) (left : Array Expr)
    (found : Array Expr → SearchM Bool) : SearchM Bool := do
  let first :: rest := pending | found left
  if ← isSpent then return false
  if ← first.goal.mvarId!.isAssigned then return ← solve leniency rest left found
  let type := (← instantiateMVars (← inferType first.goal)).headBeta
  if first.above.contains type || (← isAbsurd type) && !type.isFalse then return false
  let (before, reached) := (← getMCtx, ← IO.mkRef false)
  -- How a goal without metavariables is proved is nothing to the others.
  if !type.hasExprMVar then
    if ← closes first then return ← solve leniency rest left found
    if leniency == .none then return false
  let next (left : Array Expr) := reached.set true *> solve leniency rest left found
  let condition ← isCondition type
  if type.hasExprMVar || !condition || first.above.isEmpty then
    if ← expand leniency first left next then return true
  setMCtx before
  let isReached ← reached.get
  let mayLeave := if condition then leniency != .none && !isReached else leniency == .any
  pure (mayLeave && left.size < 4 && !first.above.isEmpty) <&&> notM (isAbsurd type) <&&>
    solve leniency rest (left.push first.goal) found

private partial def closes (pending : Pending) : SearchM Bool := do
  let before ← getMCtx
  expand .none pending #[] (fun _ => pure true) <||> (setMCtx before *> pure false)

/-- Try each clause whose conclusion unifies with the goal. -/
private partial def expand (leniency : Leniency) (pending : Pending) (left : Array Expr)
    (found : Array Expr → SearchM Bool) : SearchM Bool := do
  let program ← read
  let stated := (← instantiateMVars (← inferType pending.goal)).headBeta
  let (type, above, before) := (← exposed program.roots stated, stated :: pending.above, ← getMCtx)
  if type.isForall then
    for clause in program.hypotheses do
      if clause.sides.isEmpty && (← unifies (← inferType clause.source) stated) then
        pending.goal.mvarId!.assign clause.source
        if ← found left then return true
        setMCtx before
  let isConcrete ← type.getAppArgs.anyM (Option.isSome <$> constructed? ·)
  let isBlind := type.hasExprMVar && !pending.isField && !isConcrete && !type.isEq && !isConnective type
  let mut matching := #[]
  for clause in ← candidates [headKey stated, headKey type].eraseDups isBlind do
    let (proof, premises, conclusion) ← clause.instantiate program.roots
    if ← unifies conclusion (if clause.head == headKey type then type else stated) then
      pending.goal.mvarId!.assign proof
      if premises.isEmpty && !stated.hasExprMVar then return ← found left
      matching := matching.push (← getMCtx, premises, ← isConstructorApp proof)
    setMCtx before
  for (state, premises, isField) in matching do
    -- A constructor that has no rival costs no depth.
    let isFree := isField && (isConnective type || isConcrete && matching.size == 1 && leniency != .any)
    let cost := (!isFree || above.length > 20).toNat
    if !premises.isEmpty && pending.depth < cost then program.isCut.set true; continue
    setMCtx state
    if ← solve leniency (premises.toList.map ({ goal := ·, depth := pending.depth - cost, above, isField })) left found then return true
  setMCtx before
  unless type.isForall && !type.hasExprMVar do return false
  let proof? ← forallTelescope type fun binders body => do
    let assumed ← (← binders.filterM (isProof ·)).flatMapM (clausesOf program.roots ·)
    let goal ← mkFreshExprMVar body
    unless ← withReader ({ · with hypotheses := assumed ++ program.hypotheses }) (closes { pending with goal, above }) do return none
    let proof ← instantiateMVars goal
    if proof.hasExprMVar then return none else some <$> mkLambdaFVars binders proof
  let some proof := proof? | return false
  pending.goal.mvarId!.assign proof
  found left
end

private def bracketed (text : String) : String :=
  if text.contains ' ' && !text.startsWith "⟨" then s!"({text})" else text

/-- The text of a proof. Data is left to unification, unless it stands there as a metavariable,
whose value was guessed. -/
private partial def written (e : Expr) : MetaM String := do
  let e := e.consumeMData
  unless ← isProof e do return ← if e.isMVar then oneLine =<< instantiateMVars e else pure "_"
  if e.isMVar then return "?_"
  if let .lam name type body kind := e then
    let name ← freshName (if ← isProp type then `h else name)
    return ← withLocalDecl name kind type fun x => do
      let rest ← written (body.instantiate1 x)
      let isProof ← isProp type
      let binder := if body.hasLooseBVar 0 && isProof then name.toString else "_"
      return if !kind.isExplicit then rest
        else if body.isLambda && rest.startsWith "fun " then s!"fun {binder}{rest.drop 3}" else s!"fun {binder} => {rest}"
  let (function, arguments) := (e.getAppFn, e.getAppArgs)
  if function.isConstOf ``Eq.refl then return "rfl"
  if function.isConstOf ``True.intro then return "trivial"
  if [``And.intro, ``Exists.intro, ``Iff.intro].any function.isConstOf then
    let last ← written arguments[3]!
    return s!"⟨{← written arguments[2]!}, " ++ if last.startsWith "⟨" && !function.isConstOf ``Iff.intro then s!"{last.drop 1}" else s!"{last}⟩"
  let (text, start) ← match function with
    | .const name _ =>
      if let some side := [(``And.left, "1"), (``And.right, "2"), (``Iff.mp, "mp"), (``Iff.mpr, "mpr")].lookup name then
        pure (s!"{bracketed (← written arguments[2]!)}.{side}", 3)
      else pure (← spelling name, 0)
    | _ => pure (← oneLine function, 0)
  let mut (text, type) := (text, ← inferType (mkAppN function (arguments.extract 0 start)))
  for argument in arguments.extract start do
    let .forallE name _ body kind ← whnfD type | failure
    if kind.isExplicit then text := s!"{text} {bracketed (← written argument)}"
    else if argument.isMVar && !kind.isInstImplicit && !name.hasMacroScopes then text := s!"{text} ({name} := {← written argument})"
    type := body.instantiate1 argument
  return text

/-- Values for a variable that nothing determines. -/
private def guesses (type : Expr) : MetaM (Array Expr) := do
  let fits (value : Expr) := withoutModifyingMCtx do isDefEq (← inferType value) type
  let locals ← (← getLCtx).getFVars.reverse.filterM fits
  if type.isConstOf ``Nat then return locals.push (mkNatLit 0)
  let constants ← (← constructorsOf (headKey (← whnfR type))).filterMapM fun clause => observing? do
    let (value, _, _) ← clause.instantiate #[]
    guard (← isDefEq (← inferType value) type)
    let value ← instantiateMVars value
    if value.hasMVar then failure else pure value
  return locals ++ constants

/-- Call `found` with each choice of values for the metavariables, until it returns `true`. -/
private def guessing (open_ : List MVarId) (found : SearchM Bool) : SearchM Bool := do
  let first :: rest := open_ | found
  let (before, type) := (← getMCtx, ← instantiateMVars (← first.getType))
  let values ← if (← isClass? type).isSome then Option.toArray <$> synthInstance? type else guesses type
  (values.extract 0 4).anyM fun value => do
    setMCtx before
    notM isSpent <&&> isDefEq (.mvar first) value <&&> guessing rest found

private def undetermined (proof : Expr) : MetaM (List MVarId) := do
  (← getMVars proof).toList.filterM (notM <| isProof <| .mvar ·)

/-- A proof term, the statement that it proves, and what its holes stand for. -/
private structure Found where
  term : String
  head : String
  /-- Whether it starts with a lemma, as against a hypothesis or a constructor. -/
  is_lemma : Bool := false
  /-- Whether some argument of a forward step is a guess, and the connectives of what it proves. -/
  is_guess : Bool := false
  tree : Json := .null
  conditions : Nat := 0
  goals : Nat := 0
  /-- For a nearby statement: 0 if it has the target's leaves in order, 1 if as often, or else 2. -/
  distance : Nat := 0
  /-- How many hypotheses it uses. -/
  uses : Nat
  /-- What it leaves or proves. Of terms that agree in this, one is enough. -/
  key : UInt64
  deriving ToJson

private def record (results : IO.Ref (Array Found)) (proof : Expr) (statements : Array Expr)
    (fill : Found → Found := id) : MetaM Unit := do
  let statements ← statements.mapM instantiateMVars
  let key := statements.foldl (mixHash · ·.hash) 0
  if statements.any (·.hasExprMVar) || (← results.get).any (·.key == key) then return
  let used ← (collectFVars {} proof).fvarIds.filterM (isProof <| .fvar ·)
  let found : Found := { term := ← written proof, head := statements[0]?.elim "" headOf, uses := used.size, key }
  results.modify (·.push (fill found))

/-- Proofs of the target, the shallowest first: one that is complete, or else some that have holes. -/
private def backward (results : IO.Ref (Array Found)) (target : Expr) (leniency : Leniency) : SearchM Unit := do
  let (before, isCut) := (← getMCtx, (← read).isCut)
  for depth in [1:if leniency == .none then 8 else if leniency == .any then 2 else 4] do
    setMCtx before
    isCut.set false
    let goal ← mkFreshExprMVar target
    let isDone ← expand leniency { goal, depth } #[] fun left => do
      let (proof, holes) := (← instantiateMVars goal, ← left.mapM fun hole => do instantiateMVars (← inferType hole))
      -- A guess that a hole depends on is blind, which only a witness may be.
      if holes.any (·.hasExprMVar) && !target.isAppOf ``Exists then return false
      let conditions := (← holes.filterM isCondition).size
      guessing (← undetermined proof) do
        record results proof holes ({ · with conditions, goals := left.size - conditions })
        return left.isEmpty || (← results.get).size ≥ 12
    if isDone || !(← isCut.get) then break

/-- Prove a clause's premises. Hypotheses have to determine its variables. -/
private def discharging (premises : List Expr) (found : SearchM Bool) : SearchM Bool := do
  let goal :: rest := premises | found
  let (type, before) := (← instantiateMVars (← inferType goal), ← getMCtx)
  if !type.hasExprMVar then return ← closes { goal, depth := 2 } <&&> discharging rest found
  if let some (_, a, b) := type.eq? then
    if ← unifies a b then
      goal.mvarId!.assign (← mkEqRefl a)
      if ← discharging rest found then return true
  (← read).hypotheses.reverse.anyM fun clause => do
    setMCtx before
    let stated ← inferType clause.source
    unless clause.sides.isEmpty && !clause.folded && !(← isSpent) do return false
    unless headKey stated == headKey type || stated.isForall && !type.getAppFn.isMVar do return false
    unifies stated type <&&> (goal.mvarId!.assign clause.source *> discharging rest found)

/-- New facts that follow by one clause, and that backward search could not use: connectives,
equations, contradictions, and derivations to invert. -/
private def forward (results : IO.Ref (Array Found)) : SearchM Unit := do
  let (program, before) := (← read, ← getMCtx)
  for clause in program.hypotheses.reverse ++ program.lemmas do
    let (isLemma, isDerivation) := (clause.source.isConst, clause.head.constName?.any (isOwnPredicate (← getEnv) program.roots))
    let offersChoice := !isLemma && [``Exists, ``Or].any clause.head.isConstOf
    if clause.isFact && !offersChoice || clause.folded || isLemma && isDerivation || (← isSpent) then continue
    setMCtx before
    let (proof, premises, conclusion) ← clause.instantiate program.roots
    discard <| discharging premises.toList do
      let (proof, used) := (← instantiateMVars proof, ← premises.mapM instantiateMVars)
      if used.toList.eraseDups.length < used.size && !conclusion.isFalse then return false
      if proof.isFVar || proof.hasExprMVar && !offersChoice then return false
      guessing (← undetermined proof) do
        let conclusion ← Core.betaReduce (← instantiateMVars conclusion)
        if isDerivation && !(← conclusion.getAppArgs.anyM (Option.isSome <$> constructed? ·)) then return false
        let symmetric ← if conclusion.isEq then Array.singleton <$> mkEq conclusion.appArg! conclusion.appFn!.appArg! else pure #[]
        let isKnown (statement : Expr) := withoutModifyingMCtx do
          withReader (fun p => { p with hypotheses := p.hypotheses.filter (·.isFact), lemmas := #[] }) do
            closes { goal := ← mkFreshExprMVar statement, depth := 1 }
        unless ← (symmetric.push conclusion).anyM isKnown do
          let tree ← connectives conclusion
          record results proof #[conclusion] ({ · with is_lemma := isLemma, is_guess := proof.hasExprMVar, tree })
        return (← results.get).size ≥ 12

/-- The variables and the user's constant constructors in a term, in order. -/
private partial def leaves (e : Expr) : SearchM (Array Expr) := do
  let (env, roots) := (← getEnv, (← read).roots)
  if e.isFVar || e.constName?.any fun name => (env.find? name matches some (.ctorInfo _)) && isOwn env roots name then return #[e]
  unless e.isApp do return (collectFVars {} e).fvarIds.map .fvar
  let kinds := (← getFunInfoNArgs e.getAppFn e.getAppNumArgs).paramInfo
  let explicit := (e.getAppArgs.zip kinds).filter (·.2.isExplicit)
  return (← leaves e.getAppFn) ++ (← explicit.flatMapM (leaves ·.1))

/-- Proofs of the target's predicate at indices that have the same leaves, but do not unify. -/
private def nearby (results : IO.Ref (Array Found)) (target : Expr) : SearchM Unit := do
  let (program, before) := (← read, ← getMCtx)
  let leavesIn (terms : Array Expr) := terms.flatMapM fun term => do leaves (← instantiateMVars term)
  for clause in ← candidates [headKey target] do
    setMCtx before
    let (proof, premises, conclusion) ← clause.instantiate program.roots
    let pairs := conclusion.getAppArgs.zip target.getAppArgs
    if ← isSpent <||> pairs.anyM fun (a, b) => clashes a b then continue
    let (given, wanted) := (← pairs.filterM fun (a, b) => not <$> unifies a b).unzip
    if given.isEmpty then continue
    let count := (← results.get).size
    -- The term will have no expected type, so it has to spell out what no premise determines.
    let stated ← premises.mapM (inferType ·)
    let isOpen (argument : Expr) := !premises.contains argument && stated.all fun type => (type.find? (· == argument)).isNone
    discard <| solve .none (premises.toList.map ({ goal := ·, depth := 1, above := [target], isField := clause.source.isConst })) #[] fun _ => do
      let arguments ← proof.getAppArgs.mapM fun a => if isOpen a then pure a else instantiateMVars a
      let proof := mkAppN (← instantiateMVars proof.getAppFn) arguments
      guessing (← undetermined proof) do
        let (xs, ys) := (← leavesIn given, ← leavesIn wanted)
        let distance := if xs == ys then 0 else if xs.toList.isPerm ys.toList then 1 else 2
        let isFew := (← results.get).size < count + (if distance < 2 then 5 else 2)
        if isFew && xs.all ys.contains && ys.all xs.contains then record results proof #[conclusion] ({ · with distance })
        return false

/-- Search in the direction `mode` with the hypotheses and `lemmas`, for some thousand heartbeats. -/
def resolutionsOf (roots : Array Name) (mode : String) (lemmas : Array String) (heartbeats : Nat) (goal : MVarId) : MetaM Json := do
  let hypotheses ← (← getPropHyps).flatMapM (clausesOf roots <| .fvar ·)
  let lemmas ← lemmas.flatMapM fun text => do
    let [(name, [])] ← resolveGlobalName text.toName | return #[]
    clausesOf roots (← mkConstWithLevelParams name)
  let (results, target) := (← IO.mkRef #[], ← goal.getType)
  let search : SearchM Unit := match mode with
    | "forward" => forward results
    | "nearby" => nearby results target
    | _ => backward results target (if mode == "complete" then .none else if mode == "conditional" then .conditions else .any)
  let program := { roots, hypotheses, lemmas, isCut := ← IO.mkRef false
                   stop := (← IO.getNumHeartbeats) + 1000 * heartbeats, patience := 60 * heartbeats }
  withTheReader Core.Context ({ · with initHeartbeats := ← IO.getNumHeartbeats, maxHeartbeats := 2000 * heartbeats }) do
    tryCatchRuntimeEx (search.run program) fun _ => pure ()
  return toJson (← results.get)

end Worker
