import Judge.Replay
/-!
Checks that an edited file still says what the original did: each declaration keeps its type, and
each definition its value up to proofs. Lean numbers its auxiliary declarations as it goes, so an
edit may shift their names; those of the original are compared by what they unfold to.
-/
open Lean
namespace Worker.Preserve

/-- A `sorry` for data is labelled with its position, which moves when lines are added above. -/
def dropLabels (e : Expr) : Expr := e.replace fun e =>
  if e.isAppOfArity ``sorryAx 3 && e.getAppArgs[0]!.isArrow
      && e.getAppArgs[0]!.bindingDomain!.isConstOf ``Name then
    some (.app e.appFn! (.const ``Name.anonymous []))
  else none

def generated (name : Name) : Bool :=
  let isExample := match name with | .str _ last => last.startsWith "_example" | _ => false
  !isExample && (privateToUserName name).components.any (·.isInternalDetail)

structure State where
  env : Kernel.Environment
  copies : NameMap Name := {}

def State.translate (state : State) (e : Expr) : Expr := dropLabels <| e.replace fun
  | .const name levels => (state.copies.find? name).map (.const · levels)
  | _ => none

def State.same (state : State) (original edited : Expr) : Bool :=
  let (a, b) := (state.translate original, dropLabels edited)
  a == b || Kernel.isDefEqGuarded (.ofKernelEnv state.env) {} a b

def State.keeps (state : State) (c : ConstantVal) (rest : ConstantInfo → Bool) : Bool :=
  (state.env.find? c.name).any fun now =>
    now.levelParams == c.levelParams && state.same c.type now.type && rest now

def State.unchanged (state : State) : Declaration → Bool
  | .thmDecl c => state.keeps c.toConstantVal (· matches .thmInfo _)
  | .axiomDecl c => state.keeps c.toConstantVal (· matches .axiomInfo _)
  | .defnDecl c => state.keeps c.toConstantVal fun
    | .defnInfo now => state.same c.value now.value
    | _ => false
  | .opaqueDecl c => state.keeps c.toConstantVal fun
    | .opaqueInfo now => state.same c.value now.value
    | _ => false
  | .inductDecl levelParams _ types _ => types.all fun t =>
    t.ctors.all (fun c => state.keeps ⟨c.name, levelParams, c.type⟩ (· matches .ctorInfo _))
    && state.keeps ⟨t.name, levelParams, t.type⟩ fun
      | .inductInfo now => now.ctors == t.ctors.map (·.name)
      | _ => false
  | _ => false

/-- `env` serves only for comparing: the copies added to it give no credit. `targets` must be in
the original, and must be kept even if their names look generated. -/
def check (env : Kernel.Environment) (original : Array Declaration) (targets : Array Name) :
    ExceptT String IO Unit := do
  let declared := Std.HashSet.ofList (original.toList.flatMap (·.getNames))
  for target in targets do
    unless declared.contains target do refuse s!"the original does not declare '{privateToUserName target}'"
  let mut state : State := { env }
  for declaration in original do
    if state.unchanged declaration then continue
    let old := headName declaration
    let changed := s!"the edit changes the meaning of '{privateToUserName old}'"
    unless generated old && !targets.contains old do refuse changed
    let name := Name.num `_original state.copies.size
    let assumed (c : ConstantVal) :=
      Declaration.axiomDecl { c with name, type := state.translate c.type, isUnsafe := false }
    let copy ← match declaration with
      | .defnDecl c =>
        let (type, value) := (state.translate c.type, state.translate c.value)
        pure (.defnDecl { c with name, type, value })
      | .thmDecl c => pure (assumed c.toConstantVal)
      | .opaqueDecl c => pure (assumed c.toConstantVal)
      | .axiomDecl c => pure (assumed c.toConstantVal)
      | _ => refuse changed
    let .ok env := state.env.addDeclWithoutChecking copy | refuse changed
    state := { env, copies := state.copies.insert old name }

end Worker.Preserve
