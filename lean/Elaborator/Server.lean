import Elaborator.Attempt
import Index.Entries
import Prover.Evaluate
import Prover.Inspect
import Elaborator.Reuse
import Elaborator.Scan
/-! The elaborator's requests. It turns text into declarations for the judge, and gives no verdict. -/
open Lean Elab
namespace Worker

structure Elaborator where
  store : GoalStore
  imported : IO.Ref (Option Environment)
  outcomes : IO.Ref (Cache Outcome)
  parses : IO.Ref (Cache (List (ByteArray × Nat × Parsed)))
  finished : IO.Ref (Cache Finished)
  opened : IO.Ref (Cache (Array Open))
  /-- The options of the linters that the imports brought. -/
  styleLinters : IO.Ref (List Name)
  /-- The blocks whose text the caller already holds. -/
  sent : IO.Ref (Std.HashSet String)

def parseHeader (request : Json) := do
  let input := Parser.mkInputContext (← field String request "text") (← field String request "file")
  return (input, ← Parser.parseHeader input)

def readHeader (request : Json) : IO Reply := do
  let (_, header, position, errors) ← parseHeader request
  return { fields := [("header", headerJson header), ("end", position.pos.byteIdx),
    ("messages", toJson (← notesOf errors))] }

def Elaborator.load (self : Elaborator) (request : Json) : IO Reply := do
  setSearchPath request
  let builtin ← optionNames
  self.imported.set <| ← importHeader (← field Json request "header") (← field Json request "setup")
    (withCode := ← field Bool request "code")
  self.styleLinters.set ((← optionNames).filter fun name => name.getRoot == `linter && !builtin.contains name).toList
  return { fields := [] }

def Elaborator.environment (self : Elaborator) : IO Environment := do
  (← self.imported.get).getDM (throw <| .userError "nothing is imported")

/-- The state after the imports, under the module name and options that Lake would use. -/
def Elaborator.start (self : Elaborator) (request : Json) : IO (UInt64 × Command.State) := do
  let env ← self.environment
  let setup ← field Json request "setup"
  let silenced ← if ← field Bool request "style" then pure [] else self.styleLinters.get
  -- Under `Elab.async` a proof cannot be cancelled.
  return (hash (setup.compress, silenced.length), withAsync false (← initialState env setup silenced))

def Elaborator.check (self : Elaborator) (token : IO.CancelToken) (request : Json) : IO Reply := do
  let (input, _, position, _) ← parseHeader request
  let (key, state) ← self.start request
  let (policy, lint) := (← field (Option Policy) request "policy", ← field Bool request "lint")
  let proposed ← field (Option (Nat × Nat)) request "proposed"
  let run (exact : Bool) :=
    let job : Job := { input, token, policy, proposed, lint, exact, outcomes := self.outcomes
                       parses := self.parses }
    -- `lean` runs proofs in tasks, which changes the names that it makes up in them.
    job.run { key := hash (key, policy, lint, exact), state := withAsync exact state } position
  let mut checked ← run (← field Bool request "exact")
  if checked.doubtful then checked ← run true
  return { fields := [("messages", toJson checked.notes), ("refusal", toJson checked.refusal),
    ("elaborated", checked.elaborated), ("blocks", ← self.store.send checked.blocks)] }

/-- Run a whole file. The reply has its messages and, if asked for, what it `declares`. -/
def Elaborator.read (self : Elaborator) (token : IO.CancelToken) (request : Json)
    (known : IO.Ref (Cache Finished)) : IO (Parser.InputContext × Array FileCommand × List (String × Json)) := do
  let (input, _, position, _) ← parseHeader request
  let (key, state) ← self.start request
  let lint ← field Bool request "lint"
  let file ← withLinters lint (runFile known input token (hash (key, lint)) state position)
  let messages := [("messages", toJson (file.flatMap (·.notes)))]
  unless ← field Bool request "declares" do return (input, file, messages)
  let declared ← declaredBy file
  return (input, file, messages ++ [("failed", toJson (declared.failed.map toString)),
    ("blocks", ← self.store.send declared.blocks),
    ("examples", .mkObj [("blocks", ← self.store.send declared.examples)])])

def Elaborator.compile (self : Elaborator) (token : IO.CancelToken) (request : Json) : IO Reply := do
  let (_, file, fields) ← self.read token request (← IO.mkRef {})
  if let (some olean, some last) := (← field (Option String) request "olean", file.back?) then
    writeCompiled last.result.after.env olean
  return { fields }

/-- The declarations of a compiled module, and its private names. The file is loaded unchecked, so
the judge's own process never does this. -/
def Elaborator.export (self : Elaborator) (request : Json) : IO Reply := do
  let constants ← compiledConstants (← field String request "olean")
  return { fields := [("blocks", ← self.store.send (← blocksOf constants)),
    ("names", toJson ((constants.map (·.name)).filter isPrivateName |>.map toString))] }

/-- In thousands, as `maxHeartbeats` counts them. -/
def heartbeatsSince (before : Nat) : IO Nat := return ((← IO.getNumHeartbeats) - before) / 1000

def Elaborator.attempts (self : Elaborator) (alarm : Alarm) (request : Json) (key : UInt64)
    (frame : Frame) : IO Reply := do
  let deadline := (← IO.monoMsNow).toFloat / 1000 + (← field Float request "seconds")
  let policy ← field Policy request "policy"
  let mut results := #[]
  for trial in ← field (Array Trial) request "trials" do
    let started := (← IO.monoMsNow).toFloat / 1000
    if started ≥ deadline then break
    let token ← alarm.after (min trial.seconds (deadline - started))
    let before ← IO.getNumHeartbeats
    let result ← try self.store.attempt token policy key frame trial
      catch error => if ← token.isSet then pure (.mkObj [("timeout", true)]) else throw error
    let timed := result.setObjValAs! "seconds" ((← IO.monoMsNow).toFloat / 1000 - started)
    results := results.push (timed.setObjValAs! "heartbeats" (← heartbeatsSince before))
    let closed := (result.getObjValAs? (Array Json) "premises").toOption.any (·.isEmpty)
    if closed && (← field Bool request "stop") then break
  return { fields := [("results", toJson results)] }

def Elaborator.answer (self : Elaborator) (alarm : Alarm) (token : IO.CancelToken) (request : Json) :
    IO Reply := do
  match ← field String request "op" with
  | "header" => readHeader request
  | "load" => self.load request
  | "check" => self.check token request
  | "export" => self.export request
  | "modules" => Index.listModules request
  | "entries" => Index.listEntries (← self.environment) request
  | "compile" => self.compile token request
  | "read" => return { fields := (← self.read token request self.finished).2.2 }
  | "commands" =>
    let (input, _, position, _) ← parseHeader request
    return { fields := [("commands", toJson (← listCommands input token (← self.start request).2 position))] }
  | "scan" =>
    let (input, file, fields) ← self.read token request self.finished
    return { fields := fields ++ (← self.store.scan self.opened input token file) }
  | op =>
    let key := (← field String request "goal").toNat!.toUInt64
    let some frame ← Cache.find self.store.frames key | return { fields := [("lost", true)] }
    match op with
    | "attempt" => self.attempts alarm request key frame
    | "negate" => return { fields := [("goal", ← self.store.register token (hash (key, "not")) frame.negation)] }
    | "describe" => frame.describe token (← field (List String) request "hints")
    | "inspect" => frame.inspect token request
    | "lemmas" => frame.lemmas token request
    | "falsify" => frame.falsify token request
    | "survey" => frame.survey token request
    | _ => throw <| .userError s!"unknown op {op}"

def runElaborator : IO Unit := do
  let self : Elaborator := {
    store := { frames := ← IO.mkRef {}, memo := ← IO.mkRef {}, outbox := ← IO.mkRef #[] }
    imported := ← IO.mkRef none, outcomes := ← IO.mkRef {}, parses := ← IO.mkRef {}
    finished := ← IO.mkRef {}, opened := ← IO.mkRef {}, styleLinters := ← IO.mkRef [], sent := ← IO.mkRef {} }
  serve fun alarm request _ => do
    Cache.turn self.outcomes 512; Cache.turn self.parses 512
    Cache.turn self.finished 256; Cache.turn self.opened 256; Cache.turn self.store.frames 2048
    for id in ← field (Array String) request "forget" do self.sent.modify (·.erase id)
    self.store.outbox.set #[]
    let token ← alarm.after (← field Float request "seconds")
    let before ← IO.getNumHeartbeats
    let reply ← try self.answer alarm token request
      catch error => if ← token.isSet then return { fields := [("timeout", true)] } else throw error
    let fresh ← (← self.store.outbox.get).filterM fun block =>
      self.sent.modifyGet fun sent => (!sent.contains (toString block.id), sent.insert (toString block.id))
    let fields := [("new", toJson (fresh.map (toString ·.id))), ("heartbeats", toJson (← heartbeatsSince before))]
    return { fields := fields ++ reply.fields, lines := fresh.map (·.text) }

end Worker
