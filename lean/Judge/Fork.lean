import Compat
/-!
Fresh processes at no import's cost. Straight after its imports, before it has read any text, a
worker forks a *template* that only sleeps. On request the template forks a child, which takes over
standard input and output while the worker waits. So the child has no cache and has seen nothing.
-/
namespace Worker

@[extern "fork"] opaque fork : BaseIO UInt32
@[extern "waitpid"] opaque waitFor (child : UInt32) (status : USize) (options : UInt32) : BaseIO UInt32
@[extern "pipe"] private opaque makePipe (descriptors : USize) : BaseIO UInt32
@[extern c inline "(size_t)lean_sarray_cptr(#1)"] private opaque addressOf (bytes : @& ByteArray) : USize
/-- A fork has none of its parent's threads. -/
@[extern c inline "(lean_init_task_manager(), lean_box(0))"] private opaque restartTasks (_ : Unit) : BaseIO Unit

private structure Pipe where
  (reader writer : IO.FS.Handle)

private def Pipe.new : IO Pipe := do
  let buffer ← IO.getRandomBytes 8
  unless (← makePipe (addressOf buffer)) == 0 do throw <| .userError "no pipe could be opened"
  let descriptor (start : Nat) := s!"/dev/fd/{buffer[start]!.toNat + 256 * buffer[start + 1]!.toNat}"
  return { reader := ← IO.FS.Handle.mk (descriptor 0) .read, writer := ← IO.FS.Handle.mk (descriptor 4) .write }

private def Pipe.send (pipe : Pipe) (line : String) : IO Unit := pipe.writer.putStrLn line *> pipe.writer.flush

/-- Fork the template. Each call of the result runs `session` in a new child and waits for it. -/
def forkTemplate (session : IO Unit) : IO (IO Unit) := do
  let (start, ended) := (← Pipe.new, ← Pipe.new)
  let template ← fork
  if template == -1 then throw <| .userError "no process could be started"
  if template == 0 then
    repeat
      discard start.reader.getLine
      let child ← fork
      if child == 0 then
        restartTasks ()
        if (← session.toBaseIO) matches .ok _ then ended.send "returned"
        exitAtOnce
      discard <| waitFor child 0 0
      ended.send "ended"
  return do
    start.send ""
    -- If the child died in the middle of a request, the caller must see a death.
    unless (← ended.reader.getLine) == "returned\n" do IO.Process.exit 1
    discard ended.reader.getLine

end Worker
