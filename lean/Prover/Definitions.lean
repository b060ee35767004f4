import Prover.Numerals
/-!
The variables of a statement that its hypotheses define: by an equation, by laws for a function, or
by a recurrence. A sample would rarely meet such a hypothesis, so the variable is computed instead.
-/
open Lean Meta
namespace Worker.Testing

/-- Marks a quantifier that the statement does not have, and a `let` that stands for one that it has. -/
def hiddenMark := `hidden
def pinnedMark := `pinned
/-- Marks a hypothesis that holds by the construction of the function that it defines. -/
def lawMark := `law

/-- A term for `x` that makes `side` equal to `other`, found by undoing the operations around `x`. -/
partial def isolate (x side other : Expr) : OptionT MetaM Expr := do
  guard !(x.occurs other)
  if side == x then return other
  let some operation := side.getAppFn.constName? | failure
  guard (side.getAppNumArgs == 6)
  let (a, b, type) := (side.appFn!.appArg!, side.appArg!, (← whnfR (← inferType side)).constName)
  let (inner, rest) := if x.occurs a then (a, b) else (b, a)
  let undo (inverse : Name) (left right : Expr) : OptionT MetaM Expr := do isolate x inner (← mkAppM inverse #[left, right])
  if operation == ``HAdd.hAdd && [``Nat, ``Int, ``Rat].contains type then undo ``HSub.hSub other rest
  else if operation == ``HSub.hSub && [``Int, ``Rat].contains type then
    if inner == a then undo ``HAdd.hAdd other b else undo ``HSub.hSub a other
  else if operation == ``HMul.hMul && type == ``Rat && other.nat? != some 0 then undo ``HDiv.hDiv other rest
  else failure

partial def conjuncts (e : Expr) : Array Expr :=
  if let some (a, b) := e.and? then conjuncts a ++ conjuncts b else #[e]

/-- The term that one of the equations among `facts` gives for `x`. -/
def solvedFor (x : Expr) (facts : Array Expr) (direct : Bool) : OptionT MetaM Expr :=
  facts.firstM fun fact => do
    let some (_, a, b) := fact.eq? | failure
    guard (!direct || a == x || b == x)
    isolate x a b <|> isolate x b a

/-- Open a hypothesis `∀ ys, guards → f arguments = value`, which may be an `↔`. -/
def withLaw (f law : Expr) (use : (ys guards arguments : Array Expr) → Expr → OptionT MetaM α) : OptionT MetaM α :=
  .mk <| forallTelescope law fun binders body => OptionT.run do
    let some (call, value) := body.eq?.map (·.2) <|> body.iff? | failure
    let (call, value) := if call.getAppFn == f then (call, value) else (value, call)
    let proofs ← binders.filterM (isProof ·)
    guard (call.getAppFn == f && call.isApp && !proofs.any (·.occurs body))
    use (binders.filter (!proofs.contains ·)) (← proofs.mapM (inferType ·)) call.getAppArgs value

/-- The function that non-recursive laws give, case by case. Elsewhere it is `f`, as sampled. -/
def byCases (f : Expr) (facts : Array Expr) : OptionT MetaM (Expr × Array Expr) := .mk do
  forallTelescopeReducing (← inferType f) fun xs result => OptionT.run do
    let cases ← facts.filterMapM fun law => (withLaw f law fun ys guards arguments value => do
      guard (arguments.size == xs.size && ys.all (arguments.count · == 1) && !(guards.push value).any f.occurs)
      let (bound, fixed) := (arguments.zip xs).partition (ys.contains ·.1)
      guard !(fixed.any fun (argument, _) => (ys.push f).any (·.occurs argument))
      let rename (e : Expr) := e.replaceFVars (bound.map (·.1)) (bound.map (·.2))
      return (law, guards.map rename ++ (← fixed.mapM fun (argument, x) => mkEq x argument), rename value)).run
    guard (cases.any (·.1.isForall))
    let names := xs.zip #[`x, `y, `z] |>.foldl (fun (context : LocalContext) (x, name) => context.setUserName x.fvarId! name) (← getLCtx)
    if let some (law, _, value) := cases.find? (·.2.1.isEmpty) then return (names.mkLambda xs value, #[law])
    let (cases, last) := if cases.countP (·.1.isForall) > 1 then (cases.pop, cases.back!.2.2) else (cases, mkAppN f xs)
    let body ← cases.foldrM (init := last) fun (_, guards, value) rest =>
      mkAppOptM ``ite #[result, mkAndN guards.toList, none, value, rest]
    return (names.mkLambda xs body, (cases.take 1).map (·.1))

/-- The `k` of an index `n + k` or `n - k`. -/
def offset? (n index : Expr) : Option Int :=
  if index == n then some 0 else do
    guard (index.getAppNumArgs == 6 && index.appFn!.appArg! == n)
    let k : Int ← index.appArg!.nat?
    if index.isAppOf ``HAdd.hAdd then k else if index.isAppOf ``HSub.hSub then some (-k) else none

def lowerBound? (n guard : Expr) : Option Nat :=
  let bound (variable? limit : Expr) (gap : Nat) := if variable? == n then limit.nat?.map (· + gap) else none
  match_expr guard with
  | LE.le _ _ a b => bound b a 0
  | LT.lt _ _ a b => bound b a 1
  | GE.ge _ _ a b => bound a b 0
  | GT.gt _ _ a b => bound a b 1
  | _ => none

def tuple : List Expr → MetaM Expr
  | [] => pure (mkConst ``Unit.unit)
  | [last] => pure last
  | first :: rest => do mkAppM ``Prod.mk #[first, ← tuple rest]

def components (window : Expr) : Nat → MetaM (List Expr)
  | 0 | 1 => pure [window]
  | size + 1 => do return (← mkAppM ``Prod.fst #[window]) :: (← components (← mkAppM ``Prod.snd #[window]) size)

/-- The sequence that a recurrence gives, as a fold over its last few values. First values that no
hypothesis gives are those of `f`, as sampled. -/
def byRecurrence (f : Expr) (facts : Array Expr) : OptionT MetaM (Expr × Array Expr) :=
  facts.firstM fun law => withLaw f law fun ys guards arguments value => do
    let (#[n], #[index]) := (ys, arguments) | failure
    guard ((← inferType n).isConstOf ``Nat && !guards.any f.occurs)
    let some top := offset? n index | failure
    let call? (e : Expr) := if e.isApp && e.appFn! == f then offset? n e.appArg! else none
    let calls := (List.range 4).filter fun (back : Nat) => (value.find? (call? · == some (top - back - 1))).isSome
    let some back := calls.getLast? | failure
    let size : Nat := back + 1
    let least := (guards.filterMap (lowerBound? n)).foldl max 0
    let some start := (least + top - size).toNat? | failure
    let given (i : Nat) : MetaM Expr := do
      let call := f.app (toExpr i)
      return (← (solvedFor call facts true).run).filter (!f.occurs ·) |>.getD call
    let first ← tuple (← (List.range size).mapM (given <| start + ·))
    let shifted (e : Expr) (k : Nat) := if k == 0 then e else mkNatAdd e (toExpr k)
    let sequence ← withLocalDeclD `k Nat.mkType fun k => withLocalDeclD `i Nat.mkType fun i => do
      let count := if start == 0 then k else mkNatSub k (toExpr start)
      withLocalDeclsDND #[(`_, ← mkLt i count), (`last, ← inferType first)] fun locals => do
        let last ← components locals[1]! size
        let next := value.replace fun e => do last[← ((← call? e) - top + size).toNat?]?
        guard !(f.occurs next)
        let step ← mkLambdaFVars (#[i] ++ locals) (← tuple (last.tail ++ [next.replaceFVar n (shifted i least)]))
        let mut body := (← components (← mkAppM ``Nat.fold #[count, step, first]) size).head!
        for early in [0:start] do
          let value ← given early
          unless f.occurs value do body ← mkAppOptM ``ite #[none, ← mkEq k (toExpr early), none, value, body]
        mkLambdaFVars #[k] body
    return (sequence, #[law])

/-- A statement's leading variables, with their types and values after substitution. -/
structure Substitution where
  variables : Array Expr
  types : Array Expr
  values : Array (Option Expr)
  conclusion : Expr

/-- A value may use later variables, or its own variable, which are then sampled before it. So it
cannot use one whose type is not yet known. -/
def Substitution.define (self : Substitution) (i : Nat) (value : Expr) (laws : Array Expr := #[]) :
    OptionT MetaM Substitution := do
  let substitute (e : Expr) := Core.betaReduce <|
    (e.replace fun part => if laws.contains part then mkAnnotation lawMark part else none).replaceFVar self.variables[i]! value
  let values := (← self.values.mapM (·.mapM (substitute ·))).set! i (some value)
  for (value, j) in values.zipIdx do
    let some value := value | continue
    let later := self.variables.extract j
    for x in later.filter (·.occurs value) do
      let type ← inferType x
      guard !(later.any (·.occurs type) || (← isProp type) || type.isSort || (← liftM (m := MetaM) (isClass? type)).isSome)
  return { self with values, types := ← self.types.mapM (substitute ·), conclusion := ← substitute self.conclusion }

def Substitution.statement (self : Substitution) : MetaM Expr := do
  let mut body := self.conclusion
  let firstUse (x : Expr) := self.values.findIdx (·.any x.occurs)
  let quantified (i : Nat) (body : Expr) : MetaM Expr := do
    let x := self.variables[i]!
    return .forallE (← x.fvarId!.getUserName) self.types[i]! (body.abstract #[x]) .default
  for (x, i) in self.variables.zipIdx.reverse do
    body ← match self.values[i]! <|> (if firstUse x < i then some x else none) with
      | some value => pure <| mkAnnotation pinnedMark (.letE (← x.fvarId!.getUserName) self.types[i]! value body false)
      | none => quantified i body
    for j in [i:self.variables.size] do
      if firstUse self.variables[j]! == i then body := mkAnnotation hiddenMark (← quantified j body)
  return body

/-- The statement with the `given` values, by position, and those that its hypotheses define. -/
def withDefinitions (xs : Array Expr) (conclusion : Expr) (given : Array (Nat × Expr)) : MetaM Expr := do
  let mut self : Substitution :=
    { variables := xs, types := ← xs.mapM inferType, values := xs.map fun _ => none, conclusion }
  for (i, value) in given do self := (← (self.define i value).run).getD self
  let isHypothesis ← xs.mapM (isProof ·)
  for direct in [true, false] do
    for (x, i) in xs.zipIdx.reverse do
      if isHypothesis[i]! || self.values[i]!.isSome then continue
      let facts := (self.types.zip isHypothesis).flatMap fun (type, is) => if is then conjuncts type else #[]
      let defined : OptionT MetaM Substitution := do
        if let some value ← liftM (m := MetaM) (solvedFor x facts direct).run then return ← self.define i value
        guard (direct && (← whnfR (← inferType x)).isForall)
        let (value, laws) ← byRecurrence x facts <|> byCases x facts
        self.define i value laws
      self := (← try defined.run catch _ => pure none).getD self
  self.statement

end Worker.Testing
