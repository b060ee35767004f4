import Elaborator.Layout
/-!
Elaborates a file at the cost of what is new in it.

Later commands depend on a theorem's statement, not on its proof. So a proof runs on a fork that
is thrown away, and what follows sees a stub. A *plain* theorem (no attribute, nothing else left
behind) is not even stubbed until a command mentions it. A command's cache key covers all of the
state that it runs from, so what a worker saw earlier cannot change a result.
-/
open Lean Elab
namespace Worker

/-- What the file has set up so far, apart from plain theorems that nothing has mentioned. -/
structure Context where
  key : UInt64
  state : Command.State
  /-- Some notation or default argument may run a tactic that names or finds any theorem. -/
  seesAll := false

structure Plain where
  key : UInt64
  statement : ConstantVal

inductive Effect
  | none
  | plain (statement : Plain)
  | context (next : Context)

/-- What a command gave. Lines count from the command's first. -/
structure Outcome where
  notes : Array Note
  blocks : Array Block
  effect : Effect
  refusal : Option Note
  /-- It has an error that a stub, or the lack of one, could have caused. -/
  doubtful : Bool

/-- A parsed command, reduced to what decides its cache key. -/
structure Parsed where
  key : UInt64
  mentions : Array String
  /-- It may find a theorem that it does not name. -/
  searches : Bool
  /-- It names something that only the whole of an earlier proof would provide. -/
  needsProofs : Bool
  /-- Its tactics ask the kernel for answers. -/
  usesKernel : Bool
  /-- It depends on which namespaces exist, or may declare names of its own choosing. -/
  broad : Bool
  deriving Inhabited

structure Job where
  input : Parser.InputContext
  token : IO.CancelToken
  policy : Option Policy
  /-- The bytes that the policy applies to, if not all. -/
  proposed : Option (Nat × Nat)
  lint : Bool
  /-- Run every command whole, as `lean` does. -/
  exact : Bool
  outcomes : IO.Ref (Cache Outcome)
  /-- Commands by context and first line: each one's text up to the next word, and its parse. -/
  parses : IO.Ref (Cache (List (ByteArray × Nat × Parsed)))

def nameParts (name : Name) : List String :=
  (privateToUserName name.eraseMacroScopes).components.filterMap fun
    | .str _ part => some part
    | _ => none

def isTheorem (stx : Syntax) : Bool :=
  let (command, prefixes) := underPrefixes stx
  ["theorem", "lemma"].any (command[1][0].isToken ·) && command[1].getNumArgs == 4 &&
    prefixes.all fun p => ["open", "set_option", "include", "omit", "variable"].any (p[0].isToken ·)

def Parsed.of (input : Parser.InputContext) (stx : Syntax) : Parsed := Id.run do
  let mut names : Std.HashSet String := {}
  let mut words : Std.HashSet String := {}
  for piece in stx.topDown do
    if let .ident _ _ name _ := piece then names := names.insertMany (nameParts name)
    if let .atom _ word := piece then words := words.insert word
  let (mentions, all) := (names.toArray, names.toArray ++ words.toArray)
  let column := (input.fileMap.toPosition (stx.getPos?.getD 0)).column
  return {
    key := hash (slice input (byteRange stx), column), mentions
    searches := words.toArray.any (fun w => w.endsWith "?" && w.front.isAlpha)
      || ["hint", "suggestions", "locals", "library_search"].any all.contains
    needsProofs := mentions.any fun m => ["match_", "_proof_", "_simp_", "_unary"].any (m.startsWith ·)
    usesKernel := all.any fun w => ["kernel", "native", "bv_", "cbv", "decide!"].any (w.startsWith ·)
    broad := words.contains "open" || !(isTheorem stx || stx.isOfKind ``Parser.Command.end) }

/-- The plain theorems so far: in order, and by each part of their names. -/
structure Plains where
  all : Array Plain := #[]
  byLast : Std.HashMap String (List Nat) := {}
  byPrefix : Std.HashMap String (List Nat) := {}

def Plains.push (plains : Plains) (plain : Plain) : Plains :=
  let parts := nameParts plain.statement.name
  let index := plains.all.size
  let add (table : Std.HashMap String (List Nat)) part := table.insert part (index :: table.getD part [])
  { all := plains.all.push plain, byLast := add plains.byLast (parts.getLastD "")
    byPrefix := parts.dropLast.foldl add plains.byPrefix }

def Plains.seenBy (plains : Plains) (context : Context) (parsed : Parsed) : Array Plain :=
  if parsed.searches || context.seesAll then plains.all else
  let named := parsed.mentions.toList.flatMap fun part =>
    plains.byLast.getD part [] ++ if parsed.broad then plains.byPrefix.getD part [] else []
  named.toArray.qsort (· < ·) |>.eraseReps.filterMap (plains.all[·]?)

def skippingKernel (state : Command.State) :=
  withScope state fun scope => { scope with opts := debug.skipKernelTC.set scope.opts true }

def Job.withStubs (job : Job) (state : Command.State) (plains : Array Plain) : IO Command.State := do
  if plains.isEmpty then return state
  let (_, next) ← runFrom job.input job.token (skippingKernel state) <| Command.liftCoreM do
    for { statement, .. } in plains do
      unless (← getEnv).contains statement.name do
        let value := mkApp2 (.const ``sorryAx [.zero]) statement.type (.const ``false [])
        withOptions (warn.sorry.set · false) <| addDecl (.thmDecl { statement with value })
  return { state with env := next.env }

partial def withSorryProof (stx : Syntax) : Syntax :=
  if stx.isOfKind ``Parser.Command.in then stx.setArg 2 (withSorryProof stx[2]) else
  stx.setArg 1 <| stx[1].setArg 3 <| Unhygienic.run `(Parser.Command.declValSimple| := sorry)

/-- The kernel unfolds proofs of these, and `:= rfl` earns an attribute, so the proof matters. -/
def proofMatters (stx : Syntax) (added : Array ConstantInfo) : Bool :=
  (underPrefixes stx).1[1][3][1].isIdent && (underPrefixes stx).1[1][3][1].getId == `rfl
  || hasKind stx [``Parser.Term.whereDecls, ``Parser.Term.letRecDecl]
  || added.any fun c => c.type.getUsedConstants.any (· ∈ [``Acc, ``WellFounded])

def blamesStubs (parsed : Parsed) (note : Note) : Bool :=
  let has := hasPart note.text
  has "(kernel)" || has "sorryAx" || (parsed.usesKernel && has "reduc")

def proofStart (stx : Syntax) := (underPrefixes stx).1[1][3].getPos?.getD 0

def Job.elaborate (job : Job) (context : Context) (seen : Array Plain) (key : UInt64)
    (stx : Syntax) (parsed : Parsed) : IO Outcome := do
  let state ← job.withStubs context.state seen
  let lint := job.lint || warningAsError.get (scopeOf state).opts
    || parsed.mentions.contains "warningAsError"
  let firstLine := (job.input.fileMap.toPosition (stx.getPos?.getD 0)).line
  let outcome (after : Command.State) (effect : Effect) : IO Outcome := do
    let notes := (← notesOf after.messages).map fun n => { n with line := n.line - firstLine }
    let refusal ← (job.policy.filter fun _ => !isOutside job.proposed stx).bindM
      (·.metaprogram job.input job.token stx state after)
    let inProof (note : Note) := isTheorem stx &&
      !Position.lt ⟨note.line + firstLine, note.column⟩ (job.input.fileMap.toPosition (proofStart stx))
    let doubtful := notes.any fun note => note.isError &&
      (state.env.header.isModule || !inProof note || blamesStubs parsed note)
    return { notes, effect, refusal, doubtful, blocks := ← blocksOf (newConstants state.env after.env) }
  let continuing (after : Command.State) (key : UInt64) : Effect := .context {
    key, state := withoutReports after
    seesAll := context.seesAll || hasKind stx [``Parser.Term.binderTactic]
      || (parsed.searches && hasKind stx [``Parser.Command.notation, ``Parser.Command.mixfix]) }
  if !job.exact && isTheorem stx && !proofMatters stx #[] then
    -- The judge checks the proof, so the kernel need not do it here as well.
    let start := if parsed.usesKernel then state else skippingKernel state
    let fork ← runCommand job.input job.token start stx lint
    let added := newConstants state.env fork.env
    let declaration := (underPrefixes stx).1
    let header := slice job.input ((byteRange stx).1, (byteRange declaration[1][2]).2)
    let headerKey := hash (context.key, seen.map (·.key), header)
    let lastPart := (nameParts declaration[1][1][0].getId).getLast?
    let own := added.filter fun c => (nameParts c.name).getLast? == lastPart
    unless proofMatters stx own do
      let bare := declaration[0].getArgs.all fun modifier => modifier.getNumArgs == 0 ||
        [``Parser.Command.docComment, ``Parser.Command.private, ``Parser.Command.public].contains modifier[0].getKind
      -- A private theorem may have been made visible to public statements, which a bare stub is not.
      let exported (name : Name) := (fork.env.setExporting true).contains name
      if let #[.thmInfo c] := own then
        if bare && !(state.env.header.isModule && isPrivateName c.name && exported c.name) && c.type.getUsedConstants.all (context.state.env.toKernelEnv.find? · |>.isSome) then
          let key := hash (context.key, header, c.name, c.levelParams, c.type)
          return ← outcome fork (.plain { key, statement := c.toConstantVal })
      let stub ← runCommand job.input job.token state (withSorryProof stx) false
      let faithful := (newConstants state.env stub.env).all fun s => added.any fun c =>
        c.name == s.name && c.levelParams == s.levelParams && c.type == s.type
          && (s matches .thmInfo _ || valueOf c == valueOf s)
      if faithful && !stub.messages.hasErrors then return ← outcome fork (continuing stub headerKey)
  let after ← runCommand job.input job.token state stx lint
  let inert := [``Parser.Command.example, ``Parser.Command.check, ``Parser.Command.print,
    ``Parser.Command.printAxioms].any fun kind => stx.isOfKind kind || stx[1].isOfKind kind
  outcome after (if inert then .none else continuing after key)

structure Checked where
  notes : Array Note := #[]
  blocks : Array Block := #[]
  refusal : Option Note := none
  elaborated : Nat := 0
  /-- A stub may have changed the result, so the file must be run again exactly. -/
  doubtful := false

/-- Where the run of bytes from `start` that satisfy `test` ends. -/
partial def spanEnd (bytes : ByteArray) (start : Nat) (test : UInt8 → Bool) : Nat :=
  if bytes[start]?.any test then spanEnd bytes (start + 1) test else start

partial def Job.run (job : Job) (context : Context) (position : Parser.ModuleParserState) :
    IO Checked := do
  let bytes := job.input.fileMap.source.toUTF8
  let mut (context, position) := (context, position)
  let mut plains : Plains := {}
  let mut result : Checked := {}
  repeat
    let start := position.pos.byteIdx
    -- A command's parse is fixed by its text and the keyword after it.
    let slot := hash (context.key, bytes.extract start (spanEnd bytes start (· != 10)))
    let variants := (← Cache.find job.parses slot).getD []
    let known := variants.find? fun (text, _) => bytes.extract start (start + text.size) == text
    let before := position
    let parse := Thunk.mk fun _ => parseNext job.input context.state before
    let mut parsed := default
    let mut first := position.pos
    if let some (_, length, earlier) := known.filter fun _ => !position.recovering then
      parsed := earlier
      position := { position with pos := ⟨start + length⟩ }
    else
      let (stx, next, errors) := parse.get
      position := next
      result := { result with notes := result.notes ++ (← notesOf errors) }
      if stx.isOfKind ``Parser.Command.eoi then break
      if let some (piece, why) := job.policy.bind (·.commandRefusal stx job.proposed) then
        if errors.hasErrors then break
        return { refusal := noteAt job.input piece why }
      parsed := Parsed.of job.input stx
      first := stx.getPos?.getD first
      -- The policy let more through in the user's own text, so that is kept apart from proposed text.
      let isOwn := job.proposed.any fun (low, high) => start < low || high < (byteRange stx).2
      if errors.hasErrors || before.recovering then
        parsed := { parsed with key := hash (parsed.key, toString stx, isOutside job.proposed stx) }
      else if isOwn then
        parsed := { parsed with key := hash (parsed.key, isOutside job.proposed stx) }
      else if first.byteIdx == start then
        let stop := spanEnd bytes next.pos.byteIdx (· > 32) + 1
        let keyword := String.fromUTF8? (bytes.extract next.pos.byteIdx stop)
        if ["theorem ", "lemma ", "def ", "private ", "end ", "@[simp] "].any (keyword == some ·) then
          let variant := (bytes.extract start stop, next.pos.byteIdx - start, parsed)
          Cache.put job.parses slot (variant :: variants.take 15)
    if parsed.needsProofs && !job.exact then return { doubtful := true }
    let seen := plains.seenBy context parsed
    let key := hash (context.key, seen.map (·.key), parsed.key)
    let outcome ← match ← Cache.find job.outcomes key with
      | some outcome => pure outcome
      | none =>
        let outcome ← job.elaborate context seen key parse.get.1 parsed
        Cache.put job.outcomes key outcome
        result := { result with elaborated := result.elaborated + 1 }
        pure outcome
    if !job.exact && outcome.doubtful then return { doubtful := true }
    let line := (job.input.fileMap.toPosition first).line
    if let some note := outcome.refusal then return { refusal := some { note with line } }
    result := { result with
      notes := result.notes ++ outcome.notes.map fun n => { n with line := n.line + line }
      blocks := result.blocks ++ outcome.blocks }
    match outcome.effect with
    | .none => pure ()
    | .plain plain => plains := plains.push plain
    | .context next => context := next
  return result

end Worker
