import Judge.Protocol
/-!
Writes declarations in the format of `Decode.lean`. Names of bound variables are left out, so
that the text depends on meaning alone.
-/
open Lean
namespace Worker

/-- Lean names every example `_example`. The suffix tells those of one file apart. -/
def withExampleSuffix (suffix : String) : Name → Name
  | .str parent text => .str (withExampleSuffix suffix parent) (if text == "_example" then text ++ suffix else text)
  | .num parent index => .num (withExampleSuffix suffix parent) index
  | .anonymous => .anonymous

/-- Looks up a constant. -/
abbrev Find := Name → Option ConstantInfo

namespace Encode

structure Tables where
  suffix : String
  text : String := ""
  names : Std.HashMap Name Nat := {}
  levels : Std.HashMap Level Nat := {}
  terms : Std.HashMap Expr Nat := {}

abbrev M := StateM Tables

partial def digits (text : String) (n : Nat) : String :=
  if n < 32 then text.push (.ofNat (80 + n)) else digits (text.push (.ofNat (48 + n % 32))) (n / 32)

def record (numbers : List Nat) : M Unit :=
  modify fun s => { s with text := numbers.foldl digits s.text }

def counted (items : List Nat) := items.length :: items
def string (text : String) := counted (text.toList.map Char.toNat)

def name (n : Name) : M Nat := do
  if let some known := (← get).names[n]? then return known
  match n with
  | .anonymous => return 0
  | .str parent text =>
    let suffix := (← get).suffix
    record (0 :: (← name parent) :: string (if text == "_example" then text ++ suffix else text))
  | .num parent index => record [1, ← name parent, index]
  modifyGet fun s => let i := s.names.size + 1; (i, { s with names := s.names.insert n i })

def level (l : Level) : M Nat := do
  if let some known := (← get).levels[l]? then return known
  match l with
  | .zero => return 0
  | .succ a => record [2, ← level a]
  | .max a b => record [3, ← level a, ← level b]
  | .imax a b => record [4, ← level a, ← level b]
  | .param n => record [5, ← name n]
  | .mvar _ => record [5, 0]  -- a parameter that nothing declares, which the kernel refuses
  modifyGet fun s => let i := s.levels.size + 1; (i, { s with levels := s.levels.insert l i })

partial def term (e : Expr) : M Nat := do
  if let some known := (← get).terms[e]? then return known
  match e with
  | .mdata _ inner => return ← term inner
  | .bvar index => record [6, index]
  | .sort l => record [7, ← level l]
  | .const n ls => record (8 :: (← name n) :: counted (← ls.mapM level))
  | .app f a => record [9, ← term f, ← term a]
  | .lam _ t b _ => record [10, ← term t, ← term b]
  | .forallE _ t b _ => record [11, ← term t, ← term b]
  | .letE _ t v b _ => record [12, ← term t, ← term v, ← term b]
  | .lit (.natVal n) => record [13, n]
  | .lit (.strVal text) => record (14 :: string text)
  | .proj n index inner => record [15, ← name n, index, ← term inner]
  | .fvar _ | .mvar _ => record [8, 0, 0]  -- a constant that nothing declares
  modifyGet fun s => let i := s.terms.size; (i, { s with terms := s.terms.insert e i })

def signature (c : ConstantVal) : M (List Nat) :=
  return (← name c.name) :: counted (← c.levelParams.mapM name) ++ [← term c.type]

def constant (find : Find) : ConstantInfo → M Unit
  | .thmInfo c => do record (17 :: (← signature c.toConstantVal) ++ [← term c.value])
  | .opaqueInfo c => do record (18 :: (← signature c.toConstantVal) ++ [← term c.value])
  | .defnInfo c => do
    let hints := match c.hints with | .opaque => 0 | .abbrev => 1 | .regular h => h.toNat + 2
    record (19 :: (← signature c.toConstantVal) ++ [← term c.value, hints])
  | .inductInfo c => do
    let typed (n : Name) : M (List Nat) := return [← name n, ← term (find n).get!.type]
    let types ← c.all.mapM fun n => do
      let ctors := (find n).get!.inductiveVal!.ctors
      return (← typed n) ++ ctors.length :: (← ctors.mapM typed).flatten
    record (20 :: counted (← c.levelParams.mapM name) ++ c.numParams :: types.length :: types.flatten)
  | c => do record (16 :: (← signature c.toConstantVal))

end Encode

/-- An encoded declaration, with the constants that it mentions. -/
structure Block where
  id : UInt64
  text : String
  uses : Array Name

def Block.of (find : Find) (info : ConstantInfo) (suffix := "") : Block :=
  let tables := (Encode.constant find info |>.run { suffix }).2
  let uses := tables.terms.fold (init := #[]) fun uses e _ =>
    if let .const name _ := e then uses.push name else uses
  { id := hash tables.text, text := tables.text, uses := uses.qsort Name.quickLt }

/-- The constant whose block declares `info`: for any part of an inductive family, its first type. -/
partial def blockHead (find : Find) (info : ConstantInfo) : ConstantInfo :=
  let head := match info with
    | .ctorInfo c => c.induct
    | .recInfo c => c.all.head!
    | .inductInfo c => c.all.head!
    | _ => info.name
  if head == info.name then info else blockHead find (find head).get!

def sameObject (a b : ConstantInfo) : Bool := unsafe ptrEq a b

/-- Blocks already encoded, each beside the very object that it came from. -/
abbrev BlockMemo := IO.Ref (Std.HashMap Name (ConstantInfo × Block))

/-- The blocks that `roots` reach among the constants that `find` has, each after those that it uses. -/
partial def closure (memo : BlockMemo) (find : Find) (roots : Array Name) (suffix := "") : IO (Array Block) :=
  return (← (roots.forM visit).run ({}, #[])).2.2
where
  visit (name : Name) : StateT (NameSet × Array Block) IO Unit := do
    let some info := (find name).map (blockHead find) | return
    if info.isUnsafe || info.isPartial || (← get).1.contains info.name then return
    modify fun (seen, blocks) => (seen.insert info.name, blocks)
    let block ← match (← memo.get)[info.name]?.filter fun (known, _) => sameObject known info with
      | some (_, block) => pure block
      | none =>
        let block := Block.of find info suffix
        memo.modify fun m => (if m.size < 4096 then m else {}).insert info.name (info, block)
        pure block
    block.uses.forM visit
    modify fun (seen, blocks) => (seen, blocks.push block)

def blocksOf (constants : Array ConstantInfo) (suffix := "") : IO (Array Block) := do
  let table := Std.HashMap.ofList (constants.toList.map fun c => (c.name, c))
  closure (← IO.mkRef {}) table.get? (constants.map (·.name)) suffix

end Worker
