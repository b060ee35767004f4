import Lean
/-!
The calls into Lean's internals that changed between 4.22 and 4.33, so that supporting another
release is an edit of this file alone. A number in brackets is a release in which the call changed.
-/
open Lean Elab
namespace Worker

/-! ### Text and names -/

/-- [4.25] -/
def byteRange (stx : Syntax) : Nat × Nat :=
  ((stx.getPos?.getD 0).byteIdx, (stx.getTailPos?.getD 0).byteIdx)

/-- [4.26] -/
def stringOf (letters : List Char) : String := String.ofList letters
def stringOfName : Name := ``String.ofList

/-- [4.27] -/
def hasPart (text part : String) : Bool := text.contains part

/-- [4.23] -/
def nameSet (names : Array Name) : NameSet := .ofArray names

/-! ### Constants and the kernel -/

/-- A definition's value or a theorem's proof. [4.30] -/
def valueOf (info : ConstantInfo) : Option Expr := info.value? (allowOpaque := true)

/-- The caller's clock bounds the kernel, so Lean's counts of steps and depth do not. [4.33] -/
def addChecked (env : Kernel.Environment) (declaration : Declaration) (token : IO.CancelToken) :=
  env.addDecl (maxRecDepth.set (maxHeartbeats.set {} 0) 100000) declaration token

/-- For guidance only: the judge finds axioms itself. [4.23, 4.30] -/
def restsOnSorry (name : Name) : CoreM Bool := (·.contains ``sorryAx) <$> collectAxioms name

/-! ### Imports and compiled modules -/

def headerJson (header : TSyntax ``Parser.Module.header) : Json := toJson (HeaderSyntax.toModuleHeader header)

/-- Import as `lean` does under Lake's `setup`. `withCode` also loads the compiled code of a
`module`'s imports, as the language server does. [4.31, 4.33] -/
def importHeader (header setup : Json) (withCode : Bool) : IO Environment := do
  let header : ModuleHeader ← IO.ofExcept (fromJson? header)
  let setup : ModuleSetup ← IO.ofExcept (fromJson? setup)
  setup.dynlibs.forM loadDynlib
  unsafe enableInitializersExecution
  importModules header.imports {} (plugins := setup.plugins) (leakEnv := true) (loadExts := true)
    (level := if !header.isModule then .private else if withCode then .server else .exported)

/-- Every constant of these modules, private ones too, with no extension and no initializer. -/
def importForKernel (modules : Array Name) : IO Kernel.Environment :=
  (·.toKernelEnv) <$> importModules (modules.map ({ module := · })) {} (leakEnv := true)

/-- [after 4.27] -/
def writeCompiled (env : Environment) (olean : System.FilePath) : IO Unit := writeModule env olean

/-- The last part of a compiled module holds all of its constants. -/
def compiledConstants (olean : System.FilePath) : IO (Array ConstantInfo) := do
  let files ← #[OLeanLevel.exported, .server, .private].map (·.adjustFileName olean) |>.filterM (·.pathExists)
  return ((← readModuleDataParts files).back?.map (·.1.constants)).getD #[]

/-! ### Running commands -/

/-- [4.23] -/
def optionNames : IO (Std.HashSet Name) := return .ofArray ((← getOptionDeclsArray).map (·.1))

/-- The state in which a file starts under Lake's `setup`, with the `silenced` options off. [4.27, 4.28] -/
def initialState (env : Environment) (setup : Json) (silenced : List Name) : IO Command.State := do
  let setup : ModuleSetup ← IO.ofExcept (fromJson? setup)
  let options ← silenced.foldlM (init := ← Language.Lean.reparseOptions setup.options.toOptions) fun options name =>
    return if (← getOptionDecl name).defValue matches .ofBool _ then options.setBool name false else options.erase name
  return Command.mkState (env.setMainModule setup.name |>.setModulePackage setup.package?) {} options

def commandContext (input : Parser.InputContext) (stx : Syntax) (token : IO.CancelToken) : Command.Context :=
  { fileName := input.fileName, fileMap := input.fileMap, cmdPos := stx.getPos?.getD 0
    ref := stx, snap? := none, cancelTk? := token }

/-- [4.32] -/
def elabTopLevel (stx : Syntax) : Command.CommandElabM Unit := Command.elabCommandTopLevel stx

/-- A command's messages. Under `Elab.async` this waits for the tasks that hold those of its proofs. -/
def allMessages (after : Command.State) : MessageLog :=
  (after.snapshotTasks.flatMap (·.task.get.getAll)).foldl (· ++ ·.diagnostics.msgLog) after.messages

def withoutReports (state : Command.State) : Command.State :=
  { state with messages := {}, traceState := {}, snapshotTasks := #[], infoState := {} }

/-- Linters cost a tenth of the time or more, so they run on request. [4.32] -/
def withLinters (lint : Bool) (action : IO α) : IO α := do
  if lint then return ← action
  let (linters, moduleLinters) := (← Command.lintersRef.swap #[], ← Command.moduleLintersRef.swap #[])
  try action finally Command.lintersRef.set linters; Command.moduleLintersRef.set moduleLinters

/-- [4.28] -/
def withoutOptionsUnder (root : Name) (options : Options) : Options := Id.run do
  let mut kept := options
  for (name, _) in options do
    if name.getRoot == root then kept := kept.erase name
  return kept

/-! ### Printing -/

/-- The environment with no notation for printing but Lean's own and that of the `allowed` modules. -/
def withNotationFrom (allowed : Name → Bool) (env : Environment) : Environment :=
  let isAllowed (name : Name) := (env.getModuleIdxFor? name).any (allowed env.header.modules[·.toNat]!.module)
  let restrict {γ} (printers : KeyedDeclsAttribute γ) (env : Environment) :=
    printers.ext.modifyState env fun state => { state with
      erased := state.table.fold (init := state.erased) fun erased _ => List.foldl (init := erased) fun erased entry =>
        if entry.isBuiltin || isAllowed entry.declName then erased else erased.insert entry.declName }
  restrict PrettyPrinter.Delaborator.appUnexpanderAttribute (restrict PrettyPrinter.Delaborator.delabAttribute env)

def levelString (level : Level) : String := (level.format (mvars := true) (lIndex? := fun _ => none)).pretty

/-! ### The built-in prover -/
open Meta

/-- [4.28] -/
def isGrindLemma (name : Name) : MetaM Bool := Grind.grindExt.isEMatchTheorem name

def grindKinds : List (String × Grind.EMatchTheoremKind) :=
  [("=", .eqLhs false), ("=_", .eqRhs false), ("", .default false), ("→", .fwd)]

/-- Fails unless `grind` can use the theorem in this way. [4.23] -/
def findGrindPattern (name : Name) (kind : Grind.EMatchTheoremKind) : MetaM Unit := do
  discard <| Grind.mkEMatchTheoremForDecl name kind (← Grind.getGlobalSymbolPriorities)

/-- What the index of `exact?` has for a goal, the most specific first. -/
def lemmasMatching (type : Expr) : MetaM (Array String) :=
  (·.map (·.1.toString)) <$> LibrarySearch.libSearchFindDecls type

/-- Whether no proof should be offered this lemma. [4.26, 4.28] -/
def isDeniedLemma (env : Environment) (name : Name) : Bool :=
  LibrarySuggestions.isDeniedPremise env name (env.getModuleIdxFor? name).isNone

/-- The `match` with another result type, and with `change` applied to each case. [4.23, 4.30] -/
def mapCases (matcher : MatcherApp) (type : Expr) (change : Expr → MetaM Expr) : MetaM Expr :=
  (·.toExpr) <$> matcher.transform (onMotive := fun _ _ => pure type) (onAlt := fun _ _ _ e => change e)

/-- Inline every `let` and `have`. [4.30] -/
def inlined (e : Expr) : MetaM Expr := zetaReduce e

/-- Compile and run a term, which may call code that is not marked `meta`. [4.25] -/
unsafe def evaluated (α : Type) (term : Expr) : MetaM α :=
  withOptions (Compiler.compiler.checkMeta.set · false) <|
    evalExprCore α term (fun _ => pure ()) .unsafe (checkMeta := false)

/-- End a forked process, running none of its parent's exit handlers. [4.25] -/
def exitAtOnce : IO α := IO.Process.forceExit 0

end Worker
