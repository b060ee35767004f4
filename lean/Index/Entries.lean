import Index.Print
import Judge.Protocol
/-! Lists modules, and their public declarations, for the search index. `library/terms.py` reads them. -/
open Lean Meta
namespace Worker.Index

/-- Adds the modules that `module` reaches, each after its imports, and says whether it is usable.
One that is not compiled, or imports one that is not, is left out; its source gives its imports. -/
private partial def visit (sources : SearchPath) (module : Name) : StateT (NameMap Bool × Array Json) IO Bool := do
  if let some usable := (← get).1.find? module then return usable
  modify fun (seen, found) => (seen.insert module false, found)
  let compiled ← (← searchPathRef.get).findModuleWithExt "olean" module
  let imports ← match compiled with
    | some file => pure (← readModuleData file).1.imports
    | none => match ← sources.findModuleWithExt "lean" module with
      | some file => pure (← parseImports' (← IO.FS.readFile file) file.toString).imports
      | none => pure #[]
  let usable := (← imports.mapM (visit sources ·.module)).all id
  let some file := compiled.filter fun _ => usable | return false
  let row := Json.arr #[module.toString, file.toString, toJson (imports.map (·.module.toString))]
  modifyGet fun (seen, found) => (true, seen.insert module true, found.push row)

def listModules (request : Json) : IO Reply := do
  setSearchPath request
  let sources := (← field (List String) request "sources").map System.FilePath.mk
  let (_, _, found) ← (← field (Array String) request "modules").mapM (visit sources ·.toName) |>.run ({}, #[])
  return { fields := [("modules", toJson found)] }

/-- The part of a statement that a goal must match. -/
private def pattern (type : Expr) : Expr :=
  let conclusion := type.getForallBody
  if conclusion.isAppOfArity ``Eq 3 || conclusion.isAppOfArity ``Iff 2 then conclusion.appFn!.appArg! else conclusion

/-- `simp` cites `foo` through an auxiliary theorem such as `foo._simp_1`. -/
private def cited : Name → Name
  | name@(.str parent last) => if last.startsWith "_simp" then parent else name
  | name => name

private def isSeparator (letter : Char) := '\x1d' ≤ letter && letter ≤ '\x1f'

private def joined (names : Array Name) : PrintM String :=
  names.foldlM (init := "") fun text name => return text ++ (← nameText name) ++ "\x1d"

/-- The fields of an `Entry`, each ended by a unit separator. -/
def entry (module : String) (info : ConstantInfo) : PrintM (Option String) := do
  let (env, name) := (← getEnv, info.name)
  let isTheorem := info matches .thmInfo _
  -- The file in hand, which has no module here, may use its private names.
  let isHidden := if module.isEmpty then (privateToUserName name).isInternalDetail else name.isInternalDetail || isPrivateName name
  if isHidden || info matches .recInfo _ then return none
  -- Std's lemmas about its own implementation, a tenth of all text, are not for its users.
  if name.getRoot == `Std && name.anyS (· == "Internal") then return none
  -- No proof mentions parsers or the compiler's functions.
  if !isTheorem && (name.getRoot == `Lean || info.type.getForallBody.getAppFn.constName.getRoot == `Lean) then return none
  -- What Lean generates has no position of its own.
  let some ranges := declRangeExt.find? env name | return none
  if Linter.isDeprecated env name || !isTheorem && (isAuxRecursor env name || (← isInstance name)) then return none
  let kind := if ← restsOnSorry name then "open" else if isTheorem then "theorem" else "definition"
  let kernel := env.toKernelEnv
  let used (e : Expr) := if isTheorem then e.getUsedConstants else #[]
  let lemmas := ((valueOf info).elim #[] used).filter (kernel.find? · matches some (.thmInfo _))
  let texts := [← printSignature info, (← findSimpleDocString? env name).getD ""].map fun text =>
    if text.any isSeparator then text.map fun letter => if isSeparator letter then ' ' else letter else text
  let fields := [← nameText name, module, toString ranges.range.pos.line, kind] ++ texts ++
    [← joined (used info.type), ← joined (used (pattern info.type)), ← joined (lemmas.map cited)]
  return some (fields.foldl (· ++ · ++ "\x1f") "")

private partial def reached (env : Environment) (seen : NameSet) (module : Name) : NameSet :=
  if seen.contains module then seen else
  let imports := (env.getModuleIdx? module).elim #[] (env.header.moduleData[·.toNat]!.imports)
  imports.foldl (reached env · ·.module) (seen.insert module)

/-- For each package, the environment that prints it, and what has been learnt there. -/
private initialize printers : IO.Ref (Std.HashMap UInt64 (Environment × Memory)) ← IO.mkRef {}

/-- Write the entries of some `modules` of a `package`. Projects share them, so they are printed
with no notation from outside the package's imports. -/
def listEntries (env : Environment) (request : Json) : IO Reply := do
  let package := (← field (Array String) request "package").map (·.toName)
  let (env, memory) ← (← printers.get)[hash package]?.getDM do
    let visible := package.foldl (reached env) {}
    return (withNotationFrom visible.contains env, {})
  let modules ← field (Array String) request "modules"
  let (next, texts) := (← IO.mkRef 0, ← IO.mkRef (Array.replicate modules.size ""))
  let work : PrintM Unit := do
    repeat
      let place ← next.modifyGet fun n => (n, n + 1)
      let some module := modules[place]? | break
      let some index := env.getModuleIdx? module.toName | throwError "{module} is not imported"
      let mut text := ""
      for info in env.header.moduleData[index.toNat]!.constants do
        -- A declaration that cannot be printed is left out.
        if let some fields ← tryCatchRuntimeEx (entry module info) fun _ => pure none then text := text ++ fields ++ "\x1e"
      texts.modify (·.set! place text)
  -- Each thread has its own copy of the memory: a shared map is copied at each insertion.
  let tasks ← (List.range (← field Nat request "threads")).mapM fun _ => IO.asTask (prio := .dedicated) do
    (·.1.2) <$> (work.run memory).run'.toIO { fileName := "", fileMap := default, maxHeartbeats := 0 } { env }
  let learnt ← tasks.mapM (IO.ofExcept ·.get)
  printers.modify (·.insert (hash package) (env, learnt.foldl Memory.merge {}))
  IO.FS.withFile (← field String request "output") .write fun file => do (← texts.get).forM file.putStr
  return { fields := [] }

end Worker.Index
