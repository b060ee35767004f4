import Prover.Inversion
import Prover.Trees
/-! Requests that test statements on samples. -/
open Lean Elab Meta
namespace Worker
open Testing

/-- The definitions that `e` reaches outside Lean's own libraries, nearest first. -/
def reachedDefinitions (env : Environment) (e : Expr) : Array DefinitionVal := Id.run do
  let mut (queue, found) := (e.getUsedConstants, #[])
  for i in [0:2000] do
    let some name := queue[i]? | break
    if isLibrary env name then continue
    let some (.defnInfo info) := env.find? name | continue
    found := found.push info
    queue := queue ++ info.value.getUsedConstants.filter (!queue.contains ·)
  return found

def literalsOf (terms : Array Expr) : IO (Array Int × Array String) := do
  let (numbers, words) := (← IO.mkRef #[], ← IO.mkRef #[])
  for term in terms do
    term.forEach' fun e => do
      if let some letter := e.app1? ``Char.ofNat >>= Expr.rawNatLit? then
        words.modify (·.push (Char.ofNat letter).toString); return false
      if let .lit (.natVal n) := e then numbers.modify (· ++ #[(n : Int), n + 1, n - 1])
      if let .lit (.strVal text) := e then words.modify (·.push (toString (text.take 24)))
      return true
  return ((← numbers.get).toList.eraseDups.toArray, (← words.get).toList.eraseDups.toArray)

/-- How a value is shown, if not as its witness: a sequence by its first terms. -/
def shownValue (term : Expr) : MetaM String := do
  unless term.isLambda && term.bindingDomain!.isConstOf ``Nat && mentions ``Nat.fold term do return ""
  let first ← (List.range 5).mapM fun i => do witnessText (← normal (term.app (toExpr i)))
  return s!"({", ".intercalate first}, …)"

/-- A reason with its witnesses as text, after `restore`. A proof inside one is shown as `⋯`. -/
partial def Testing.Reason.explain (catalog : Catalog) (sites : Array Site) (restore : Expr → MetaM Expr)
    (known : Array (Expr × Expr)) (self : Reason) : MetaM Json := do
  let parts (known : Array (Expr × Expr)) := self.parts.mapM (Reason.explain catalog sites restore known)
  if let some rule := self.tag.dropPrefix? "by " then
    if self.score > 0 then return reasonJson "leaf" self.score
    return reasonJson "script" self.score (← parts known) s!"replace h := {rule} h"
  unless self.tag == "∀" || self.tag == "∃" do return reasonJson self.tag self.score (← parts known)
  let site := sites[self.site]!
  let mut known := known
  if let (some kind, some value) := (site.kind, self.value) then
    known := known.push (site.drawn, ← catalog.term kind value)
  let some witness := site.witness | return reasonJson self.tag self.score (← parts known)
  let mut term ← Core.betaReduce (witness.replaceFVars (known.map (·.1)) (known.map (·.2)))
  if site.kind.isNone && !term.hasFVar then term ← tryCatchRuntimeEx (normal term) fun _ => pure term
  let name := site.name.eraseMacroScopes.toString
  let reason := reasonJson self.tag self.score (← parts known) (← witnessText (← restore term)) name
  return reason.setObjValAs! "shown" (← tryCatchRuntimeEx (shownValue term) fun _ => pure "")

structure Sampling where
  menu : Menu
  tests : Nat
  heartbeats : Nat
  ceilings : List Nat
  seconds : Float
  /-- Terms for some of the leading variables, by position. In them, variable `i` is called `xi`. -/
  given : Array (Nat × String)
  deriving FromJson

/-- The counterexamples to one statement, the best first, or else how many tests it passed. -/
structure Finding where
  reasons : Array (Int × TermElabM Json) := #[]
  tested : Nat := 0
  deriving Inhabited

/-- The statement at the lowest universe, with `ℚ` for `ℝ`, and the way back for a term. -/
def testable (statement : Expr) : MetaM (Expr × (Expr → MetaM Expr)) := do
  let levels := (collectLevelParams {} statement).params.toList
  let statement := statement.instantiateLevelParams levels (levels.map fun _ => .zero)
  let terms := #[statement] ++ (reachedDefinitions (← getEnv) statement).map (·.value)
  unless terms.any (mentions `Real) do return (statement, pure)
  let restore (term : Expr) := if terms.any (mentions ``Rat) then pure term else
    try retype ``Rat `Real term catch _ => pure term
  try return (← retype `Real ``Rat (← unfoldOwn statement), restore) catch _ => return (statement, pure)

/-- Name the variables `x0`, `x1` and so on. -/
def withPositions (xs : Array Expr) (action : TermElabM α) : TermElabM α := do
  let context := xs.zipIdx.foldl (init := ← getLCtx) fun context (x, i) => context.setUserName x.fvarId! (.mkSimple s!"x{i}")
  withLCtx' context action

/-- Test a closed statement, or each of the `count` predicates of its `selected` marker. -/
def Sampling.run (self : Sampling) (started : Nat) (statement : Expr) (count : Nat) (refine : Bool) :
    TermElabM (Array Finding) := withLCtx {} {} do
  -- A statement about any type, or about the reals, seldom needs a large input to fail.
  let isGeneral := mentions `Real statement || statement.isForall && statement.bindingDomain!.isSort
  let heartbeats := if refine && isGeneral then self.heartbeats / 3 else self.heartbeats
  let (statement, restore) ← testable statement
  let definitions := reachedDefinitions (← getEnv) statement
  let (numbers, words) ← literalsOf (#[statement] ++ definitions.map (·.value))
  let closing := started + (self.seconds * 900).toUInt64.toNat
  let effort : Effort := { tests := self.tests, heartbeats, numbers, words, refine, closing }
  let defined ← forallTelescope statement fun xs conclusion => do
    let given ← withPositions xs <| self.given.filterMapM fun (i, text) => do
      return (← readTerm text (← inferType xs[i]!)).map (i, ·)
    withDefinitions xs conclusion given
  let inductively ← IO.mkRef false
  let mut outcomes : Array Finding := .replicate count {}
  if let some (catalog, sites, load) ← unsafe compileTest self.menu inductively defined then
    for report in ← unsafe reportsOf load effort count self.ceilings do
      let found := report.reason.toArray.map fun reason => (reason.score, (reason.explain catalog sites restore #[] : TermElabM Json))
      outcomes := outcomes.modify report.which fun before => { reasons := found ++ before.reasons, tested := report.tested }
  unless (← inductively.get) && !mentions selected.constName! statement do return outcomes
  let compiled := outcomes[0]!
  if compiled.reasons.any (·.1 ≤ -2) then return outcomes
  let ((found, tested), tables) ← (generate statement { effort with heartbeats := self.heartbeats }).run { menu := self.menu } |>.run {}
  let explained (found : Counterexample) : TermElabM Json := do
    setMCtx found.context
    (instantiation found.score found.variables found.conclusion).run { menu := self.menu } |>.run' tables
  let found := found.toArray.filter (refine || ·.score ≤ -2) |>.map fun found => (found.score, explained found)
  return #[{ reasons := found ++ compiled.reasons, tested := tested + compiled.tested }]

/-- The hypotheses and the denied conclusion as trees, with the user's definitions unfolded. -/
def linearForm (statement : Expr) : TermElabM (Array Json) := do
  forallTelescope (← testable statement).1 fun xs conclusion => withPositions xs do
    let field (e : Expr) : MetaM TransformStep := do
      let .app _ whole := e | return .done e
      let isField := (← getProjectionFnInfo? e.getAppFn.constName).any (!·.fromClass)
      .done <$> if ← pure isField <&&> isConstructorApp whole then whnfR e else pure e
    let tree (e : Expr) : MetaM Json := do treeOf (← Meta.transform (← unfoldOwn e) (post := field))
    let hypotheses ← (← xs.filterM (isProof ·)).mapM (inferType ·)
    (hypotheses.push (mkNot conclusion)).mapM (tree ·)

/-- Counterexamples to the goal, the best first. A `thorough` request also gets their reasons and the
definitions that a proof may have to unfold, or else the constraints that a counterexample must meet. -/
def Frame.falsify (frame : Frame) (token : IO.CancelToken) (request : Json) : IO Reply := do
  let sampling : Sampling ← IO.ofExcept (fromJson? request)
  let (run, thorough) := (sampling.run (← IO.monoMsNow), ← field Bool request "thorough")
  frame.ask token fun _ => withLCtx {} {} do
    let outcome := (← run frame.type 1 thorough)[0]!
    let reasons ← (outcome.reasons.take 3).mapM fun (score, reason) => if thorough then reason else pure (reasonJson "leaf" score)
    let named ← (reachedDefinitions (← getEnv) frame.type).filterM fun d => do
      return !(privateToUserName d.name).isInternalDetail && !isAuxRecursor (← getEnv) d.name &&
        !(← isMatcher d.name <||> isInstance d.name <||> isProjectionFn d.name)
    let described ← named.mapM fun d => do
      return Json.mkObj [("name", toString (← unresolveNameGlobal d.name)), ("predicate", ← isPropFormerType d.type)]
    let constraints ← if !thorough || outcome.reasons.any (·.1 ≤ -2) then pure #[] else
      withCurrHeartbeats <| withTheReader Core.Context ({ · with maxHeartbeats := 100000 }) <|
        tryCatchRuntimeEx (linearForm frame.type) fun _ => pure #[]
    return { fields := [("reasons", toJson reasons), ("definitions", toJson described), ("tested", toJson outcome.tested),
      ("constraints", toJson constraints)] }

/-- Whether each statement passed its tests; null if it could not be read or was never exercised. -/
def Frame.survey (frame : Frame) (token : IO.CancelToken) (request : Json) : IO Reply := do
  let sampling : Sampling ← IO.ofExcept (fromJson? request)
  let run := sampling.run (← IO.monoMsNow)
  let texts ← field (Array String) request "statements"
  let verdict (findings : Array Finding) (which : Nat) : Option Bool :=
    findings[which]?.filter (fun found => !found.reasons.isEmpty || found.tested > 0) |>.map (·.reasons.isEmpty)
  let states ← field (Option String) request "states"
  frame.ask token fun _ => do
    let context := (← getLCtx).getFVars
    let verdicts ← if let some states := states then
        let some list ← readTerm states none | throwError "the states do not elaborate"
        let type ← mkArrow (← whnfD (← inferType list)).appArg! (.sort .zero)
        let predicates ← texts.mapM (readTerm · type)
        let read := predicates.filterMap id
        let findings ← run (← mkForallFVars context (mkAppN (selected.app list) read)) read.size false
        pure <| predicates.mapIdx fun i predicate =>
          predicate.bind fun _ => verdict findings ((predicates.take i).countP (·.isSome))
      else texts.mapM fun text => withoutModifyingEnv <| withCurrHeartbeats do
        let some statement ← readTerm text (Expr.sort .zero) | return none
        let statement ← if statement.hasFVar then mkForallFVars context statement else pure statement
        tryCatchRuntimeEx (return verdict (← run statement 1 false) 0) fun _ => pure none
    return { fields := [("verdicts", toJson verdicts)] }

end Worker
