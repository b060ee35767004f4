import Elaborator.InstanceMemo
import Prover.Terms
/-! Lemmas and hypotheses, read in each of their ways and indexed for the searches of this folder. -/
open Lean Meta
namespace Worker

/-- The result of `action`, unless it fails or takes more than `heartbeats` thousand. -/
def within (heartbeats : Nat) (action : MetaM α) : MetaM (Option α) :=
  withCurrHeartbeats <| withTheReader Core.Context ({ · with maxHeartbeats := heartbeats * 1000 }) <|
    tryCatchRuntimeEx (some <$> action) fun _ => pure none

/-- A way from a statement to a consequence. -/
inductive Reading | field (name : Name) | symm | unfold
  deriving BEq

/-- A lemma or a hypothesis, read in one way. -/
structure Fact where
  source : Expr
  path : List Reading
  cost : Nat
  deriving BEq

/-- A proof of the fact's conclusion, the metavariables in it, and that conclusion. -/
def Fact.instantiate (fact : Fact) : MetaM (Expr × Array Expr × Expr) := do
  let opened (proof type : Expr) (earlier : Array Expr) : MetaM _ := do
    let (arguments, _, conclusion) ← forallMetaTelescope type
    return (mkAppN proof arguments, earlier ++ arguments, conclusion.cleanupAnnotations)
  let source ← fact.source.constName?.elim (pure fact.source) mkConstWithFreshMVarLevels
  fact.path.foldlM (init := ← opened source (← instantiateMVars (← inferType source)) #[])
    fun (proof, arguments, conclusion) reading => do
      if reading == .unfold then return ← opened proof (← whnfD conclusion) arguments
      let next ← withDefault <| if let .field name := reading then mkProjection proof name
        else if conclusion.isEq then mkEqSymm proof else pure (mkAppN (.const ``Iff.symm []) (conclusion.getAppArgs.push proof))
      opened next (← inferType next) arguments

/-- The keys of a fact's conclusion and, if `rw` can use it, those of its left side. -/
private structure Keyed where
  fact : Fact
  conclusion : Array DiscrTree.Key
  side : Option (Array DiscrTree.Key)

/-- The fact and its further readings. Each premise or vague conclusion adds to the cost. -/
private partial def Fact.readings (fact : Fact) : MetaM (Array Keyed) := do
  let (_, arguments, conclusion) ← fact.instantiate
  let hasPremises ← arguments.anyM fun argument => isProof argument <&&> do (·.isNone) <$> isClass? (← inferType argument)
  let isVague := conclusion.getAppFn.isMVar || conclusion.isFalse
  let isEquation := conclusion.isEq || conclusion.isAppOfArity ``Iff 2
  let rewrites := isEquation && fact.path.all (· == .symm) && !conclusion.appFn!.appArg!.getAppFn.isMVar
  let own : Keyed := {
    fact := { fact with cost := hasPremises.toNat + isVague.toNat }, conclusion := ← DiscrTree.mkPath conclusion
    side := ← if rewrites then some <$> DiscrTree.mkPath conclusion.appFn!.appArg! else pure none }
  if fact.path.length > 2 || fact.path.contains .symm then return #[own]
  let (env, unfolded) := (← getEnv, ← whnfD conclusion)
  let head := unfolded.getAppFn.constName
  let fields := if isStructure env head then (getStructureFields env head).toList.map Reading.field else []
  let further := fields ++ (if isEquation then [Reading.symm] else []) ++ if unfolded.isForall then [Reading.unfold] else []
  further.foldlM (init := #[own]) fun all reading => (all ++ ·) <$> Fact.readings { fact with path := fact.path ++ [reading] }

structure FactIndex where
  conclusions : DiscrTree Fact := {}
  leftSides : DiscrTree Fact := {}

private def FactIndex.add (index : FactIndex) (cost : Nat) (readings : Array Keyed) : FactIndex :=
  readings.foldl (init := index) fun index { fact, conclusion, side } =>
    let fact := { fact with cost := fact.cost + cost }
    { conclusions := index.conclusions.insertKeyValue conclusion fact
      leftSides := side.elim index.leftSides (index.leftSides.insertKeyValue · fact) }

private def readingsOf (source : Expr) : MetaM (Array Keyed) :=
  withoutModifyingMCtx <| (·.getD #[]) <$> within 60 (Fact.readings { source, path := [], cost := 0 })

def FactIndex.withHypotheses (index : FactIndex) (entries : Array Expr) : MetaM FactIndex := do
  (← entries.filterM isProof).foldlM (fun index source => index.add 0 <$> readingsOf source) index

private initialize knownReadings : IO.Ref (Cache (Array Keyed)) ← IO.mkRef {}

/-- The lemmas, each with its cost, and the hypotheses in scope. -/
def FactIndex.of (lemmas : Array (Name × Nat)) : MetaM FactIndex := do
  let before ← IO.getNumHeartbeats
  Cache.turn knownReadings 20000
  let index ← lemmas.foldlM (init := ({} : FactIndex)) fun index (name, cost) => do
    let key := hash (name, (← getConstVal name).type)
    let readings ← (← Cache.find knownReadings key).getDM (readingsOf (.const name []))
    Cache.put knownReadings key readings
    return index.add cost readings
  -- What a worker happens to have cached must not change the course of a search.
  IO.setNumHeartbeats (before + 300 * lemmas.size)
  index.withHypotheses (← getLCtx).getFVars

/-- Replace the data that a lemma is applied to by metavariables, which are printed as holes. -/
private def withoutData (proof : Expr) : MetaM Expr :=
  Meta.transform proof (pre := fun e => return if ← isProof e then .continue else .done e) (post := fun e => e.withApp fun head arguments => do
    let kinds := (← getFunInfoNArgs head arguments.size).paramInfo
    let shown ← arguments.mapIdxM fun at_ argument => do
      if argument.isFVar || !(kinds[at_]?.all (·.isExplicit)) || (← isProof argument) then pure argument
      else mkFreshExprMVar (← inferType argument)
    return .done (mkAppN head shown))

/-- A proof as text. If `terse`, it has `_` for the data that unification may be able to find. -/
def proofText (proof : Expr) (terse : Bool) : MetaM String := do
  let proof ← Core.transform (← Core.betaReduce (← instantiateMVars proof)) (post := (pure <| .done ·.eta))
  withOptions (fun options => pp.mvars.set (pp.deepTerms.set (pp.proofs.set options true) true) false) do
    return ((← ppExpr (← if terse then withoutData proof else pure proof)).pretty 88).replace "?_" "_"

end Worker
