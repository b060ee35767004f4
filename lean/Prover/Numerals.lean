import Prover.Terms
/-! Values as a reader expects them, and statements about real numbers as ones about rationals. -/
open Lean Meta
namespace Worker.Testing

def isLibrary (env : Environment) : Name → Bool := isUnder env #[`Init, `Std, `Lean, `Batteries, `Mathlib]

/-- `-3 / 2`, in notation that any field can read. -/
def fraction (q : Rat) : MetaM Expr := do
  let numeral := mkNumeral (mkConst ``Rat)
  let mut term ← numeral q.num.natAbs
  if q.num < 0 then term ← mkAppM ``Neg.neg #[term]
  if q.den == 1 then pure term else mkAppM ``HDiv.hDiv #[term, ← numeral q.den]

def natural? (e : Expr) : OptionT MetaM Nat := do
  let e ← withTransparency .all (whnf e)
  if e.isConstOf ``Nat.zero then pure 0 else .mk (pure e.rawNatLit?)

def integer? (e : Expr) : OptionT MetaM Int := do
  match_expr ← withTransparency .all (whnf e) with
  | Int.ofNat n => Int.ofNat <$> natural? n
  | Int.negSucc n => Int.negSucc <$> natural? n
  | _ => failure

/-- Compute the numbers and the data in a closed term, and leave its functions as they are written. -/
partial def normal (e : Expr) : MetaM Expr := withIncRecDepth do
  let e := e.headBeta
  if !e.isApp || (← isProof e <||> isTypeFormer e) then return e
  let type ← inferType e
  if (← isClass? type).isSome then return e
  let type ← whnfD type
  let computed : OptionT MetaM Expr := match_expr type with
    | Nat => toExpr <$> natural? e
    | Int => toExpr <$> integer? e
    | Rat => do fraction (mkRat (← integer? (.proj ``Rat 0 e)) (← natural? (.proj ``Rat 1 e)))
    | _ => failure
  if let some value ← computed.run then return value
  let name := type.getAppFn.constName
  let isOpaque := type.isForall || isStructure (← getEnv) name && name != ``Prod && isLibrary (← getEnv) name
  let reduced ← if isOpaque && name != ``String then pure e else whnfD e
  let e := if reduced.isLit || !isOpaque && (← isConstructorApp reduced) then reduced else e
  return mkAppN e.getAppFn (← e.getAppArgs.mapM normal)

def mentions (name : Name) (e : Expr) : Bool := (e.find? (·.isConstOf name)).isSome

/-- Unfold the user's definitions, except the recursive ones. -/
def unfoldOwn (e : Expr) : MetaM Expr := Meta.transform e fun e => do
  if e.isLet then return .visit (e.letBody!.instantiate1 e.letValue!)
  let .const name _ := e.getAppFn | return .continue
  if isLibrary (← getEnv) name || !(← isUnfoldable name) || (← isRecursiveDefinition name) then return .continue
  return (← unfoldDefinition? e).elim .continue .visit

/--
The same term over the type `target`, with that type's instances. It fails at a constant that only
`source` has, such as `Real.sqrt`. A library's predicates are unfolded, since their truth may depend
on which numbers exist, as that of `IsSquare 2` does.
-/
partial def retype (source target : Name) (e : Expr) : MetaM Expr := withIncRecDepth do
  let go := retype source target
  match e with
  | .forallE name type body info =>
    withLocalDecl name info (← go type) fun x => do mkForallFVars #[x] (← go (body.instantiate1 x))
  | .lam name type body info =>
    withLocalDecl name info (← go type) fun x => do mkLambdaFVars #[x] (← go (body.instantiate1 x))
  | .letE _ _ value body _ => go (body.instantiate1 value)
  | .mdata _ inner => go inner
  | .proj name index inner => return .proj name index (← go inner)
  | .const name _ =>
    if name == source then return mkConst target
    if mentions source (← getConstInfo name).type then throwError "{name} needs {source}"
    return e
  | .app .. =>
    let mut term ← go e.getAppFn
    for argument in e.getAppArgs do
      let .forallE _ type _ info ← whnfD (← inferType term) | throwError "a function was expected"
      term := .app term (← if info.isInstImplicit && mentions target type then synthInstance type else go argument)
    let .const name _ := term.getAppFn | return term
    unless term.getAppArgs.any (·.isConstOf target) && !shipsWithLean (← getEnv) name do return term
    if isClass (← getEnv) name || !(← isProp term) then return term
    let some unfolded ← unfoldDefinition? term | throwError "{name} may depend on the type"
    go unfolded
  | _ => return e

end Worker.Testing
