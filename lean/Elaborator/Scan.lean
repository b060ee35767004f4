import Elaborator.Goals
/-! Finds the holes of a file as the user wrote it. Their contexts and positions come from Lean. -/
open Lean Elab Meta
namespace Worker

def isTacticHole (stx : Syntax) :=
  stx.isOfKind ``Parser.Tactic.tacticSorry || stx.isOfKind ``Parser.Tactic.tacticAdmit

def isHole (stx : Syntax) := isTacticHole stx || stx.isOfKind ``Parser.Term.sorry

/-- One run of one `sorry`. Ranges count from the start of the command. -/
structure Site where
  owner : Name
  range : Nat × Nat
  tactic : Bool
  frame : Except String Frame

/-- A declaration with a `sorry` in it. -/
structure Open where
  name : Name
  statement : String
  /-- For a theorem, its whole statement as a goal. -/
  whole : Option Frame
  sites : Array Site

structure Scanned where
  after : Command.State
  notes : Array Note
  found : Array Open

/-- The declaration that the user wrote, given one that Lean may have derived from it. -/
def writtenName (added : Array ConstantInfo) : Name → Name
  | name@(.str parent last) =>
    if last.startsWith "_" && added.any (·.name == parent) then writtenName added parent else name
  | name => name

def elaboratorEntry (key : Name) (value : α) : KeyedDeclsAttribute.AttributeEntry α :=
  { key, declName := ``sorryAx, isBuiltin := true, value }

/-- Make each `sorry` save the environment as it is then. The one that Lean saves is from the end
of the command, where a theorem could be proved by itself. -/
def watchingHoles (env : Environment) : Environment :=
  Term.termElabAttribute.ext.addEntry env <| elaboratorEntry ``Parser.Term.sorry fun stx type => do
    withSaveInfoContext <| pushInfoLeaf <| .ofCustomInfo { stx, value := .mk m!"" }
    Term.elabSorry stx type

def siteOf (before after : Command.State) (start : Nat) (env : Environment) (context : ContextInfo)
    (info : Info) : IO (Option Site) := do
  unless isHole info.stx && info.stx.getHeadInfo matches .original .. do return none
  let (mctx, lctx, type) ← match info with
    | .ofTacticInfo i =>
      let some goal := i.goalsBefore.head? | return none
      -- The later context has more metavariables assigned, unless this branch was undone.
      let mctx := if (context.mctx.findDecl? goal).isSome then context.mctx else i.mctxBefore
      pure (mctx, (mctx.getDecl goal).lctx, (pure (mctx.getDecl goal).type : MetaM Expr))
    | .ofTermInfo i => pure (context.mctx, i.lctx, i.expectedType?.elim (inferType i.expr) pure)
    | _ => return none
  let owner := writtenName (newConstants before.env after.env) (context.parentDecl?.getD .anonymous)
  -- A proof that used a section variable which the declaration lacks would change its type.
  let scope := scopeOf before
  let isVariable (d : LocalDecl) := d.index < scope.varUIds.size && (d.binderInfo.isInstImplicit
    || scope.varDecls.any fun binder => (binder.raw.find? (·.getId == d.userName)).isSome)
  let taken := (after.env.toKernelEnv.find? owner).map (·.type.getForallBinderNames)
  let unwanted (d : LocalDecl) := isVariable d && taken.any (!·.contains d.userName)
  let close : MetaM (Except String Frame) := withLocalInstances (lctx.decls.toList.filterMap id) do
    try
      let goal ← mkFreshExprSyntheticOpaqueMVar (← type)
      return .ok (← closeOver before goal.mvarId! unwanted).1
    catch error => return .error (← error.toMessageData.toString)
  let frame ← { context with mctx, env }.runMetaM lctx close
  let (a, b) := byteRange info.stx
  return some { owner, range := (a - start, b - start), tactic := isTacticHole info.stx, frame }

def scanCommand (input : Parser.InputContext) (token : IO.CancelToken) (before : Command.State)
    (stx : Syntax) : IO Scanned := do
  let text := slice input (byteRange stx)
  let has (word : String) := (text.splitOn word).length > 1
  -- `#guard_msgs` pins what Lean says: it needs the linters, and a `sorry` in it is meant to stay.
  let pinned := has "#guard_msgs"
  let suspect := !pinned && ["sorry", "admit", "stop"].any has
  let after ← runCommand input token before stx pinned (trees := suspect || pinned)
  let firstLine := (input.fileMap.toPosition (stx.getPos?.getD 0)).line
  let notes := (← notesOf after.messages).filter (·.isError) |>.map fun n => { n with line := n.line - firstLine }
  let scanned : Scanned := { after := { after with messages := {}, infoState := {} }, notes, found := #[] }
  unless suspect do return scanned
  let infos := after.infoState.trees.toArray.flatMap fun tree =>
    tree.foldInfo (fun context info all => if isHole info.stx then all.push (context, info) else all) #[]
  let mut sites : Array Site := #[]
  for (context, info) in infos do
    let some (saved, _) := infos.findRev? fun (_, other) =>
      other matches .ofCustomInfo _ && other.stx.getPos? == info.stx.getPos? | continue
    let some site ← siteOf before after (byteRange stx).1 saved.env context info | continue
    let type (s : Site) := s.frame.toOption.map (·.type)
    unless sites.any fun s => s.range == site.range && type s == type site do sites := sites.push site
  -- A `sorry` that a macro wrote has no place in the text, but its declaration is still open.
  let added := if sites.isEmpty then newConstants before.env after.env else #[]
  let others := added.filter (·.value? (allowOpaque := true) |>.any (·.hasNonSyntheticSorry))
    |>.map (writtenName added ·.name)
  let found ← (sites.map (·.owner) ++ others).toList.eraseDups.toArray.mapM fun name => do
    let sites := sites.filter (·.owner == name)
    let info := after.env.toKernelEnv.find? name
    let (statement, _) ← runFrom input token after <| Command.liftTermElabM <|
      info.elim (pure "") fun info => return (← ppExpr info.type).pretty 100
    let whole := do
      let .thmInfo c ← info | none
      return { ← sites.findSome? (·.frame.toOption) with type := c.type, binders := 0 }
    return { name, statement := statement.getD "", whole, sites }
  return { scanned with found }

/-- Where the parts of a declaration are in the file, for the code that edits it. -/
def layout (stx : Syntax) : List (String × Json) :=
  let (command, prefixes) := underPrefixes stx
  let part (kinds : List Name) := toJson ((command.find? (kinds.contains ·.getKind)).map byteRange)
  let signature := command.find? (·.isOfKind ``Parser.Command.declSig)
  [("command", toJson (byteRange stx)), ("prefixes", toJson (prefixes.map byteRange)),
   ("declared", toJson (byteRange (if command[0].isOfKind ``Parser.Command.declModifiers then command[1] else command))),
   ("identifier", part [``Parser.Command.declId]),
   ("binders", toJson (signature.map (byteRange ·[0]))), ("conclusion", toJson (signature.map (byteRange ·[1][1])))]

def GoalStore.scan (store : GoalStore) (scans : IO.Ref (Cache Scanned)) (input : Parser.InputContext)
    (token : IO.CancelToken) (key : UInt64) (state : Command.State)
    (position : Parser.ModuleParserState) : IO Reply := do
  let mut (key, state, position) := (key, { state with env := watchingHoles state.env }, position)
  let mut (notes, declarations) := (#[], #[])
  repeat
    let (stx, next, errors) := parseNext input state position
    position := next
    notes := notes ++ (← notesOf errors)
    if Parser.isTerminalCommand stx then break
    let start := input.fileMap.toPosition (stx.getPos?.getD 0)
    key := hash (key, slice input (byteRange stx), start.column)
    let scanned ← (← Cache.find scans key).getDM (scanCommand input token state stx)
    Cache.put scans key scanned
    state := scanned.after
    notes := notes ++ scanned.notes.map fun n => { n with line := n.line + start.line }
    for found in scanned.found do
      let own := hash (key, found.name)
      let sites ← found.sites.mapIdxM fun index site => do
        let goal ← match site.frame with
          | .ok frame => pure ("goal", ← store.register token (hash (own, index)) frame)
          | .error why => pure ("why", Json.str why)
        let offset := (byteRange stx).1
        return Json.mkObj [goal, ("range", toJson (site.range.1 + offset, site.range.2 + offset)),
          ("tactic", site.tactic)]
      declarations := declarations.push <| Json.mkObj <| layout stx ++ [
        ("constant", toJson (toString found.name)), ("name", toJson (toString (privateToUserName found.name))),
        ("statement", toJson found.statement), ("sites", toJson sites),
        ("whole", toJson (← found.whole.mapM (store.register token own))),
        ("broken", toJson (errors.hasErrors || !scanned.notes.isEmpty))]
  return { fields := [("messages", toJson notes), ("declarations", toJson declarations)] }

end Worker
