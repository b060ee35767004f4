import Prover.Falsify
import Prover.Terms
/-! Requests that test statements on samples, and that export a goal's terms as trees. -/
open Lean Elab Meta
namespace Worker
open Testing

/-- The definitions that `e` reaches outside Lean's own libraries, nearest first. -/
def reachedDefinitions (env : Environment) (e : Expr) : Array DefinitionVal := Id.run do
  let mut (queue, found) := (e.getUsedConstants, #[])
  for i in [0:2000] do
    let some name := queue[i]? | break
    if shipsWithLean env name || isUnder env #[`Batteries, `Mathlib] name then continue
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

/-- A reason with its witnesses as text. A proof inside one is shown as `⋯`. -/
partial def Testing.Reason.explain (catalog : Catalog) (sites : Array Site) (known : Array (Expr × Expr))
    (self : Reason) : MetaM Json := do
  let mut (known, fields) := (known, [("tag", toJson self.tag), ("score", toJson self.score)])
  if self.tag == "∀" || self.tag == "∃" then
    let site := sites[self.site]!
    if let (some kind, some value) := (site.kind, self.value) then
      known := known.push (site.drawn, ← catalog.term kind value)
    if let some witness := site.witness then
      let term := witness.replaceFVars (known.map (·.1)) (known.map (·.2))
      let shown ← pure (!term.hasFVar) <&&> do return (← isClass? (← inferType term)).isNone
      let text ← if shown then pure ((← ppExpr term).pretty 100000) else pure "_"
      fields := ("name", toJson site.name.eraseMacroScopes.toString) :: ("witness", toJson text) :: fields
  return .mkObj (("parts", toJson (← self.parts.mapM (Reason.explain catalog sites known))) :: fields)

structure Sampling extends Menus where
  tests : Nat
  milliseconds : Nat
  ceilings : List Nat
  seconds : Float
  deriving FromJson

/-- Test a closed statement, or each of the `count` predicates of its `selected` marker. -/
def Sampling.run (self : Sampling) (started : Nat) (statement : Expr) (count : Nat) (refine : Bool) :
    TermElabM (Array Report × (Reason → MetaM Json)) := withLCtx {} {} do
  let levels := (collectLevelParams {} statement).params.toList
  let statement := statement.instantiateLevelParams levels (levels.map fun _ => .zero)
  let definitions := reachedDefinitions (← getEnv) statement
  let (numbers, words) ← literalsOf (#[statement] ++ definitions.map (·.value))
  let (catalog, sites, load) ← unsafe compileTest self.toMenus statement
  let closing := started + (self.seconds * 900).toUInt64.toNat
  let reports ← unsafe reportsOf load { self with numbers, words, refine, closing } count self.ceilings
  return (reports, (·.explain catalog sites #[]))

/-- Counterexamples to the goal, the best first, and the definitions that a proof may have to unfold. -/
def Frame.falsify (frame : Frame) (token : IO.CancelToken) (request : Json) : IO Reply := do
  let sampling : Sampling ← IO.ofExcept (fromJson? request)
  let run := sampling.run (← IO.monoMsNow)
  frame.ask token fun _ => withLCtx {} {} do
    let (reports, explain) ← run frame.type 1 true
    let reasons ← ((reports.filterMap (·.reason)).reverse.take 3).mapM (explain ·)
    let named ← (reachedDefinitions (← getEnv) frame.type).filterM fun d => do
      return !(privateToUserName d.name).isInternalDetail && !isAuxRecursor (← getEnv) d.name &&
        !(← isMatcher d.name <||> isInstance d.name <||> isProjectionFn d.name)
    let described ← named.mapM fun d => do
      return Json.mkObj [("name", toString (← unresolveNameGlobal d.name)), ("predicate", ← isPropFormerType d.type)]
    return { fields := [("reasons", toJson reasons), ("definitions", toJson described)] }

/-- Whether each statement passed its tests; null if it could not be read or was never exercised. -/
def Frame.survey (frame : Frame) (token : IO.CancelToken) (request : Json) : IO Reply := do
  let sampling : Sampling ← IO.ofExcept (fromJson? request)
  let run := sampling.run (← IO.monoMsNow)
  let texts ← field (Array String) request "statements"
  let verdict (reports : Array Report) (which : Nat) : Option Bool :=
    (reports.find? (·.which == which)).filter (fun r => r.reason.isSome || r.tested > 0) |>.map (·.reason.isNone)
  let states ← field (Option String) request "states"
  frame.ask token fun _ => do
    let context := (← getLCtx).getFVars
    let verdicts ← if let some states := states then
        let some list ← readTerm states none | throwError "the states do not elaborate"
        let type ← mkArrow (← whnfD (← inferType list)).appArg! (.sort .zero)
        let predicates ← texts.mapM (readTerm · type)
        let read := predicates.filterMap id
        let (reports, _) ← run (← mkForallFVars context (mkAppN (selected.app list) read)) read.size false
        pure <| predicates.mapIdx fun i predicate =>
          predicate.bind fun _ => verdict reports ((predicates.take i).countP (·.isSome))
      else texts.mapM fun text => withoutModifyingEnv <| withCurrHeartbeats do
        let some statement ← readTerm text (Expr.sort .zero) | return none
        let statement ← if statement.hasFVar then mkForallFVars context statement else pure statement
        tryCatchRuntimeEx (return verdict (← run statement 1 false).1 0) fun _ => pure none
    return { fields := [("verdicts", toJson verdicts)] }

end Worker
