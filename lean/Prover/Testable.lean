import Prover.Definitions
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

/-- Whether this is a predicate to test by its constructors, and not a comparison or a library's structure. -/
def isDerivable (env : Environment) (info : InductiveVal) : Bool :=
  !isLibrary env info.name || info.isRec && ![``Nat.le, ``Acc].contains info.name

structure Translation where
  menu : Menu
  sites : IO.Ref (Array Site)
  /-- Set on meeting an inductive predicate, which is left unknown. -/
  inductively : IO.Ref Bool
  (leaf join bind fix same : Expr)
  /-- The recursive predicates being unfolded, and the variables for their tests. -/
  recursive : List (Expr × Expr) := []

abbrev TranslateM := ReaderT Translation (StateRefT Catalog Elab.TermElabM)

def objectType := mkConst ``NonScalar

def recast (term : Expr) (type := objectType) : MetaM Expr := mkAppOptM ``unsafeCast #[none, type, term]

/-- Code under a hypothesis runs only once the hypothesis has been tested. -/
def assumed (proposition : Expr) := Expr.app (mkConst ``lcProof) proposition

def unknown : TranslateM Expr := return .app (← read).leaf (toExpr 2)

def joined (connective : String) (left right : Expr) : TranslateM Expr := do
  if left == (← unknown) && right == left then return left
  return mkApp3 (← read).join (toExpr connective) left (.lam `_ (mkConst ``Unit) right .default)

def bound (site : Site) (body : Expr) : TranslateM Expr := do
  if body.bindingBody! == (← unknown) then return ← unknown
  let index ← (← read).sites.modifyGet fun sites => (sites.size, sites.push site)
  return mkApp2 (← read).bind (toExpr index) (← recast body)

def pinned (site : Site) (body : Expr → TranslateM Expr) (term : Expr) : TranslateM Expr := do
  let witness ← site.witness.mapM fun _ => inlined term
  bound { site with witness } (.lam `_ objectType (← body term) .default)

def attempt? (action : TranslateM α) : TranslateM (Option α) := do
  let saved ← get
  tryCatchRuntimeEx (some <$> action) fun _ => do set saved; pure none

def decided (proposition : Expr) : TranslateM (Option Expr) := attempt? do
  -- The search for an instance that compares sets is long, and finds a classical one at best.
  if let some (type, _, _) := proposition.eq? then
    if !type.isProp && (← isTypeFormerType type) then failure
  let (decision, env) := (← mkDecide proposition, ← getEnv)
  if decision.appArg!.getUsedConstants.any fun name => isNoncomputable env name && !mentions name proposition then failure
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

/-- Whether the instances that a statement asks for exist, of those that need no later variable. -/
def hasInstances : Expr → MetaM Bool
  | .forallE _ type body _ => do
    let isMissing ← pure !type.hasLooseBVars <&&> Option.isSome <$> isClass? type <&&> Option.isNone <$> synthInstance? type
    pure !isMissing <&&> hasInstances body
  | .mdata _ body | .letE _ _ _ body _ => hasInstances body
  | _ => pure true

/-- Whether two values of the type are equal just when their representations are. -/
partial def isPlain (type : Expr) (seen : List Expr := []) : MetaM Bool := do
  let type ← whnfD type
  if seen.contains type || [``Nat, ``Int, ``String].any type.isConstOf || (← isProp type) then return true
  let .const name levels := type.getAppFn | return false
  let some (.inductInfo info) := (← getEnv).find? name | return false
  pure (info.numIndices == 0 && seen.length < 16 && name != ``_root_.Task) <&&> info.ctors.allM fun ctor => do
    forallTelescope (← inferType (mkAppN (.const ctor levels) type.getAppArgs)) fun fields _ =>
      fields.allM fun field => do isPlain (← inferType field) (type :: seen)

/-- Translate a quantifier over `type`. A dependent structure is quantified field by field. -/
partial def quantify (translate : Expr → TranslateM Expr) (site : Site) (type : Expr)
    (body : Expr → TranslateM Expr) : TranslateM Expr := do
  let fixed := pinned site body
  if let some name ← isClass? type then
    if let some found ← synthInstance? type then return ← fixed found
    if isLibrary (← getEnv) name && !(← isProp type) then return ← unknown
  if ← isProp type then
    let tag := (if site.witness.isNone then "field " else "") ++ if site.existential then "∧" else "→"
    let hypothesis ← translate type
    if hypothesis == (← unknown) && !site.existential then return hypothesis
    let rest ← body (assumed type)
    return ← if rest == (← unknown) && site.leading then pure rest else joined tag hypothesis rest
  if ← isTypeFormerType type then
    -- Each choice is compiled separately, so only the first few variables get several.
    let terms ← (← read).menu.termsOf type (if (← (← read).sites.get).size < 24 then 3 else 1)
    let first ← terms[0]?.elim unknown fixed
    if first == (← unknown) then return first
    return ← (terms.extract 1).foldlM (init := first) fun tests term => do
      joined (if site.existential then "any" else "every") tests (← fixed term)
  if let some kind ← attempt? (kindOf (← read).menu type) then
    return ← withLocalDeclD site.name type fun x => do
      let site := { site with kind, drawn := x, witness := site.witness.map fun _ => x }
      bound site (← mkLambdaFVars #[x] (← body x))
  let type ← whnfD type
  let .const name levels := type.getAppFn | unknown
  let some (.inductInfo { ctors := [ctor], isRec := false, numIndices := 0, .. }) := (← getEnv).find? name
    | unknown
  if isAbstract (← getEnv) name then return ← unknown
  let rec fields (term : Expr) : TranslateM Expr := do
    let .forallE _ field _ _ ← inferType term | fixed term
    quantify translate { site with witness := none } field fun value => fields (.app term value)
  fields (mkAppN (.const ctor levels) type.getAppArgs)

mutual
partial def translate (leading : Bool) (e : Expr) : TranslateM Expr := withIncRecDepth do
  if (annotation? lawMark e).isSome then return .app (← read).leaf (toExpr 1)
  if let some (.letE name _ value body _) := annotation? pinnedMark e then
    return ← pinned { name, existential := false, leading, witness := e } (fun _ => translate leading body) value
  let isHidden := (annotation? hiddenMark e).isSome
  let e := e.consumeMData.headBeta
  if let .letE name type value body _ := e then
    if ← isTypeFormerType type <||> isProp type then return ← translate leading (body.instantiate1 value)
    return ← withLetDecl name type value fun x => do mkLetFVars #[x] (← translate leading (body.instantiate1 x))
  if e.getAppFn == selected then return ← selection e.getAppArgs[0]! (e.getAppArgs.extract 1)
  unless leading && (e.isForall || (← whnfR e).isForall) do
    if let some test ← decided e then return test
  let over (existential : Bool) (name : Name) (type body : Expr) : TranslateM Expr := do
    let site : Site := { name, existential, leading := leading && !existential, witness := if isHidden then none else e }
    let rest (term : Expr) := translate site.leading (body.instantiate1 term)
    if let some term := if existential then equated body 0 else equatedByHypothesis 0 body then
      return ← pinned site rest term
    if type.isSort && !type.isProp then
      let types ← (← read).menu.termsOf type
      let some chosen := (← types.findM? (hasInstances <| body.instantiate1 ·)) <|> types[0]? | return ← unknown
      return ← pinned site rest chosen
    quantify (translate false) site type rest
  if let .forallE name type body _ := e then return ← over false name type body
  let both (connective : String) (a b : Expr) := do joined connective (← translate false a) (← translate false b)
  let branch (f : Expr) (count : Nat) := lambdaBoundedTelescope f count fun xs body => do
    mkLambdaFVars xs (← translate false body)
  match_expr e with
  | Not a => both "not →" a (mkConst ``False)
  | And a b => both "∧" a b
  | Or a b => both "∨" a b
  | Iff a b => both "↔" a b
  | Eq type a b => equality (← whnfD type) a b
  | Exists type p => over true (if p.isLambda then p.bindingName! else `x) type (p.beta #[.bvar 0])
  | ite _ c decision a b =>
    return mkApp5 e.getAppFn objectType c decision (← translate false a) (← translate false b)
  | dite _ c decision a b => return mkApp5 e.getAppFn objectType c decision (← branch a 1) (← branch b 1)
  | _ =>
    let some cases ← matchMatcherApp? e | unfolded leading e
    let motive ← lambdaTelescope cases.motive fun xs _ => mkLambdaFVars xs objectType
    return { cases with motive, alts := ← (cases.alts.zip cases.altNumParams).mapM branch.uncurry }.toExpr

/-- An equation with no `Decidable` instance. A connective `by f` says that `f` turns it into its part. -/
partial def equality (type a b : Expr) : TranslateM Expr := do
  let through (rule : String) (part : Expr) : TranslateM Expr := do joined s!"by {rule}" (← translate false part) (← unknown)
  if type.isProp then return ← through "iff_of_eq" (mkIff a b)
  if let .forallE _ domain _ _ := type then
    if ← isTypeFormerType type then return ← unknown
    return ← withLocalDeclD `x domain fun x => do through "congrFun" (← mkForallFVars #[x] (← mkEq (a.app x) (b.app x)))
  if ← isPlain type then return .app (← read).same (← recast (← mkListLit type [a, b]))
  let name := type.getAppFn.constName
  let some info := getStructureInfo? (← getEnv) name | unknown
  if isLibrary (← getEnv) name && name != ``Prod then return ← unknown
  info.fieldNames.foldrM (init := .app (← read).leaf (toExpr 1)) fun field rest => do
    let (x, y) := (← mkProjection a field, ← mkProjection b field)
    if ← isProof x then return rest
    unless (← inferType x) == (← inferType y) do return ← joined "every" rest (← unknown)
    joined "every" (← through s!"congrArg (·.{field})" (← mkEq x y)) rest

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
  if let some (.inductInfo info) := (← getEnv).find? name then
    if isDerivable (← getEnv) info then (← read).inductively.set true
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

/-- Whether the two items of a list have one representation. -/
unsafe def areSame (pair : List Object) : Test :=
  .leaf (if let [a, b] := ShareCommon.shareCommon' pair then (ptrEq a b).toNat else 2)

/-- Compile the test of a closed proposition, unless it could tell nothing. None of it runs until the
function is called. -/
unsafe def compileTest (menu : Menu) (inductively : IO.Ref Bool) (proposition : Expr) :
    Elab.TermElabM (Option (Catalog × Array Site × (Unit → Program))) := do
  let sites ← IO.mkRef #[]
  let arrow (types : List Expr) := types.foldr (.forallE `_ · · .default) objectType
  let thunk := arrow [mkConst ``Unit]
  let parameters := #[(`leaf, arrow [Nat.mkType]), (`join, arrow [mkConst ``String, objectType, thunk]),
    (`bind, arrow [Nat.mkType, objectType]), (`fix, arrow [objectType]), (`same, arrow [objectType])]
  let (some test, catalog) ← withLocalDeclsDND parameters fun xs => do
    let translation := { menu, sites, inductively, leaf := xs[0]!, join := xs[1]!, bind := xs[2]!, fix := xs[3]!, same := xs[4]! }
    let (test, catalog) ← translate true proposition translation |>.run {}
    return (← (Option.guard (· != xs[0]!.app (toExpr 2)) test).mapM (mkLambdaFVars xs ·), catalog)
    | return none
  let inside := Expr.lam `k thunk (.app (.bvar 0) (mkConst ``Unit.unit)) .default
  let table ← mkListLit objectType (← ([test, inside] ++ catalog.makers.toList.map (·.term)).mapM (recast ·))
  let quickly (options : Options) := (debug.skipKernelTC.set options true).setBool `compiler.extract_closed false
  let table ← withOptions quickly <| evaluated (Unit → List Object) (.lam `_ (mkConst ``Unit) table .default)
  let sites ← sites.get
  return some <| (catalog, sites, ·) fun start =>
    let table := (table start).toArray
    let test : (Nat → Test) → (String → Test → (Unit → Test) → Test) → (Nat → (Object → Test) → Test) →
      (((Object → Object) → Object → Object) → Object → Object) → (List Object → Test) → Test :=
        unsafeCast (table[0]'lcProof)
    { catalog, sites, makers := table.extract 2, inside := unsafeCast (table[1]'lcProof)
      test := fun _ => test .leaf .join .bind fixpoint areSame }

end Worker.Testing
