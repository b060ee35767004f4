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
@[extern "close"] private opaque closeDescriptor (descriptor : UInt32) : BaseIO UInt32
@[extern c inline "(size_t)lean_sarray_cptr(#1)"] opaque addressOf (bytes : @& ByteArray) : USize
/-- A fork has none of its parent's threads. -/
@[extern c inline "(lean_init_task_manager(), lean_box(0))"] private opaque restartTasks (_ : Unit) : BaseIO Unit

private structure Pipe where
  (reader writer : UInt32)

private def Pipe.new : IO Pipe := do
  let buffer ← IO.getRandomBytes 8
  unless (← makePipe (addressOf buffer)) == 0 do throw <| .userError "no pipe could be opened"
  let descriptor (start : Nat) := buffer[start]!.toUInt32 + 256 * buffer[start + 1]!.toUInt32
  return { reader := descriptor 0, writer := descriptor 4 }

/-- Keep one end only, so that the death of the process at the other end closes the pipe. -/
private def Pipe.keep (pipe : Pipe) (mode : IO.FS.Mode) : IO IO.FS.Handle := do
  let handle ← IO.FS.Handle.mk s!"/dev/fd/{if mode matches .read then pipe.reader else pipe.writer}" mode
  discard <| closeDescriptor pipe.reader *> closeDescriptor pipe.writer
  return handle

private def tell (handle : IO.FS.Handle) (line : String) : BaseIO Unit :=
  discard (handle.putStrLn line *> handle.flush).toBaseIO

/-- The template's work, until its worker is gone. -/
private def forkOnRequest (session : IO Unit) (start ended : Pipe) : IO Unit := do
  let (start, ended) := (← start.keep .read, ← ended.keep .write)
  while !(← start.getLine).isEmpty do
    let child ← fork
    if child == 0 then
      restartTasks ()
      if (← session.toBaseIO) matches .ok _ then tell ended "returned"
      exitAtOnce
    discard <| waitFor child 0 0
    tell ended "ended"

/-- Fork the template. Each call of the result runs `session` in a new child and waits for it. -/
def forkTemplate (session : IO Unit) : IO (IO Unit) := do
  let (start, ended) := (← Pipe.new, ← Pipe.new)
  let template ← fork
  if template == -1 then throw <| .userError "no process could be started"
  if template == 0 then
    discard (forkOnRequest session start ended).toBaseIO
    exitAtOnce
  let (start, ended) := (← start.keep .write, ← ended.keep .read)
  return do
    tell start ""
    -- If the template or its child died, the caller must see a death.
    unless (← ended.getLine) == "returned\n" do IO.Process.exit 1
    discard ended.getLine

end Worker
