import Judge.Protocol
import Judge.Decode
/-!
Replays untrusted declarations in the kernel, and works out what each rests on.

Invariants:
* A declaration enters the environment only if the kernel has checked it, now or earlier with
  the same *interface* for each constant that it uses. A theorem's interface is its statement;
  anything else's is its whole text. Interfaces are compared exactly, never by a short hash.
* A name is declared once. A second declaration is dropped if it has the first one's interface,
  and refused otherwise.
* What a constant rests on is found here, through types, values and constructors, anew for each
  request. A constant that cannot be found is a failure.
-/
open Lean
namespace Worker

/-- Something that a proof takes on trust. -/
inductive Basis
  | imported (axiomName : Name)
  | declared (axiomName : Name)
  | unfinished (usesSorry : Name)
  deriving BEq

def Basis.union (a b : List Basis) := b.foldl (fun all x => all.insert x) a

structure Entry where
  declaration : Declaration
  /-- The constants that it uses from outside the imports, and those among them in its type. -/
  uses : Array Name
  typeUses : Array Name
  restsOn : List Basis
  /-- The interfaces of `uses` under which the kernel has accepted it. -/
  checkedUnder : List (Array Nat) := []

structure Judge where
  imports : Kernel.Environment
  entries : IO.Ref (Std.HashMap String Entry)
  importedBases : IO.Ref (Std.HashMap Name (List Basis))
  /-- Numbers for interfaces. A number is never used twice, so the table may be cleared. -/
  interfaces : IO.Ref (Std.HashMap (Expr × Array Nat) Nat)
  nextInterface : IO.Ref Nat

structure Replayed where
  env : Kernel.Environment
  known : Std.HashMap Name (Nat × List Basis) := {}
  /-- Declarations that had an error. They count as holding a `sorry`. -/
  failed : NameSet
  /-- How many declarations the kernel had to check. -/
  checked : Nat := 0

def refuse (reason : String) : ExceptT String IO α := throwThe String reason

/-- The first type of the inductive family that `name` belongs to, or `name` itself. -/
def familyHead (env : Kernel.Environment) (name : Name) : Name :=
  let type := match env.find? name with
    | some (.ctorInfo c) => c.induct
    | some (.recInfo c) => c.all.headD name
    | _ => name
  match env.find? type with
  | some (.inductInfo c) => c.all.headD type
  | _ => type

def sorryBasis (name : Name) (uses : Array Name) : List Basis :=
  if uses.contains ``sorryAx then [.unfinished name] else []

partial def Judge.importedBasis (judge : Judge) (name : Name) : IO (List Basis) := do
  let head := familyHead judge.imports name
  if let some known := (← judge.importedBases.get)[head]? then return known
  let find (n : Name) := IO.ofExcept <| (judge.imports.find? n).elim (.error s!"unknown '{n}'") .ok
  let info ← find head
  let parts ← match info with
    | .inductInfo c => c.all.flatMapM fun type => do
      (type :: (← find type).inductiveVal!.ctors).mapM fun n => return (← find n).type
    | _ => pure (info.type :: (valueOf info).toList)
  let uses := parts.toArray.flatMap Expr.getUsedConstants
  let mut basis := if info matches .axiomInfo _ then [.imported head] else sorryBasis head uses
  -- The kernel lets no safe declaration use an unsafe or partial one, and only those have cycles.
  unless info.isUnsafe || info.isPartial do
    for used in uses do
      if familyHead judge.imports used != head then
        basis := Basis.union basis (← judge.importedBasis used)
  judge.importedBases.modify (·.insert head basis)
  return basis

def headName (declaration : Declaration) : Name := declaration.getNames.headD .anonymous

def Judge.entry (judge : Judge) (declaration : Declaration) : IO Entry := do
  let own := declaration.getNames
  let used ← declaration.foldExprM (fun used e => pure (used ++ e.getUsedConstants)) #[]
  let isImported (name : Name) := (judge.imports.find? name).isSome
  let mut restsOn := sorryBasis (headName declaration) used
  if let .axiomDecl c := declaration then restsOn := .declared c.name :: restsOn
  for name in used.filter isImported do
    restsOn := Basis.union restsOn (← judge.importedBasis name)
  let typeUses := if let .thmDecl c := declaration then c.type.getUsedConstants else #[]
  return { declaration, restsOn, typeUses := typeUses.filter (!isImported ·)
           uses := used.filter fun name => !isImported name && !own.contains name }

def Judge.interface (judge : Judge) (key : Expr × Array Nat) : IO Nat := do
  if let some known := (← judge.interfaces.get)[key]? then return known
  let fresh ← judge.nextInterface.modifyGet fun n => (n, n + 1)
  judge.interfaces.modify (·.insert key fresh)
  return fresh

def Replayed.find (state : Replayed) (name : Name) : ExceptT String IO (Nat × List Basis) :=
  state.known[familyHead state.env name]?.elim (refuse s!"unknown constant '{name}'") pure

/-- An encoded term has no annotations. -/
partial def withoutMData (e : Expr) : Expr := e.replace fun
  | .mdata _ inner => some (withoutMData inner)
  | _ => none

def Judge.add (judge : Judge) (token : IO.CancelToken) (state : Replayed) (digest : String) :
    ExceptT String IO Replayed := do
  let some entry := (← judge.entries.get)[digest]? | refuse "a declaration was never sent"
  let name := headName entry.declaration
  let used ← entry.uses.mapM state.find
  let context := used.map (·.1)
  let key ← match entry.declaration with
    | .thmDecl c => do
      let statement := Expr.app (.const name (c.levelParams.map .param)) c.type
      pure (statement, ← entry.typeUses.mapM fun n => return (← state.find n).1)
    | _ => pure (mkStrLit digest, context)
  let interface ← judge.interface key
  if state.known[name]?.any (·.1 == interface) then return state
  -- Lean derives some theorems on demand, so the imports may hold the same one.
  if let (.thmDecl c, some (.thmInfo there)) := (entry.declaration, judge.imports.find? name) then
    if c.levelParams == there.levelParams && c.type == withoutMData there.type then return state
  if entry.declaration.getNames.any (state.env.find? · |>.isSome) then
    refuse s!"'{name}' is already declared, with another meaning"
  let seen := entry.checkedUnder.contains context
  let added := if seen then state.env.addDeclWithoutChecking entry.declaration
    else addChecked state.env entry.declaration token
  match added with
  | .error fault => refuse s!"the kernel refuses '{name}': {kernelFault fault}"
  | .ok env =>
    unless seen do
      judge.entries.modify (·.insert digest { entry with checkedUnder := context :: entry.checkedUnder.take 7 })
    let basis := used.foldl (Basis.union · ·.2) entry.restsOn
    let basis := if state.failed.contains name then basis.insert (.unfinished name) else basis
    return { state with
             env, known := state.known.insert name (interface, basis)
             checked := state.checked + if seen then 0 else 1 }

end Worker
