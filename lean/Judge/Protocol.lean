import Judge.Fork
/-!
A request is one line of JSON, then as many lines as its `"lines"` says; so is a reply. The extra
lines hold encoded declarations. `"seconds"` limits a request. `workers/protocol.py` is the other end.
After `load`, the requests between `enter` and `leave` go to a fresh process.
-/
open Lean
namespace Worker

def field (α) [FromJson α] (request : Json) (key : String) : IO α :=
  IO.ofExcept <| (request.getObjValAs? α key).mapError (s!"{key}: " ++ ·)

structure Reply where
  fields : List (String × Json)
  lines : Array String := #[]

/-- The cancel token of the work in hand, and when to set it. -/
abbrev Alarm := IO.Ref (Nat × IO.CancelToken)

/-- A token that is set after `seconds`, unless another is asked for first. -/
def Alarm.after (alarm : Alarm) (seconds : Float) : IO IO.CancelToken := do
  let token ← IO.CancelToken.new
  alarm.set ((← IO.monoMsNow) + (seconds * 1000).toUInt64.toNat, token)
  return token

abbrev Handler := Alarm → Json → Array String → IO Reply

def send (output : IO.FS.Stream) (reply : Reply) : IO Unit := do
  output.putStr ((Json.mkObj (("lines", reply.lines.size) :: reply.fields)).compress ++ "\n")
  for line in reply.lines do
    output.putStr line
    output.putStr "\n"
  output.flush

partial def answerAll (output : IO.FS.Stream) (handle : Handler) : IO Unit := do
  let input ← IO.getStdin
  let alarm : Alarm ← IO.mkRef (0, ← IO.CancelToken.new)
  discard <| IO.asTask (prio := .dedicated) do
    repeat
      IO.sleep 15
      let (deadline, token) ← alarm.get
      if (← IO.monoMsNow) ≥ deadline then token.set
  let enter : IO.Ref (IO Unit) ← IO.mkRef (throw <| .userError "nothing is imported")
  repeat
    let line ← input.getLine
    if line.isEmpty then exitAtOnce
    let request ← IO.ofExcept (Json.parse line)
    let lines ← (Array.range (← field Nat request "lines")).mapM fun _ => input.getLine
    let op ← field String request "op"
    if op == "leave" then return
    let answer : IO Reply := do
      -- The child acknowledges `enter`, so this is the reply to its `leave`.
      if op == "enter" then (← enter.get); return { fields := [] }
      let reply ← handle alarm request lines
      if op == "load" then enter.set (← forkTemplate (send output { fields := [] } *> answerAll output handle))
      return reply
    send output (← try answer catch error => pure { fields := [("fault", toString error)] })

def serve (handle : Handler) : IO Unit := do
  -- Whatever a tactic prints must stay out of the replies.
  answerAll (← IO.setStdout (← IO.getStderr)) handle

def setSearchPath (request : Json) : IO Unit := do
  searchPathRef.set ((← field (List String) request "path").map System.FilePath.mk)

def kernelFault : Kernel.Exception → String
  | .unknownConstant _ name => s!"unknown constant '{name}'"
  | .alreadyDeclared _ name => s!"'{name}' is already declared"
  | .declTypeMismatch .. => "its value does not have its type"
  | .other text => text
  | .deterministicTimeout | .excessiveMemory | .deepRecursion => "it exceeds the kernel's limits"
  | .interrupted => "interrupted"
  | _ => "it is ill-typed"

end Worker
