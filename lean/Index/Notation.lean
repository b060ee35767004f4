import Compat
/-!
Notation, learnt from Lean's printer. Lean takes a millisecond to print a statement, which is
minutes for a library. So it is asked once for each function, with placeholders as the arguments,
and once for each pair of notations about parentheses. `Print.lean` fills in the answers.
-/
open Lean Meta PrettyPrinter
namespace Worker.Index

inductive Piece
  | text (text : String)
  | argument (index : Nat)
  /-- The variable and the body of an argument that is a `fun`, as in `∃ x, body`. -/
  | binder (index : Nat)
  | body (index : Nat)

structure Template where
  id : UInt64
  /-- The notation around its placeholders, with no parentheses. -/
  sample : Syntax
  pieces : Array Piece := #[]
  deriving Inhabited

/-- An identifier that no term is likely to hold. `role` is the first letter of a kind of piece. -/
def placeholder (role : String) (index : Nat) : Name := .mkSimple s!"Ξ{role}{index}Ξ"

def Template.of (sample : Syntax) : Template := { id := hash (toString sample), sample }

/-- Whether Lean puts parentheses around `inner` at a placeholder of `outer`. -/
def needsParentheses (outer : Template) (hole : Name) (inner : Template) : CoreM Bool := do
  let count (stx : Syntax) : CoreM Nat := do
    let mut found := 0
    for piece in (← parenthesizeTerm stx).topDown do
      if piece.isOfKind ``Parser.Term.paren then found := found + 1
    return found
  let nested := Id.run <| outer.sample.replaceM fun piece =>
    pure (if piece.isIdent && piece.getId == hole then some inner.sample else none)
  return (← count nested) > (← count outer.sample) + (← count inner.sample)

private def piecesOf (text : String) : Option (Array Piece) :=
  (text.splitOn "Ξ").toArray.zipIdx.filter (·.1 != "") |>.mapM fun (part, place) => do
    if place % 2 == 0 then return .text part
    let index ← (toString (part.drop 1)).toNat?
    match part.front with
    | 'a' => return .argument index
    | 'v' => return .binder index
    | 'b' => return .body index
    | _ => none

/-- How Lean prints `call` whatever its `shown` arguments are, unless it shows other parts too.
`context` holds the types of the call's loose variables, the outermost first. -/
partial def learn (context : Array Expr) (call : Expr) (shown : Array Nat) : MetaM (Option Template) :=
  enter #[]
where
  enter (locals : Array Expr) : MetaM (Option Template) :=
    if let some type := context[locals.size]? then
      let type := type.instantiateRev locals
      do withLocalDecl (placeholder "local" locals.size) (if (← isClass? type).isSome then .instImplicit else .default)
           type (enter <| locals.push ·)
    else abstract (call.instantiateRev locals).getAppArgs shown.toList
  abstract (arguments : Array Expr) : List Nat → MetaM (Option Template)
    | index :: rest => do
      withLocalDeclD (placeholder "a" index) (← inferType arguments[index]!) fun stand =>
        let argument := if let .lam _ type _ _ := arguments[index]! then
          .lam (placeholder "v" index) type (.app stand (.bvar 0)) .default else stand
        abstract (arguments.set! index argument) rest
    | [] => do
      let applied (piece : Syntax) := shown.find? fun index => piece.isOfKind ``Parser.Term.app &&
        piece[0].getId == placeholder "a" index && piece[1][0].getId == placeholder "v" index
      let sample := Id.run <| (← delab (mkAppN call.getAppFn arguments)).raw.replaceM fun piece =>
        pure ((applied piece).map (mkIdent <| placeholder "b" ·))
      let text := (← ppTerm ⟨sample⟩).pretty 100000
      return (piecesOf text).filter (fun _ => !hasPart text "\n") |>.map ({ Template.of sample with pieces := · })

/-- Lean's own forms, whose text `Print.lean` writes itself. -/
private def form (build : Term → Term → Unhygienic Term) : Template :=
  .of (build (mkIdent (placeholder "a" 0)) (mkIdent (placeholder "a" 1))).run

def application := form fun f x => `($f $x)
/-- An argument with another after it. -/
def innerApplication := form fun f x => `($f $x $f)
def projection := form fun x _ => `($x.1)
def arrow := form fun p q => `($p → $q)
def quantifier := form fun _ body => `(∀ x, $body)
def function := form fun _ body => `(fun x => $body)

end Worker.Index
