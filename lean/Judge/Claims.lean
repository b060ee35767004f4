import Judge.Preserve
/-!
The judge. It never parses or elaborates Lean text, and loads no extension, plugin or initializer.
A claim holds only if the kernel accepts a fresh declaration whose type the judge built from the
frozen target. Which axioms are allowed is decided by the caller, from the list reported here.
-/
open Lean
namespace Worker

/-- `declaration` proves the type of the constant `target`, or its negation, from those of `given`. -/
structure Claim where
  declaration : String
  target : String
  negated : Bool
  given : List String
  deriving FromJson

def Replayed.resolve (state : Replayed) (text : String) : ExceptT String IO ConstantInfo := do
  let name := text.toName
  if let some info := state.env.find? name then return info
  let hidden := state.known.keys.find? (privateToUserName · == name)
  (hidden.bind state.env.find?).elim (refuse s!"'{text}' is not declared") pure

/-- Ways to set a proof's universe parameters from the target's, the likeliest first. -/
def universeChoices (params : List Name) (count : Nat) : List (List Level) :=
  let own := params.map Level.param
  let options := own ++ own.map .succ ++ [.zero, .succ .zero]
  let all := count.repeat (fun lists => (lists.flatMap fun l => options.map (· :: l)).take 512) [[]]
  if own.length == count then own :: all else all

def Judge.decide (judge : Judge) (token : IO.CancelToken) (state : Replayed) (claim : Claim) :
    ExceptT String IO (List Basis) := do
  let target ← state.resolve claim.target
  let proof ← state.resolve claim.declaration
  let given ← claim.given.mapM state.resolve
  -- A statement about every universe is refuted in the lowest.
  let goal := if claim.negated then
      mkNot (target.type.instantiateLevelParams target.levelParams (target.levelParams.map fun _ => .zero))
    else target.type
  let type := given.foldr (Expr.forallE `h ·.type · .default) goal
  let levelParams := (collectLevelParams {} type).params.toList
  for levels in universeChoices levelParams proof.levelParams.length do
    let fresh := Declaration.opaqueDecl
      { name := .num `_claim 0, levelParams, type, value := .const proof.name levels, isUnsafe := false }
    if (addChecked state.env fresh token).isOk then
      let entry ← judge.entry fresh
      return (← entry.uses.mapM state.find).foldl (Basis.union · ·.2) entry.restsOn
  refuse s!"'{claim.declaration}' does not have the type of its target"

/-- An unfinished declaration is given by its module and its name. A judged one has no module. -/
def claimReport (imports : Kernel.Environment) : Except String (List Basis) → Json
  | .error reason => .mkObj [("holds", false), ("reason", reason)]
  | .ok basis =>
    let names (pick : Basis → Option Name) := toJson ((basis.filterMap pick).map toString)
    let moduleOf (name : Name) := imports.const2ModIdx[name]?.elim "" (imports.header.modules[·.toNat]!.module.toString)
    .mkObj [("holds", true),
      ("imported", names fun | .imported n => n | _ => none),
      ("declared", names fun | .declared n => n | _ => none),
      ("unfinished", toJson <| basis.filterMap fun
        | .unfinished n => some (moduleOf n, toString (privateToUserName n))
        | _ => none)]

/-- Take in declarations. The walk through the imported proofs that they use cannot be cancelled,
so this is a request of its own, outside any goal's time. -/
def Judge.receive (judge : Judge) (request : Json) (lines : Array String) : IO Reply := do
  for digest in ← field (Array String) request "forget" do judge.entries.modify (·.erase digest)
  for digest in ← field (Array String) request "new", line in lines do
    let entry ← judge.entry (← Decode.declaration line)
    judge.entries.modify (·.insert digest entry)
  return { fields := [] }

def Judge.check (judge : Judge) (alarm : Alarm) (request : Json) : IO Reply := do
  let token ← alarm.after (← field Float request "seconds")
  let limit := 4 * (← judge.entries.get).size + 1024
  judge.interfaces.modify fun table => if table.size > limit then {} else table
  let outcome ← ExceptT.run do
    let blocks ← field (Array String) request "blocks"
    let failed := nameSet ((← field (Array String) request "failed").map (·.toName))
    let state ← blocks.foldlM (judge.add token) { env := judge.imports, failed }
    let claims ← field (Array Claim) request "claims"
    if let some digests ← field (Option (Array String)) request "original" then
      let entries ← judge.entries.get
      let original ← digests.mapM fun digest =>
        entries[digest]?.elim (refuse "a declaration was never sent") (pure ·.declaration)
      Preserve.check state.env original (claims.map (·.target.toName))
    let claims ← claims.mapM fun claim =>
      (claimReport judge.imports <$> (judge.decide token state claim).run : IO Json)
    return [("claims", toJson claims), ("checked", toJson state.checked)]
  if ← token.isSet then return { fields := [("timeout", true)] }
  return { fields := match outcome with | .ok fields => fields | .error why => [("refused", why)] }

def runJudge : IO Unit := do
  let loaded ← IO.mkRef (none : Option Judge)
  serve fun alarm request lines => do
    if let some judge ← loaded.get then
      return ← if (← field String request "op") == "receive" then judge.receive request lines
        else judge.check alarm request
    setSearchPath request
    let imports ← importForKernel ((← field (Array String) request "modules").map (·.toName))
    loaded.set <| some {
      imports, entries := ← IO.mkRef {}, importedBases := ← IO.mkRef {}
      interfaces := ← IO.mkRef {}, nextInterface := ← IO.mkRef 0 }
    return { fields := [] }

end Worker
