import Prover.Derivations
/-!
The reasons for the scores of `Derivations`: a derivation for an inductive predicate that holds, and
repeated inversion for one that does not. A reason with the tag `script` has tactics as its witness,
and a part for each goal that they leave. A false part is about the hypothesis `h`.
-/
open Lean Meta
namespace Worker.Testing

def reasonJson (tag : String) (score : Int) (parts : List Json := []) (witness name := "") : Json :=
  .mkObj [("tag", tag), ("score", toJson score), ("parts", toJson parts), ("witness", witness), ("name", name)]

def witnessText (term : Expr) : MetaM String := do
  if term.hasFVar || term.hasExprMVar then return "_"
  if (← isClass? (← inferType term)).isSome then return "_"
  return (← withOptions (pp.fieldNotation.set · false) (ppExpr term)).pretty 100000

def freshHypothesis : DeriveM String :=
  modifyGet fun tables => (s!"h{(tables.names + 1).toSubscriptString}", { tables with names := tables.names + 1 })

def goalsAfter (goal : MVarId) (script : String) : Elab.TermElabM (Option (List MVarId)) := do
  let .ok tactic := Parser.runParserCategory (← getEnv) `tactic s!"({script})" | return none
  let saved ← saveState
  try Elab.Term.withoutErrToSorry <| Elab.Tactic.run goal (Elab.Tactic.withoutRecover (Elab.Tactic.evalTactic tactic))
  catch _ => saved.restore; return none

/-- The scripts that may take a hypothesis apart. `cases` fails on an index that it cannot solve for. -/
def inversionsOf (name : Name) (shape : Expr) (info : InductiveVal) : DeriveM (List String) := do
  if shape.isEq then return [s!"cases {name}", s!"injection {name}"]
  let indices := (shape.getAppArgs.extract info.numParams).filter (!·.isFVar)
  let mut script := ""
  for index in indices.insertionSort (·.sizeWithoutSharing > ·.sizeWithoutSharing) do
    let term := s!"({← oneLine index} : {← oneLine (← inferType index)})"
    script := script ++ s!"generalize {← freshHypothesis} : {term} = {← freshHypothesis} at {name}; "
  return [s!"cases {name}", s!"{script}cases {name}"]

mutual
/-- Prove `False` from the `pending` hypotheses and any that are not `seen`, in the order of `solve`.
A goal that this cannot close is left as a hole. -/
partial def invert (goal : MVarId) (pending seen : List Name) (fuel : Nat) : DeriveM Json := goal.withContext do
  let context ← getLCtx
  let entries := context.decls.toList.filterMap id
  let after (script : String) (pending seen : List Name) : DeriveM (Option Json) := do
    let some goals ← goalsAfter goal script | return none
    return reasonJson "script" (-3) (← goals.mapM (invert · pending seen (fuel - 1))) script
  let hole := reasonJson "leaf" 3
  let hidden ← (entries.filter (·.userName.hasMacroScopes)).mapM fun _ => freshHypothesis
  unless hidden.isEmpty do return (← after (" ".intercalate ("rename_i" :: hidden)) pending seen).getD hole
  let new ← entries.filterM fun entry => pure (!seen.contains entry.userName) <&&> isProp entry.type
  let pending := new.map (·.userName) ++ pending
  let mut candidates := #[]
  for entry in pending.filterMap context.findFromUserName? do
    let type ← instantiateMVars entry.type
    if !type.hasFVar && entry.userName != `h then
      if (← evaluate type) ≥ 0 then continue
      return reasonJson "script" (-3) [← explain type] s!"have h := {entry.userName}"
    let shape ← whnf type
    if let some info ← predicateOf shape then candidates := candidates.push (entry.userName, shape, info)
  if fuel == 0 then return hole
  let rank (info : InductiveVal) := if info.name == ``Eq then 0 else if info.isRec then 2 else 1
  for (name, shape, info) in candidates.toList.mergeSort (rank ·.2.2 ≤ rank ·.2.2) do
    for script in ← inversionsOf name shape info do
      if let some reason ← after script (pending.erase name) (entries.map (·.userName)) then return reason
  return hole

/-- The text of a derivation, with `?_` for each statement that was evaluated, and their reasons. -/
partial def derivation (proof : Expr) : DeriveM (String × List Json) := do
  let some applied ← getExprMVarAssignment? proof.mvarId!
    | return ("?_", [← explain (← instantiateMVars (← inferType proof))])
  let rule ← getConstInfoCtor applied.getAppFn.constName!
  let piece (argument : Expr) (i : Nat) : DeriveM (String × List Json) := do
    if i < rule.numParams && !(← isType argument) then return ("_", [])
    if ← isProof argument then return ← derivation argument
    let shown : String ← witnessText (← normal (← instantiateMVars argument))
    return (if shown.toList.all Char.isAlphanum then shown else s!"({shown})", [])
  let pieces ← applied.getAppArgs.toList.mapIdxM fun i argument => piece argument i
  let name ← spelling rule.name
  return (s!"(@{" ".intercalate (name :: pieces.map (·.1))})", pieces.flatMap (·.2))

partial def derived (score : Int) (proof : Expr) : DeriveM Json := do
  match ← derivation proof with
  | ("?_", [reason]) => return reason
  | (text, parts) => return reasonJson "script" score parts s!"refine {text}"

/-- The reason why a statement is false at the values that its variables have been assigned. -/
partial def instantiation (score : Int) (variables : Array Expr) (conclusion : Expr) : DeriveM Json := do
  for x in variables do
    unless ← isProof x do x.mvarId!.assign (← normal (← instantiateMVars x))
  variables.foldrM (init := ← explain (← instantiateMVars conclusion)) fun x rest => do
    if ← isProof x then return reasonJson "→" score [← derived 3 x, rest]
    let name := (← x.mvarId!.getDecl).userName.eraseMacroScopes
    return reasonJson "∀" score [rest] (← witnessText (← instantiateMVars x)) name.toString

partial def explain (p : Expr) : DeriveM Json := withIncRecDepth do
  let (score, shape) := (← evaluate p, ← whnf p)
  let (leaf, predicate) := (reasonJson "leaf" score, ← predicateOf shape)
  if score == 0 || (← pure (predicate.all (isLibrary (← getEnv) ·.name)) <&&> Option.isSome <$> decision? p) then return leaf
  if let some (tag, a, b) ← connective? shape then
    let first ← evaluate a
    return reasonJson tag score (← (if settles tag first then [a] else [a, b]).mapM explain)
  if let some everywhere ← pointwise? shape then
    return ← if score > 0 then pure leaf else return reasonJson "script" score [← explain everywhere] "replace h := congrFun h"
  if let some info := predicate then
    if score < 0 then
      return ← withLCtx {} {} <| withLocalDeclD `h p fun _ => do
        invert (← mkFreshExprSyntheticOpaqueMVar (mkConst ``False)).mvarId! [] [] 16
    if shape.isEq then return leaf
    let proof ← mkFreshExprMVar p
    unless (← derive proof shape info) > 0 do return leaf
    return ← derived score proof
  let (variables, conclusion) ← opened shape
  if score < 0 then
    return ← if (← contradict variables conclusion) > 0 then instantiation score variables conclusion else pure leaf
  unless ← variables.anyM fun x => isProof x <&&> return (← predicateOf (← whnf (← inferType x))).isSome do return leaf
  let script := s!"intro{String.join (variables.toList.map fun _ => " _")}; refine Classical.byContradiction fun _ => ?_"
  withLCtx {} {} do
    let some [goal] ← goalsAfter (← mkFreshExprSyntheticOpaqueMVar p).mvarId! script | return leaf
    return reasonJson "script" score [← invert goal [] [] 16] script
end

end Worker.Testing
