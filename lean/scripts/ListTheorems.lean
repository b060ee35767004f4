import Lean.PrettyPrinter
import Lean.Linter.Deprecated
import Lean.DocString
import Lean.Meta.Instances

/-!
Lists public declarations for the search index, one JSON array a line:
`[name, module, line, kind, signature, docstring, constants, pattern, lemmas]`.

Usage: `lean --run ListTheorems.lean OUTPUT`, with the modules to list on standard input.
`constants` are those of the statement, `pattern` those of the side that a goal must match, and
`lemmas` the theorems that the proof uses. `kind` is "open" for whatever rests on `sorry`.
-/
open Lean

def shipsWithLean (module : Name) : Bool := [`Init, `Std, `Lean].contains module.getRoot

/-- Tasks share `known`. `path` ends cycles: a type and its constructors mention each other. -/
partial def restsOnSorry (env : Environment) (trusted : Array Bool)
    (known : IO.Ref (NameMap Bool)) (path : NameSet) (name : Name) : IO Bool := do
  if name == ``sorryAx then return true
  if (env.getModuleIdxFor? name).all (trusted[·.toNat]!) then return false
  if let some answer := (← known.get).find? name then return answer
  let some info := env.find? name | return false
  if path.contains name then return false
  let used := info.getUsedConstantsAsSet.toArray
  let answer ← used.anyM (restsOnSorry env trusted known (path.insert name))
  known.modify (·.insert name answer)
  return answer

def pattern (type : Expr) : Expr :=
  let conclusion := type.getForallBody
  if conclusion.isAppOfArity ``Eq 3 || conclusion.isAppOfArity ``Iff 2 then
    conclusion.appFn!.appArg!
  else conclusion

/-- `simp` cites `foo` through an auxiliary theorem such as `foo._simp_1`. -/
def cited : Name → Name
  | name@(.str parent last) => if last.startsWith "_simp" then parent else name
  | name => name

def names (all : Array Name) : Json := .arr (all.map (.str ·.toString))

def describe (module : Name) (info : ConstantInfo) (isOpen : Name → IO Bool) :
    MetaM (Option Json) := do
  let env ← getEnv
  let name := info.name
  if name.isInternalDetail || isPrivateName name || Linter.isDeprecated env name then return none
  let proof ← match info with
    | .thmInfo stated => pure (some stated.value)
    | .recInfo _ => return none
    | _ =>
      -- Printing is the costly part, and no proof mentions parsers or the compiler's functions.
      if name.getRoot == `Lean || info.type.getForallBody.getAppFn.constName.getRoot == `Lean
          || isAuxRecursor env name || (← Meta.isInstance name) then return none
      pure none
  -- What Lean generates has no position of its own.
  let some ranges := declRangeExt.find? env name | return none
  let signature ← PrettyPrinter.ppSignature name
  let kind := if ← isOpen name then "open" else if proof.isSome then "theorem" else "definition"
  let lemmas := (proof.map (·.getUsedConstants)).getD #[] |>.filter fun used =>
    env.find? used matches some (.thmInfo _)
  return some <| .arr #[
    name.toString, module.toString, toJson ranges.range.pos.line, kind,
    signature.fmt.pretty (width := 100000), (← findDocString? env name).getD "",
    names info.type.getUsedConstants, names (pattern info.type).getUsedConstants,
    names (lemmas.map cited)]

unsafe def main (arguments : List String) : IO Unit := do
  let [output] := arguments | throw (.userError "expected an output file")
  let input ← IO.getStdin
  let mut modules := #[]
  repeat
    let line ← input.getLine
    if line.isEmpty then break
    modules := modules.push (line.replace "\n" "").toName
  initSearchPath (← findSysroot)
  enableInitializersExecution
  let env ← importModules (modules.map ({ module := · })) {} (loadExts := true)
  let trusted := env.header.moduleNames.map shipsWithLean
  let known ← IO.mkRef {}
  let file ← IO.FS.Handle.mk output .write
  let context : Core.Context := { fileName := "", fileMap := default, maxHeartbeats := 0 }
  let list (module : Name) : IO Unit := do
    let some index := env.getModuleIdx? module | return
    let mut lines := ""
    for info in env.header.moduleData[index.toNat]!.constants do
      let action := (describe module info (restsOnSorry env trusted known {})).run'
      -- A declaration that cannot be printed is left out.
      if let .ok (some entry) ← (action.run' context { env }).toIO' then
        lines := lines ++ entry.compress ++ "\n"
    file.putStr lines
  let tasks ← modules.mapM fun module => IO.asTask (list module)
  for task in tasks do IO.ofExcept task.get
  file.flush
