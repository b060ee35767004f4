import Prover.Numerals
/-! Sample values of a type: generating, shrinking, and converting them to objects and terms. -/
open Lean Meta
namespace Worker.Testing

/-- A runtime object of a type that only the user's environment knows. -/
abbrev Object := NonScalar

inductive Value where
  | number (n : Int)
  | list (items : Array Value)
  | made (maker : Nat) (parts : Array Value)
  deriving ToJson, FromJson, Inhabited, BEq, Hashable

/-- How the values of a type are built. Kinds and makers are indices into a `Catalog`. -/
inductive Kind where
  | nat | int | char
  | below (size : Nat)
  | list (element : Nat)
  | made (makers : Array Nat)
  deriving Inhabited

structure Maker where
  term : Expr
  parts : Array Nat
  deriving Inhabited

structure Catalog where
  types : Array Expr := #[]
  kinds : Array Kind := #[]
  makers : Array Maker := #[]
  deriving Inhabited

partial def Value.weight : Value → Nat
  | .number n => 2 * n.natAbs + (if n < 0 then 1 else 0)
  | .list parts | .made _ parts => parts.foldl (· + 4 + ·.weight) 0

partial def Value.rank : Value → Int
  | .number n => n
  | .list parts | .made _ parts => (parts[0]?.map rank).getD 0

/-- Parameters shared by all values of one sample, so that they often satisfy hypotheses together. -/
structure Style where
  size : Nat
  low : Int
  high : Nat
  numbers : Array Int := #[]
  letters : Array Char := #['a', 'b']
  words : Array String := #[]
  length : Option Nat := none
  sorted : Bool := false
  distinct : Bool := false

def pick [Inhabited α] (choices : Array α) : IO α := return choices[← IO.rand 0 (choices.size - 1)]!

def oneIn (n : Nat) : IO Bool := return (← IO.rand 1 n) == 1

def Style.number (style : Style) (low : Int) : IO Int := do
  if !style.numbers.isEmpty && (← oneIn 2) then
    let n ← pick style.numbers
    return if low < 0 && (← oneIn 4) then -n else if low < 0 then n else n.natAbs
  return low + (← IO.rand 0 (style.high - low).toNat)

partial def Catalog.draw (self : Catalog) (style : Style) (kind : Nat) (depth := 0) : OptionT IO Value := do
  guard (depth < 24)
  match self.kinds[kind]! with
  | .nat => return .number (← style.number (max style.low 0))
  | .int => return .number (← style.number style.low)
  | .below size => return .number (((← style.number style.low) + (← pick (α := Nat) #[0, 0, 0, size / 2])) % size)
  | .char => return .number (← pick (α := Char) style.letters).toNat
  | .list element =>
    if self.kinds[element]! matches .char && !style.words.isEmpty && (← oneIn 2) then
      return .list ((← pick (α := String) style.words).toList.toArray.map (.number ·.toNat))
    let length := style.length.getD (← IO.rand 0 style.size)
    let inner := { style with size := min style.size 3, length := style.length.map (min 3) }
    let mut items ← (Array.range length).mapM fun _ => self.draw inner element (depth + 1)
    if style.distinct then items := items.toList.eraseDups.toArray
    return .list (if style.sorted then items.insertionSort (·.rank < ·.rank) else items)
  | .made makers =>
    let recursion (maker : Nat) := self.makers[maker]!.parts.countP fun part =>
      part == kind || part > kind && self.kinds[part]! matches .list _
    let (ends, others) := makers.partition (recursion · == 0)
    let stop := style.size == 0 || (← oneIn (style.size + 1))
    let maker ← pick (α := Nat) (if others.isEmpty || stop && !ends.isEmpty then ends else others)
    let size := if ends.isEmpty || recursion maker == 0 then style.size else style.size * 2 / (2 + recursion maker)
    return .made maker (← self.makers[maker]!.parts.mapM (self.draw { style with size } · (depth + 1)))

/-- The direct parts of a value, with their kinds. -/
def Catalog.parts (self : Catalog) (kind : Nat) : Value → Array (Nat × Value)
  | .list items => if let .list element := self.kinds[kind]! then items.map (element, ·) else #[]
  | .made maker parts => self.makers[maker]!.parts.zip parts
  | .number _ => #[]

partial def Catalog.within (self : Catalog) (kind : Nat) (value : Value) : Array (Nat × Value) :=
  #[(kind, value)] ++ (self.parts kind value).flatMap fun (kind, part) => self.within kind part

/-- Mutate a value: draw a part of it again, or add or move an item. -/
partial def Catalog.vary (self : Catalog) (style : Style) (kind : Nat) (value : Value) : OptionT IO Value := do
  let parts := self.parts kind value
  if parts.isEmpty || (← oneIn 6) then return ← self.draw style kind
  let (i, j) := (← IO.rand 0 (parts.size - 1), ← IO.rand 0 (parts.size - 1))
  let changed ← self.vary style parts[i]!.1 parts[i]!.2
  match value with
  | .made maker parts => return .made maker (parts.set! i changed)
  | .list items =>
    let grown := if items.size < 12 then items.insertIdxIfInBounds (j + 1) changed else items
    return .list (← pick (α := Array Value) #[items.set! i changed, items.swapIfInBounds i j, grown])
  | .number _ => failure

partial def Catalog.smaller (self : Catalog) (kind : Nat) (value : Value) : Array Value :=
  let parts := self.parts kind value
  let replaced := parts.zipIdx.flatMap fun ((kind, part), i) =>
    (self.smaller kind part).map ((parts.map (·.2)).set! i)
  match value with
  | .number n =>
    let tries := if self.kinds[kind]! matches .char then #[97] else #[0, 1, -n, n.tdiv 2, n - n.sign]
    (tries.filter (fun m => m ≥ 0 || n < 0) |>.map .number).filter (·.weight < value.weight)
  | .list items => ((Array.range items.size).map items.eraseIdxIfInBounds ++ replaced).map .list
  | .made maker _ => (parts.filter (·.1 == kind)).map (·.2) ++ replaced.map (.made maker)

/-- `compiled` holds the compiled terms of the makers. -/
unsafe def Catalog.object (self : Catalog) (compiled : Array Object) (kind : Nat) (value : Value) : Object :=
  let parts := (self.parts kind value).map fun (kind, part) => self.object compiled kind part
  match value, self.kinds[kind]! with
  | .number n, .int => unsafeCast n
  | .number n, .char => unsafeCast (Char.ofNat n.toNat)
  | .number n, _ => unsafeCast n.toNat
  | .list _, _ => unsafeCast parts.toList
  | .made maker _, _ =>
    parts.foldl (fun f part => (unsafeCast f : Object → Object) part) (compiled.getD maker (unsafeCast ()))

def ratio (numerator : Int) (below : Nat) : Rat := mkRat numerator (below + 1)

partial def Catalog.term (self : Catalog) (kind : Nat) (value : Value) : MetaM Expr := do
  let parts ← (self.parts kind value).mapM fun (kind, part) => self.term kind part
  match value, self.kinds[kind]! with
  | .number n, .int => return toExpr n
  | .number n, .char => return toExpr (Char.ofNat n.toNat)
  | .number n, .nat => return toExpr n.toNat
  | .number n, _ => return mkRawNatLit n.toNat
  | .list _, _ => mkListLit self.types[kind]!.appArg! parts.toList
  | .made maker inner, _ =>
    if let (true, #[.list letters]) := (self.makers[maker]!.term.isConstOf stringOfName, inner) then
      return toExpr (stringOf (letters.toList.map (Char.ofNat ·.rank.toNat)))
    if self.types[kind]!.isConstOf ``Rat then return ← fraction (ratio inner[0]!.rank inner[1]!.rank.toNat)
    return self.makers[maker]!.term.beta parts

/-- Read a term, at a type if one is given. Nothing is logged, and no failure escapes. -/
def readTerm (text : String) (type : Option Expr) : Elab.TermElabM (Option Expr) := do
  let .ok stx := Parser.runParserCategory (← getEnv) `term text | return none
  let saved ← saveState
  let read := Elab.Term.withoutErrToSorry do
    let term ← Elab.Term.withSynthesize (Elab.Term.elabTermEnsuringType stx type)
    let term := (← instantiateMVars term).replaceLevel fun l => if l.isMVar then some .zero else none
    return if term.hasMVar || term.hasSorry then none else some term
  let term ← tryCatchRuntimeEx read fun _ => pure none
  if term.isNone then saved.restore
  return term

/-- A term to try for a function, a predicate or a type. -/
structure Entry where
  text : String
  /-- How many arguments it takes, and the sort of its result. These spare a vain elaboration. -/
  arity : Nat
  result : String
  deriving FromJson

abbrev Menu := Array Entry

/-- The first `limit` terms of the menu that have this type. -/
def Menu.termsOf (self : Menu) (type : Expr) (limit := self.size) : Elab.TermElabM (Array Expr) := do
  let (arity, result) ← forallTelescopeReducing type (whnfType := true) fun xs result => do
    let name := result.getAppFn.constName
    return (xs.size, if result.isProp then "Prop" else if result.isSort then "Type"
      else if [``Nat, ``Int, ``Rat, ``Fin].contains name then "number" else name.toString)
  let fits (entry : Entry) := entry.arity == arity && (entry.result == result || entry.result == "any" && result != "Prop")
  (self.filter fits).foldlM (init := #[]) fun terms entry => do
    if terms.size == limit then pure terms else return terms ++ (← readTerm entry.text type).toArray

/-- Whether this is a structure such as `Real` or `MonoidHom`, whose fields it is no use to sample. -/
def isAbstract (env : Environment) (name : Name) : Bool :=
  isStructure env name && isLibrary env name && !shipsWithLean env name

def wordSize (type : Expr) : MetaM (Option Nat) := do
  match_expr type with
  | Fin size => return (← evalNat size |>.run).filter (· > 0)
  | BitVec width => return (← evalNat width |>.run).map (2 ^ ·)
  | _ => return [8, 16, 32, 64].find? (fun bits =>
      [s!"UInt{bits}", s!"Int{bits}"].any (type.isConstOf <| .mkSimple ·)) |>.map (2 ^ ·)

/-- The kind of a closed type, or an error. -/
partial def kindOf (menu : Menu) (type : Expr) : StateRefT Catalog Elab.TermElabM Nat := do
  let type ← whnfD type
  if let some known := (← get).types.idxOf? type then return known
  if type.hasFVar || type.isSort || (← isProp type) || (← get).types.size > 64 then failure
  let add (type : Expr) (kind : Kind) : StateRefT Catalog Elab.TermElabM Nat := modifyGet fun (c : Catalog) =>
    (c.kinds.size, { c with types := c.types.push type, kinds := c.kinds.push kind })
  let index ← add type (.made #[])
  let made (makers : Array Maker) : StateRefT Catalog Elab.TermElabM Kind := do
    if makers.isEmpty then failure
    modifyGet fun (c : Catalog) =>
      (.made (Array.range' c.makers.size makers.size), { c with makers := c.makers ++ makers })
  let maker (term : Expr) : StateRefT Catalog Elab.TermElabM Maker := do
    let parts ← forallTelescope (← inferType term) fun fields _ => fields.mapM (inferType ·)
    return { term, parts := ← parts.mapM (kindOf menu) }
  let kind ← match_expr type with
    | Nat => pure .nat
    | Int => pure .int
    | Char => pure .char
    | List element => .list <$> kindOf menu element
    | String => made #[← maker (mkConst stringOfName)]
    | Array element => made #[← maker (.app (.const ``List.toArray type.getAppFn.constLevels!) element)]
    | Rat =>
      -- The compiled test cannot call `ratio`.
      let body := mkApp2 (mkConst ``mkRat) (.bvar 1) (mkNatSucc (.bvar 0))
      made #[← maker (.lam `n (mkConst ``Int) (.lam `d Nat.mkType body .default) .default)]
    | _ =>
      if let some element := type.app1? `Finset then
        made #[← maker (← mkAppOptM `List.toFinset #[element, none])]
      else if let some size ← wordSize type then
        let term ← withLocalDeclD `n Nat.mkType fun n => do
          mkLambdaFVars #[n] (← mkAppOptM ``OfNat.ofNat #[type, n, none])
        made #[{ term, parts := #[← add (mkRawNatLit size) (.below size)] }]
      else if type.isForall then
        made <| (← menu.termsOf type).map ({ term := ·, parts := #[] })
      else
        let .const name levels := type.getAppFn | failure
        let info ← getConstInfoInduct name
        if info.numIndices > 0 || isAbstract (← getEnv) name then failure
        made (← info.ctors.toArray.mapM fun c => maker (mkAppN (.const c levels) type.getAppArgs))
  modify fun c => { c with kinds := c.kinds.set! index kind }
  return index

end Worker.Testing
