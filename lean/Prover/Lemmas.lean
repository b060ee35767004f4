import Index.Entries
import Prover.Rewrite
/-! What Lean knows of the lemmas that `prover/premises.py` ranks for a goal. -/
open Lean Meta
namespace Worker

def importedUnder (env : Environment) (roots : Array Name) : Array Name :=
  (env.header.modules.zip env.header.moduleData).flatMap fun (entry, data) =>
    if roots.contains entry.module.getRoot then data.constNames else #[]

def localConstants (env : Environment) : Array Name :=
  env.toKernelEnv.constants.foldStage2 (fun names name _ => names.push name) #[]

/-- Its module, which is empty for the file in hand, and its name as the user knows it. -/
private def fullName (env : Environment) (name : Name) : Json :=
  toJson ((env.getModuleIdxFor? name).elim "" (env.header.modules[·.toNat]!.module.toString),
    toString (privateToUserName name))

/-- Which tactics use a theorem without being told. -/
def attributesOf (name : Name) : MetaM (List String) := do
  let simp := (← getSimpTheorems).isLemma (.decl name)
  return (if simp then ["simp"] else []) ++ (if ← isGrindLemma name then ["grind"] else [])

/-- The declarations under `name` that have a `sorry` of their own, or whose proof is out of sight. -/
private partial def sorriesUnder (name : Name) : StateRefT NameSet MetaM (Array Name) := do
  if (← get).contains name then return #[]
  modify (·.insert name)
  let some info := (← getEnv).toKernelEnv.find? name | return #[]
  unless ← restsOnSorry name do return #[]
  let used := info.getUsedConstantsAsSet
  if used.contains ``sorryAx || (valueOf info).isNone then return #[name]
  used.toArray.flatMapM sorriesUnder

private def succeeds (action : MetaM α) : MetaM Bool :=
  withoutModifyingState <| (·.isSome) <$> within 100 action

/-- What a theorem could do at this goal. -/
private def uses (goal : MVarId) (name : Name) : MetaM (List String) := do
  let proof := mkConstWithFreshMVarLevels name
  let conclusion := (← getConstInfo name).type.getForallBody
  let isEquation := conclusion.isEq || conclusion.isAppOf ``Iff
  let occurs (places : Array Expr) (side : Expr → Expr) := succeeds do
    guard isEquation
    let pattern := side (← forallMetaTelescope (← inferType (← proof))).2.2
    guard !pattern.getAppFn.isMVar
    guard (← places.anyM fun place => (·.hasLooseBVars) <$> withReducibleAndInstances (kabstract place pattern))
  let statements ← statementsOf goal
  let trials := [
    ("apply", succeeds do guard conclusion.getAppFn.isConst; withReducible (goal.apply (← proof))),
    ("rw", occurs #[statements.back!] (·.appFn!.appArg!)), ("rw ←", occurs #[statements.back!] (·.appArg!)),
    ("rw at", occurs statements.pop (·.appFn!.appArg!)), ("equation", pure isEquation)]
  return (← trials.filterM (·.2)).map (·.1)

/-- The ways in which `grind` can take a theorem, as they are written before its name. -/
private def grindForms (name : Name) : MetaM (List String) := do
  let forms ← grindKinds.filterM fun (_, kind) => succeeds (findGrindPattern name kind)
  return forms.map (·.1)

def describeLemma (roots : Array Name) (name : Name) (uses : List String := []) : MetaM Json := do
  let env ← getEnv
  return .mkObj [("name", ← spelling name), ("constant", toString name), ("own", isOwn env roots name),
    ("waits_on", toJson ((← (sorriesUnder name).run' {}).map (fullName env))),
    ("attributes", toJson (← attributesOf name)), ("uses", toJson uses)]

instance : Inhabited Index.Memory := ⟨{}⟩

/-- What printing has learnt, and each entry by its constant's hash. An elaborator keeps them for life. -/
private initialize printed : IO.Ref (Index.Memory × Std.HashMap UInt64 (Option String)) ← IO.mkRef ({}, {})

/-- Index entries for the constants of the file in hand, and for the imported ones that are named. -/
private def localEntries (imported : Array Name) : MetaM (Array String) := do
  let kernel := (← getEnv).toKernelEnv
  (localConstants (← getEnv) ++ imported).filterMapM fun name => do
    let some info := kernel.find? name | return none
    let key := hash (name, info.type, valueOf info, (declRangeExt.find? (← getEnv) name).map (·.range.pos.line))
    if let some known := (← printed.get).2[key]? then return known
    let (entry, memory) ← (Index.entry "" info).run (← printed.get).1
    printed.modify fun (_, entries) => (memory, (if entries.size > 20000 then {} else entries).insert key entry)
    return entry

def Frame.lemmas (frame : Frame) (token : IO.CancelToken) (request : Json) : IO Reply := do
  let roots := (← field (Array String) request "roots").map (·.toName)
  let names := (← field (Array String) request "names").map (·.toName)
  let answer ← frame.ask token fun goal => do
    let goal ← withLCtx' (← nameHidden).1 (Expr.mvarId! <$> mkFreshExprMVar (← goal.getType))
    let env ← getEnv
    let known := names.filter fun name => env.contains name && !isDeniedLemma env (privateToUserName name)
    withInstanceMemo (request.getObjValAs? String "search").toOption goal <| goal.withContext do
      match ← field String request "about" with
      | "entries" => toJson <$> localEntries names
      | "facts" => toJson <$> known.mapM fun name => describeLemma roots name
      | "uses" => toJson <$> names.mapM fun name => uses goal name
      | "grind" => toJson <$> names.mapM fun name => grindForms name
      | "matching" => toJson <$> lemmasMatching (← goal.getType)
      | about =>
        let priced := (names.zip (← field (Array Nat) request "costs")).filter (env.contains ·.1)
        toJson <$> (if about == "chain" then byChaining else byRewriting) goal priced (← field Nat request "heartbeats")
  return { fields := [("answer", answer)] }

end Worker
