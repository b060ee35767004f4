import Elaborator.Attempt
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
  scans : IO.Ref (Cache Scanned)
  /-- The blocks whose text the caller already holds. -/
  sent : IO.Ref (Std.HashSet String)

def parseHeader (request : Json) := do
  let input := Parser.mkInputContext (← field String request "text") (← field String request "file")
  return (input, ← Parser.parseHeader input)

def readHeader (request : Json) : IO Reply := do
  let (_, header, position, errors) ← parseHeader request
  return { fields := [("header", toJson (HeaderSyntax.toModuleHeader header)),
    ("end", position.pos.byteIdx), ("messages", toJson (← notesOf errors))] }

def Elaborator.load (self : Elaborator) (request : Json) : IO Reply := do
  setSearchPath request
  let header ← field ModuleHeader request "header"
  let setup ← field ModuleSetup request "setup"
  setup.dynlibs.forM loadDynlib
  unsafe enableInitializersExecution
  self.imported.set <| ← importModules header.imports {} (plugins := setup.plugins)
    (leakEnv := true) (loadExts := true) (level := if header.isModule then .exported else .private)
  return { fields := [] }

/-- The state after the imports, under the module name and options that Lake would use. -/
def Elaborator.start (self : Elaborator) (request : Json) : IO (UInt64 × Command.State) := do
  let some env ← self.imported.get | throw <| .userError "nothing is imported"
  let setup ← field ModuleSetup request "setup"
  let options ← Language.Lean.reparseOptions setup.options.toOptions
  -- Under `Elab.async` a proof cannot be cancelled.
  let state := Command.mkState (env.setMainModule setup.name) {} (Elab.async.set options false)
  return (hash (toJson setup).compress, state)

def Elaborator.check (self : Elaborator) (token : IO.CancelToken) (request : Json) : IO Reply := do
  let (input, _, position, _) ← parseHeader request
  let (key, state) ← self.start request
  let (policy, lint) := (← field (Option Policy) request "policy", ← field Bool request "lint")
  let run (exact : Bool) :=
    let job : Job := { input, token, policy, lint, exact, outcomes := self.outcomes
                       parses := self.parses }
    -- `lean` runs proofs in tasks, which changes the names that it makes up in them.
    let state := withScope state fun scope => { scope with opts := Elab.async.set scope.opts exact }
    job.run { key := hash (key, policy, lint, exact), state } position
  let mut checked ← run (← field Bool request "exact")
  if checked.doubtful then checked ← run true
  return { fields := [("messages", toJson checked.notes), ("refusal", toJson checked.refusal),
    ("elaborated", checked.elaborated), ("blocks", ← self.store.send checked.blocks)] }

def Elaborator.compile (self : Elaborator) (token : IO.CancelToken) (request : Json) : IO Reply := do
  let (input, _, position, _) ← parseHeader request
  let compiled ← Worker.compile input token (← self.start request).2 position
  if let some olean ← field (Option String) request "olean" then writeModule compiled.env olean
  return { fields := [("messages", toJson compiled.notes), ("failed", toJson (compiled.failed.map toString)),
    ("blocks", ← self.store.send compiled.blocks),
    ("examples", .mkObj [("blocks", ← self.store.send compiled.examples)])] }

def Elaborator.export (self : Elaborator) (request : Json) : IO Reply := do
  setSearchPath request
  let (blocks, names) ← exportModule (← field String request "module").toName
  return { fields := [("blocks", ← self.store.send blocks), ("names", toJson (names.map toString))] }

def Elaborator.attempts (self : Elaborator) (alarm : Alarm) (request : Json) (key : UInt64)
    (frame : Frame) : IO Reply := do
  let deadline := (← IO.monoMsNow).toFloat / 1000 + (← field Float request "seconds")
  let policy ← field Policy request "policy"
  let mut results := #[]
  for trial in ← field (Array Trial) request "trials" do
    let started := (← IO.monoMsNow).toFloat / 1000
    if started ≥ deadline then break
    let token ← alarm.after (min trial.seconds (deadline - started))
    let result ← try self.store.attempt token policy key frame trial
      catch error => if ← token.isSet then pure (.mkObj [("timeout", true)]) else throw error
    results := results.push (result.setObjValAs! "seconds" ((← IO.monoMsNow).toFloat / 1000 - started))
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
  | "compile" => self.compile token request
  | "commands" =>
    let (input, _, position, _) ← parseHeader request
    return { fields := [("commands", toJson (← listCommands input token (← self.start request).2 position))] }
  | "scan" =>
    let (input, _, position, _) ← parseHeader request
    let (key, state) ← self.start request
    self.store.scan self.scans input token key state position
  | op =>
    let key := (← field String request "goal").toNat!.toUInt64
    let some frame ← Cache.find self.store.frames key | return { fields := [("lost", true)] }
    match op with
    | "attempt" => self.attempts alarm request key frame
    | "negate" => return { fields := [("goal", ← self.store.register token (hash (key, "not")) frame.negation)] }
    | "describe" => frame.describe token (← field (List String) request "hints")
    | "inspect" => frame.inspect token request
    | "falsify" => frame.falsify token request
    | "survey" => frame.survey token request
    | "terms" => frame.terms token
    | _ => throw <| .userError s!"unknown op {op}"

def runElaborator : IO Unit := do
  let self : Elaborator := {
    store := { frames := ← IO.mkRef {}, memo := ← IO.mkRef {}, outbox := ← IO.mkRef #[] }
    imported := ← IO.mkRef none, outcomes := ← IO.mkRef {}, parses := ← IO.mkRef {}
    scans := ← IO.mkRef {}, sent := ← IO.mkRef {} }
  serve fun alarm request _ => do
    Cache.turn self.outcomes 512; Cache.turn self.parses 512
    Cache.turn self.scans 256; Cache.turn self.store.frames 2048
    for id in ← field (Array String) request "forget" do self.sent.modify (·.erase id)
    self.store.outbox.set #[]
    let token ← alarm.after (← field Float request "seconds")
    let reply ← try self.answer alarm token request
      catch error => if ← token.isSet then return { fields := [("timeout", true)] } else throw error
    let fresh ← (← self.store.outbox.get).filterM fun block =>
      self.sent.modifyGet fun sent => (!sent.contains (toString block.id), sent.insert (toString block.id))
    return { fields := ("new", toJson (fresh.map (toString ·.id))) :: reply.fields, lines := fresh.map (·.text) }

end Worker
