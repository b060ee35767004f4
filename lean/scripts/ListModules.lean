import Lean.Environment
import Lean.Util.Path
import Lean.Elab.ParseImportsFast

/-!
Lists the modules that some imports reach, each after its own imports, one a line, with tabs
between its name, its compiled file and its imports.

Usage: `lean --run ListModules.lean IMPORT...`. A module that is not compiled, or imports one that
is not, is left out; its imports are then read from its source, found through `LEAN_SRC_PATH`.
-/
open Lean

partial def visit (sources : SearchPath) (seen : IO.Ref (NameMap Bool)) (module : Name) :
    IO Bool := do
  if let some usable := (← seen.get).find? module then return usable
  seen.modify (·.insert module false)
  let compiled ← (← searchPathRef.get).findModuleWithExt "olean" module
  let imports ← match compiled, ← sources.findModuleWithExt "lean" module with
    | some file, _ => pure (← readModuleData file).1.imports
    | none, some file => pure (← parseImports' (← IO.FS.readFile file) file.toString).imports
    | none, none => pure #[]
  let usable := (← imports.mapM (visit sources seen ·.module)).all id
  let some file := compiled.filter fun _ => usable | return false
  let fields := module.toString :: file.toString :: imports.toList.map (·.module.toString)
  IO.println ("\t".intercalate fields)
  seen.modify (·.insert module true)
  return true

def main (imports : List String) : IO Unit := do
  initSearchPath (← findSysroot)
  let sources := System.SearchPath.parse ((← IO.getEnv "LEAN_SRC_PATH").getD "")
  let seen ← IO.mkRef {}
  for module in imports do discard (visit sources seen module.toName)
