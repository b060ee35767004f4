import Elaborator.Goals
/-! Printing names and terms for the built-in prover. -/
open Lean Meta
namespace Worker

/-- Whether `name` comes from a module under one of `roots`. -/
def isUnder (env : Environment) (roots : Array Name) (name : Name) : Bool :=
  (env.getModuleIdxFor? name).any fun index => roots.contains env.header.modules[index.toNat]!.module.getRoot

def shipsWithLean (env : Environment) : Name → Bool := isUnder env #[`Init, `Std, `Lean]

/-- Whether the user wrote `name`: in this file, or in a module under one of `roots`. Mathlib's
definitions are meant to be used through their lemmas, even by its own later modules. -/
def isOwn (env : Environment) (roots : Array Name) (name : Name) : Bool :=
  (env.getModuleIdxFor? name).isNone || isUnder env (roots.erase `Mathlib) name

/-- Whether the fields of a library's type are its implementation, as for `Real`, `Rat` or `Finset`. -/
def isSealed (env : Environment) (roots : Array Name) (type : Name) : Bool :=
  let tuples := [``Prod, ``PProd, ``MProd, ``Sigma, ``PSigma, ``Subtype, ``PUnit, ``ULift, ``Array, ``Vector]
  type == ``Int || isStructure env type && !isOwn env roots type && !tuples.contains type

/-- Print in Lean's own notation, whatever the imports and the project's options have added, so
that a term reads the same to the prover everywhere: `Nat`, never `ℕ`, and `=>`, never `↦`. -/
def withCoreNotation (action : MetaM α) : MetaM α := do
  withEnv (withNotationFrom ([`Init, `Std, `Lean].contains ·.getRoot) (← getEnv)) <|
    withOptions (withoutOptionsUnder `pp) action

def spelling (name : Name) : MetaM String :=
  toString <$> unresolveNameGlobalAvoidingLocals name

def headOf (e : Expr) : String :=
  if e.isArrow then "→" else if e.isForall then "∀" else if e.isLambda then "fun"
  else if e.isSort then "Sort" else if e.isLet then "let" else (e.getAppFn.constName?.map toString).getD ""

/-- Print so that Lean can read the text back, even after a subterm is replaced. -/
def explicitly : MetaM α → MetaM α :=
  withOptions fun options => pp.maxSteps.set (pp.safeShadowing.set
    ([`pp.funBinderTypes, `pp.coercions.types, `pp.proofs, `pp.deepTerms].foldl (·.setBool · true) options)
    false) 100000

def oneLine (e : Expr) : MetaM String := explicitly do
  return ((← ppExpr e).pretty 1000000).replace "\n" " "

mutual
private partial def node (infos : PrettyPrinter.InfoPerPos) (e : Expr) (text : Format) :
    StateRefT (Std.HashMap Expr String) MetaM Json := do
  let type ← inferType e
  let shown ← if let some shown := (← get)[type]? then pure shown
    else if ← isProp type then pure "proof" else oneLine type
  modify (·.insert type shown)
  let head := if ← isMatcherApp e then "match" else headOf e
  return .mkObj [("head", head), ("type", shown), ("parts", toJson (← parts infos e text))]

private partial def parts (infos : PrettyPrinter.InfoPerPos) (whole : Expr) :
    Format → StateRefT (Std.HashMap Expr String) MetaM (Array Json)
  | .nil => pure #[]
  | .line | .align _ => pure #[" "]
  | .text text => pure #[text.replace "\n" " "]
  | .nest _ inner | .group inner _ => parts infos whole inner
  | .append left right => return (← parts infos whole left) ++ (← parts infos whole right)
  | .tag position inner => do
    let some info := (match infos.get? position with
      | some (.ofTermInfo info) => some info
      | some (.ofDelabTermInfo info) => some info.toTermInfo
      | _ => none) | parts infos whole inner
    let isHead := info.expr.getAppFn == whole.getAppFn && info.expr.getAppNumArgs < whole.getAppNumArgs
    if info.expr == whole || isHead || info.expr.hasLooseBVars then parts infos whole inner
    else withLCtx' info.lctx do return #[← node infos info.expr inner]
end

/-- The text of `e` on one line, as a tree with the head and type of each visible subterm. -/
def tree (e : Expr) : MetaM Json := explicitly do
  let ⟨text, infos⟩ ← PrettyPrinter.ppExprWithInfos e
  (node infos e text).run' {}

def freshName (wanted : Name) : MetaM Name := do
  let mut name := wanted.eraseMacroScopes
  if name.isInternal || name == `_ then name := `x
  let context ← getLCtx
  let (stem, count) := (name, context.numIndices)
  for number in [1:count + 1] do
    unless context.usesUserName name do break
    name := stem.appendAfter (toString number)
  return name

/-- Name the inaccessible locals, as `rename_i` does. Returns the new context and the names in order. -/
def nameHidden : MetaM (LocalContext × Array String) := do
  let original ← getLCtx
  let mut (context, names) := (original, #[])
  for entry in original do
    let visible := (original.findFromUserName? entry.userName).any (·.fvarId == entry.fvarId)
    if visible && !entry.userName.hasMacroScopes then continue
    let isIH := hasPart entry.userName.eraseMacroScopes.toString "ih"
    let isProof ← isProp entry.type
    let wanted := if isIH then `ih else if isProof then `h else entry.userName
    let name ← withLCtx' context (freshName wanted)
    (context, names) := (context.setUserName entry.fvarId name, names.push name.toString)
  return (context, names)

/-- The types of the goal's hypotheses, then its target. -/
def statementsOf (goal : MVarId) : MetaM (Array Expr) := do
  return (← (← getPropHyps).mapM (·.getType)).push (← goal.getType)

/-- Whether `name` is an ordinary definition: not generated, and not an instance, proof or type. -/
def isUnfoldable (name : Name) : MetaM Bool := do
  let env ← getEnv
  let some (.defnInfo info) := env.find? name | return false
  if (privateToUserName name).isInternalDetail || isAuxRecursor env name || isNoConfusion env name
    || env.isProjectionFn name || (← isMatcher name) || (← isInstance name) then return false
  return !(← isProp info.type) && !(info.type.getForallBody matches .sort (.succ _))

end Worker
