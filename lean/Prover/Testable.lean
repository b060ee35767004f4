import Prover.Samples
/-!
Turns a proposition into a program that builds a `Test`. Decidable parts become leaves. The other
connectives and quantifiers stay as nodes, so that they can be evaluated on samples.
-/
open Lean Meta
namespace Worker.Testing

inductive Test where
  /-- 0 for false, 1 for true, 2 if it cannot be evaluated, 3 if vacuously true. -/
  | leaf (truth : Nat)
  | join (connective : String) (left : Test) (right : Unit → Test)
  | bind (site : Nat) (body : Object → Test)
  deriving Inhabited

/-- A quantifier. Its variable is drawn from `kind`, or else is the term `witness`. -/
structure Site where
  name : Name
  existential : Bool
  /-- Whether it is one of the statement's leading variables. -/
  leading : Bool
  kind : Option Nat := none
  drawn : Expr := default
  /-- None for a field of a structure, since a later site builds the whole structure. -/
  witness : Option Expr
  deriving Inhabited

/-- The terms to try for variables that stand for functions, and for types or predicates. -/
structure Menus where
  functions : Array String
  families : Array String
  deriving FromJson

structure Translation where
  menus : Menus
  sites : IO.Ref (Array Site)
  (leaf join bind fix : Expr)
  /-- The recursive predicates being unfolded, and the variables for their tests. -/
  recursive : List (Expr × Expr) := []

abbrev TranslateM := ReaderT Translation (StateRefT Catalog Elab.TermElabM)

def objectType := mkConst ``NonScalar

def recast (term : Expr) (type := objectType) : MetaM Expr := mkAppOptM ``unsafeCast #[none, type, term]

/-- Code under a hypothesis runs only once the hypothesis has been tested. -/
def assumed (proposition : Expr) := Expr.app (mkConst ``lcProof) proposition

def unknown : TranslateM Expr := return .app (← read).leaf (toExpr 2)

def joined (connective : String) (left right : Expr) : TranslateM Expr :=
  return mkApp3 (← read).join (toExpr connective) left (.lam `_ (mkConst ``Unit) right .default)

def bound (site : Site) (body : Expr) : TranslateM Expr := do
  let index ← (← read).sites.modifyGet fun sites => (sites.size, sites.push site)
  return mkApp2 (← read).bind (toExpr index) (← recast body)

def pinned (site : Site) (body : Expr → TranslateM Expr) (term : Expr) : TranslateM Expr := do
  let witness ← site.witness.mapM fun _ => inlined term
  bound { site with witness } (.lam `_ objectType (← body term) .default)

def attempt? (action : TranslateM α) : TranslateM (Option α) := do
  let saved ← get
  tryCatchRuntimeEx (some <$> action) fun _ => do set saved; pure none

def decided (proposition : Expr) : TranslateM (Option Expr) := attempt? do
  let decision ← mkDecide proposition
  if (decision.find? (·.isConstOf ``Classical.propDecidable)).isSome then failure
  return .app (← read).leaf (.app (mkConst ``Bool.toNat) decision)

/-- The term that a conjunct of `e` sets the bound variable `index` equal to. -/
partial def equated (e : Expr) (index : Nat) : Option Expr :=
  if let some (a, b) := e.and? then equated a index <|> equated b index else
  let sides := e.eq?.elim [] fun (_, a, b) => [(a, b), (b, a)]
  (sides.find? fun (a, b) => a == .bvar index && !b.hasLooseBVars).map (·.2)

def equatedByHypothesis (index : Nat) : Expr → Option Expr
  | .forallE _ hypothesis rest _ => equated hypothesis index <|> equatedByHypothesis (index + 1) rest
  | _ => none

/-- A marker: `selected list p₀ p₁ …` says that `pᵢ` holds of every element, for `i := Round.which`. -/
def selected := mkConst `_selected

/-- Translate a quantifier over `type`. A dependent structure is quantified field by field. -/
partial def quantify (translate : Expr → TranslateM Expr) (site : Site) (type : Expr)
    (body : Expr → TranslateM Expr) : TranslateM Expr := do
  let fixed := pinned site body
  if ← isProp type then
    let tag := (if site.witness.isNone then "field " else "") ++ if site.existential then "∧" else "→"
    return ← joined tag (← translate type) (← body (assumed type))
  if (← isClass? type).isSome then
    if let some found ← synthInstance? type then return ← fixed found
  if ← isTypeFormerType type then
    let terms ← (← read).menus.families.filterMapM (readTerm · type)
    -- Each choice is compiled separately, so only the first few variables get several.
    let terms := terms.take (if (← (← read).sites.get).size < 24 then 3 else 1)
    let some first := terms[0]? | return ← unknown
    return ← (terms.extract 1).foldlM (init := ← fixed first) fun tests term => do
      joined (if site.existential then "any" else "every") tests (← fixed term)
  if let some kind ← attempt? (kindOf (← read).menus.functions type) then
    return ← withLocalDeclD site.name type fun x => do
      let site := { site with kind, drawn := x, witness := site.witness.map fun _ => x }
      bound site (← mkLambdaFVars #[x] (← body x))
  let type ← whnfD type
  let .const name levels := type.getAppFn | unknown
  let some (.inductInfo { ctors := [ctor], isRec := false, numIndices := 0, .. }) := (← getEnv).find? name
    | unknown
  let rec fields (term : Expr) : TranslateM Expr := do
    let .forallE _ field _ _ ← inferType term | fixed term
    quantify translate { site with witness := none } field fun value => fields (.app term value)
  fields (mkAppN (.const ctor levels) type.getAppArgs)

mutual
partial def translate (leading : Bool) (e : Expr) : TranslateM Expr := withIncRecDepth do
  let e := e.consumeMData.headBeta
  if let .letE name type value body _ := e then
    if ← isTypeFormerType type <||> isProp type then return ← translate leading (body.instantiate1 value)
    return ← withLetDecl name type value fun x => do mkLetFVars #[x] (← translate leading (body.instantiate1 x))
  if e.getAppFn == selected then return ← selection e.getAppArgs[0]! (e.getAppArgs.extract 1)
  unless leading && (e.isForall || (← whnfR e).isForall) do
    if let some test ← decided e then return test
  let over (existential : Bool) (name : Name) (type body : Expr) : TranslateM Expr := do
    let site : Site := { name, existential, leading := leading && !existential, witness := e }
    let rest (term : Expr) := translate site.leading (body.instantiate1 term)
    match if existential then equated body 0 else equatedByHypothesis 0 body with
    | some term => pinned site rest term
    | none => quantify (translate false) site type rest
  if let .forallE name type body _ := e then return ← over false name type body
  let both (connective : String) (a b : Expr) := do joined connective (← translate false a) (← translate false b)
  let branch (f : Expr) (count : Nat) := lambdaBoundedTelescope f count fun xs body => do
    mkLambdaFVars xs (← translate false body)
  match_expr e with
  | Not a => both "not →" a (mkConst ``False)
  | And a b => both "∧" a b
  | Or a b => both "∨" a b
  | Iff a b => both "↔" a b
  | Exists type p => over true (if p.isLambda then p.bindingName! else `x) type (p.beta #[.bvar 0])
  | ite _ c decision a b =>
    return mkApp5 e.getAppFn objectType c decision (← translate false a) (← translate false b)
  | dite _ c decision a b => return mkApp5 e.getAppFn objectType c decision (← branch a 1) (← branch b 1)
  | _ =>
    let some cases ← matchMatcherApp? e | unfolded leading e
    let motive ← lambdaTelescope cases.motive fun xs _ => mkLambdaFVars xs objectType
    return { cases with motive, alts := ← (cases.alts.zip cases.altNumParams).mapM branch.uncurry }.toExpr

partial def selection (list : Expr) (predicates : Array Expr) : TranslateM Expr := do
  let element := (← whnfD (← inferType list)).appArg!
  let tests ← predicates.mapM fun predicate => withLocalDeclD `s element fun s => do
    let some test ← attempt? (translate false (predicate.app s)) | mkLambdaFVars #[s] (← unknown)
    mkLambdaFVars #[s] test
  let some first := tests[0]? | unknown
  withLocalDeclD `which Nat.mkType fun which => do
    let test ← mkAppM ``List.getD #[← mkListLit (← inferType first) tests.toList, which, first]
    let step ← withLocalDeclsDND #[(`s, element), (`rest, objectType)] fun xs => do
      mkLambdaFVars xs (← joined "∧" (test.app xs[0]!) xs[1]!)
    let every ← mkAppM ``List.foldr #[step, .app (← read).leaf (toExpr 3), list]
    bound { name := `which, existential := false, leading := false, witness := none } (← mkLambdaFVars #[which] every)

partial def unfolded (leading : Bool) (e : Expr) : TranslateM Expr := do
  let name := e.getAppFn.constName
  unless ← isRecursiveDefinition name do
    let next := (← unfoldDefinition? e).getD (← whnfCore e)
    return ← (if next == e then unknown else translate leading next)
  let arguments := e.getAppArgs
  let static ← arguments.mapM fun a => isTypeFormer a <||> return (← isClass? (← inferType a)).isSome
  let count := static.size - (static.reverse.idxOf true)
  let (head, rest) := (mkAppN e.getAppFn (arguments.take count), arguments.extract count)
  if let some test := (← read).recursive.lookup head then return mkAppN test rest
  let some equation ← getUnfoldEqnFor? name | unknown
  let type ← forallTelescopeReducing (← inferType head) fun xs _ => mkForallFVars xs objectType
  let step ← withLocalDeclD `test type fun test => forallTelescope type fun xs _ => do
    let unfolding ← inferType (mkAppN (.const equation e.getAppFn.constLevels!) (head.getAppArgs ++ xs))
    withReader (fun t => { t with recursive := (head, test) :: t.recursive }) do
      mkLambdaFVars (#[test] ++ xs) (← translate false unfolding.appArg!)
  return mkAppN (← recast (.app (← read).fix (← recast step)) type) rest
end

structure Program where
  catalog : Catalog
  sites : Array Site
  makers : Array Object
  test : Unit → Test
  /-- Calls its argument from inside Lean's interpreter, which then keeps its caches throughout. -/
  inside : (Unit → Object) → Object

unsafe def fixpoint (step : (Object → Object) → Object → Object) (x : Object) : Object := step (fixpoint step) x

/-- Compile the test of a closed proposition. None of it runs until the function is called. -/
unsafe def compileTest (menus : Menus) (proposition : Expr) :
    Elab.TermElabM (Catalog × Array Site × (Unit → Program)) := do
  let sites ← IO.mkRef #[]
  let arrow (types : List Expr) := types.foldr (.forallE `_ · · .default) objectType
  let thunk := arrow [mkConst ``Unit]
  let parameters := #[(`leaf, arrow [Nat.mkType]), (`join, arrow [mkConst ``String, objectType, thunk]),
    (`bind, arrow [Nat.mkType, objectType]), (`fix, arrow [objectType])]
  let (test, catalog) ← withLocalDeclsDND parameters fun xs => do
    let translation := { menus, sites, leaf := xs[0]!, join := xs[1]!, bind := xs[2]!, fix := xs[3]! }
    let (test, catalog) ← translate true proposition translation |>.run {}
    return (← mkLambdaFVars xs test, catalog)
  let inside := Expr.lam `k thunk (.app (.bvar 0) (mkConst ``Unit.unit)) .default
  let table ← mkListLit objectType (← ([test, inside] ++ catalog.makers.toList.map (·.term)).mapM (recast ·))
  let quickly (options : Options) := (debug.skipKernelTC.set options true).setBool `compiler.extract_closed false
  let table ← withOptions quickly <| evaluated (Unit → List Object) (.lam `_ (mkConst ``Unit) table .default)
  let sites ← sites.get
  return (catalog, sites, ·) fun start =>
    let table := (table start).toArray
    let test : (Nat → Test) → (String → Test → (Unit → Test) → Test) → (Nat → (Object → Test) → Test) →
      (((Object → Object) → Object → Object) → Object → Object) → Test := unsafeCast (table[0]'lcProof)
    { catalog, sites, makers := table.extract 2, inside := unsafeCast (table[1]'lcProof)
      test := fun _ => test .leaf .join .bind fixpoint }

end Worker.Testing
