import Elaborator.Goals
/-!
Keeps the results of instance resolution between the attempts of one search. In Mathlib up to half of a
call of `simp` or `grind` goes into finding the same instances again.

A result is filed under the shortest prefix of the local context that has all its variables. Each
goal is reopened with the same identifiers, so goals that share a prefix share its results.
-/
open Lean Meta
namespace Worker

instance : Inhabited (Cache α) := ⟨{}⟩

private initialize memos : IO.Ref (Cache SynthInstanceCache) ← IO.mkRef {}

/-- For each prefix of the context, the empty one first, a hash of it and of the search's name. -/
private def prefixHashes (search : String) (locals : Array LocalDecl) : Array UInt64 :=
  locals.foldl (init := #[hash search]) fun hashes entry =>
    hashes.push (hash (hashes.back!, entry.fvarId, entry.type, entry.value?))

/-- The length of the prefix that a result needs. There is none if it has a variable of its own. -/
private def prefixFor (locals : Array LocalDecl) (key : SynthInstanceCacheKey) (result : Option AbstractMVarsResult) : Option Nat := do
  let terms := #[key.type] ++ (result.map (·.expr)).toArray ++ key.localInsts.map (·.fvar)
  guard !(terms.any (·.hasMVar))
  (terms.foldl collectFVars {}).fvarIds.foldlM (init := 0) fun length id =>
    (max length <| · + 1) <$> locals.findIdx? (·.fvarId == id)

/-- Lean records each import that a tactic is the first to use, and any such change of the
environment empties its caches. With all of them recorded beforehand, the caches last. -/
def Frame.usingEveryImport (frame : Frame) (token : IO.CancelToken) : IO Frame := do
  if frame.usesEveryImport then return frame
  let before ← IO.getNumHeartbeats
  let env ← frame.ask token fun _ => do
    for module in (← getEnv).header.moduleNames do
      for isMeta in [false, true] do recordExtraModUse module isMeta
    getEnv
  -- Whether an earlier search has done this must not change the course of this one.
  IO.setNumHeartbeats before
  return { frame with state.env := env, usesEveryImport := true }

/-- Run `action` at `goal` with what the named search has resolved so far, and keep what it adds. -/
def withInstanceMemo (search : Option String) (goal : MVarId) (action : Elab.TermElabM α) : Elab.TermElabM α := do
  let some search := search | action
  let locals := (← goal.getDecl).lctx.decls.toArray.filterMap id
  let hashes := prefixHashes search locals
  Cache.turn memos 500
  let known ← hashes.foldlM (init := ({} : SynthInstanceCache)) fun known key => do
    let some more ← Cache.find memos key | return known
    return if known.isEmpty then more else more.foldl (·.insert) known
  modifyThe Meta.State ({ · with cache.synthInstance := known })
  try action finally
    for (key, result) in (← getThe Meta.State).cache.synthInstance do
      unless known.contains key do
        if let some length := prefixFor locals key result then
          Cache.put memos hashes[length]! (((← Cache.find memos hashes[length]!).getD {}).insert key result)

end Worker
