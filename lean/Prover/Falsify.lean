import Judge.Fork
import Prover.Testable
/-! Running a compiled test on samples, in a forked copy of the worker. -/
open Lean
namespace Worker.Testing

/-- Why a test gave its result: the connectives and witnesses that decided it. -/
structure Reason where
  /-- Positive for true, negative for false. Its magnitude is 3 if that is certain, 2 if only small
  numbers were tried for some quantifier, 1 if only a few other values, and 0 if nothing is known. -/
  score : Int
  tag : String := "leaf"
  site : Nat := 0
  value : Option Value := none
  parts : List Reason := []
  deriving ToJson, FromJson, Inhabited

/-- Whether the test was uninformative: a hypothesis failed, or nothing was evaluated. -/
partial def Reason.vacuous (self : Reason) : Bool :=
  self.score == 0 || self.tag == "empty" || match self.parts with
    | [] => false
    | [part] => self.tag == "→" || self.tag == "field →" || self.tag == "∀" && part.vacuous
    | _ :: part :: _ => self.tag.endsWith "→" && part.vacuous

/-- A counterexample to one statement of a program, or else how many tests it passed. -/
structure Report where
  which : Nat
  reason : Option Reason := none
  tested : Nat := 0
  deriving ToJson, FromJson

/-- The values of the leading variables, by site. -/
abbrev Input := Array (Option Value)

def Input.weight (input : Input) := input.foldl (· + ·.elim 0 (·.weight)) 0

structure Round where
  program : Program
  input : Input
  /-- For each kind, the values to try for variables that are not leading. -/
  domains : Array (Array Value)
  width : Nat
  /-- Which predicate a `selected` stands for. -/
  which : Nat

def connect (connective : String) (a b : Int) : Int :=
  if connective.endsWith "∧" || connective == "every" then min a b
  else if connective.endsWith "→" then max (-a) b
  else if connective == "↔" then min (max (-a) b) (max (-b) a)
  else max a b

/-- Whether the left side's score decides the whole. -/
def settles (connective : String) (left : Int) : Bool := connect connective left 3 == connect connective left (-3)

unsafe def Round.run (self : Round) (width := self.width) : Test → Reason
  | .leaf truth => { score := #[-3, 3, 0, 3][truth]!, tag := if truth == 3 then "empty" else "leaf" }
  | .join tag left right =>
    let a := self.run width left
    if tag.startsWith "by " then { score := a.score, tag, parts := [a] } else
    -- The right side may rely on the left, and can crash where that is false.
    let guards := tag.endsWith "→" || tag.endsWith "∧"
    if guards && a.score < 0 || tag.endsWith "→" && a.score == 0 || settles tag a.score then
      { score := connect tag a.score 0, tag, parts := [a] }
    else
      let b := self.run width (right ())
      { score := connect tag a.score b.score, tag, parts := [a, b] }
  | .bind index body => Id.run do
    let site := self.program.sites[index]!
    let (sign, tag) : Int × String := if site.existential then (-1, "∃") else (1, "∀")
    let reason (value : Option Value) (inner : Reason) : Reason :=
      { score := inner.score, tag, site := index, value, parts := [inner] }
    let some kind := site.kind | return reason none (self.run width (body (unsafeCast self.which)))
    let tried (width : Nat) (value : Value) :=
      reason value (self.run width (body (self.program.catalog.object self.program.makers kind value)))
    if let some value := self.input[index]! then return tried width value
    let numeric := self.program.catalog.kinds[kind]! matches .nat | .int | .char
    let mut worst : Reason := { score := sign * if numeric then 2 else 1, tag := "open", site := index }
    for value in self.domains[kind]!.take width do
      let found := tried (max (self.width.toFloat.sqrt.toUInt64.toNat + 3) (width / 3)) value
      if sign * found.score < sign * worst.score then
        worst := if sign * found.score < 0 then found else { worst with score := found.score }
      if sign * worst.score ≤ -2 then break
    return worst

/-- The budget for testing one statement, and the literals that it and its definitions mention. -/
structure Effort where
  tests : Nat := 0
  /-- In thousands, as `maxHeartbeats` counts them. -/
  heartbeats : Nat := 0
  /-- When the whole request must end, by `IO.monoMsNow`. -/
  closing : Nat := 0
  /-- Whether to keep searching for a more certain or smaller counterexample. -/
  refine : Bool := false
  numbers : Array Int := #[]
  words : Array String := #[]

def Effort.style (self : Effort) (round ceiling : Nat) : IO Style := do
  let size := min (round.log2 * 2 / 3 + 1) 7
  let high := min ceiling (← pick (#[1, 2, 3, 4, 6, 10, 30, 200, 2000].take (round.log2 * 3 / 4 + 1)))
  let hinted := round > 16 && (← oneIn 4)
  let usable := self.numbers.filter (·.natAbs ≤ if round < 256 then min ceiling 1000 else ceiling)
  let lengths := if hinted then (self.numbers.map (·.toNat)).filter (· ≤ 16) else #[]
  let own := (self.words.flatMap (·.toList.toArray)).push 'a'
  let alphabet ← pick #["ab", "abc", "aA b", "a1 ,Z0z9", stringOf own.toList]
  let low ← pick (α := Int) #[0, 1, -high, -high]
  let letters ← if own.size > 1 && (← oneIn 3) then (Array.range 3).mapM fun _ => pick own
    else pure alphabet.toList.toArray
  let length ← if ← oneIn 3 then some <$> pick (lengths ++ Array.range (size + 1)) else pure none
  return {
    size, high, low, letters, length, numbers := if hinted then usable else #[]
    words := if hinted then self.words else #[]
    sorted := ← oneIn 4, distinct := ← oneIn 5 }

def Catalog.domain (self : Catalog) (effort : Effort) (kind : Nat) (draws := 128) : IO (Array Value) := do
  match self.kinds[kind]! with
  | .nat => return (Array.range 256).map (.number <| .ofNat ·)
  | .int => return (Array.range 256).map fun (n : Nat) => .number (if n % 2 == 0 then -(n / 2) else n / 2 + 1)
  | _ =>
    let drawn ← (Array.range draws).filterMapM fun round => do self.draw (← effort.style (round * 128 / draws) 4) kind
    return drawn.toList.eraseDups.toArray.insertionSort (·.weight < ·.weight)

@[extern "setitimer"] private opaque setTimer (timer : UInt32) (new old : USize) : BaseIO UInt32
@[extern "clock"] opaque cpuMicroseconds : BaseIO USize

/-- End this process after so much CPU time, or so much time on the `clock`. -/
def dieAfter (milliseconds : Nat) (clock := false) : BaseIO Unit := do
  let words := #[0, 0, milliseconds / 1000, milliseconds % 1000 * 1000 + 1]
  let interval := ByteArray.mk <| words.flatMap fun word => (Array.range 8).map fun i => (word >>> (8 * i)).toUInt8
  discard <| setTimer (if clock then 0 else 2) (addressOf interval) 0
  discard <| unsafe Runtime.hold interval

/-- The CPU time after which one sample is taken to hang. -/
def hangMilliseconds := 400
/-- About what the elaborator does, in thousands. -/
def heartbeatsPerMillisecond := 3

/-- The work done since the call, in thousands of heartbeats. Code that allocates
nothing has none, so CPU time at a quarter of its worth is a lower bound. -/
def workMeter : BaseIO (BaseIO Nat) := do
  let (heartbeats, time) := (← IO.getNumHeartbeats, ← cpuMicroseconds)
  return do
    let counted := ((← IO.getNumHeartbeats) - heartbeats) / 1000
    return max counted (((← cpuMicroseconds) - time).toNat * heartbeatsPerMillisecond / 4000)

/-- A `panic!`, as from `a[i]!`, otherwise spends milliseconds on a backtrace. -/
@[extern c inline "(lean_set_panic_messages(#1), lean_box(0))"] opaque reportPanics (report : Bool) : BaseIO Unit

/-- Report each counterexample that improves on the last. Numbers stay within `ceiling`. -/
unsafe def Program.search (self : Program) (effort : Effort) (domains : Array (Array Value))
    (which ceiling : Nat) (report : Report → IO Unit) : IO Unit := do
  let work ← workMeter
  let kinds := self.sites.map fun site => site.kind.filter fun _ => site.leading
  let run (input : Input) (width : Nat) : IO Reason := do
    dieAfter hangMilliseconds
    let given := (kinds.zip input).flatMap fun | (some kind, some value) => self.catalog.within kind value | _ => #[]
    let domains := domains.mapIdx fun kind domain =>
      if domain.isEmpty then domain else
      let own := (given.filter (·.1 == kind)).map (·.2)
      -- A hypothesis such as `∀ k, k ≤ n` must not pass because `n` is large.
      let numbers := if self.catalog.kinds[kind]! matches .nat | .int then own.map (·.rank) ++ effort.numbers else #[]
      let own := (own ++ (numbers.max?.filter (· ≥ 0)).toArray.map (Value.number <| · + 1)).filter (!(domain.take 6).contains ·)
      domain.take 6 ++ own.toList.eraseDups.toArray ++ domain.extract 6 width
    IO.lazyPure fun start => Round.run { program := self, input, domains, width, which } width (self.test start)
  let confirm (input : Input) : IO Reason := do
    let reason ← run input 24
    if reason.score == -2 || reason.score == -1 then run input 200 else pure reason
  let mut (seen, best) := ((∅ : Std.HashSet Input), ((0 : Int), 0))
  let mut accepted : Array Input := #[]
  for round in [0:if kinds.any (·.isSome) then 10 * effort.tests else 1] do
    if accepted.size ≥ effort.tests || best.1 == -3 || round > 16 && (← work) > effort.heartbeats then break
    let style ← effort.style round ceiling
    let mut input : Input := #[]
    for kind in kinds do
      let earlier := (kinds.zip input).filterMap fun (other, value) => value.filter fun _ => other == kind
      input := input.push <| ← kind.bindM fun kind => do
        if !earlier.isEmpty && (← oneIn 8) then some <$> pick earlier else self.catalog.draw style kind
    -- Hypotheses may be hard to satisfy, so also mutate inputs that satisfied them.
    if round > 64 && !accepted.isEmpty && (← oneIn 3) then
      let (known, i) := (← pick accepted, ← pick ((Array.range kinds.size).filter (kinds[·]!.isSome)))
      if let (some kind, some value) := (kinds[i]!, known[i]!) then
        input := known.set! i (← self.catalog.vary style kind value)
    if seen.contains input || (kinds.zip input).any (fun (k, v) => k.isSome && v.isNone) then continue
    seen := seen.insert input
    let mut reason ← run input 24
    unless reason.vacuous do accepted := accepted.push input
    let improves (reason : Reason) := reason.score < (if effort.refine then best.1 else -1) || reason.score == best.1 && input.weight < best.2
    unless improves reason do continue
    reason ← confirm input
    unless improves reason do continue
    repeat
      report { which, reason }
      unless effort.refine do return
      if (← work) > 2 * effort.heartbeats then break
      let smaller := (kinds.zip input).zipIdx.flatMap fun
        | ((some kind, some value), i) => (self.catalog.smaller kind value).map (input.set! i <| some ·)
        | _ => #[]
      let score := reason.score
      let some next ← smaller.findM? fun next => return (← confirm next).score ≤ score | break
      (input, reason) := (next, ← confirm next)
    best := (reason.score, input.weight)
  report { which, tested := accepted.size }

/--
Compiled code cannot be interrupted, and may overflow the stack or exhaust memory. So it runs in a
child process, which an alarm ends. If one dies, the next tries smaller numbers. Their work is added
to this thread's heartbeats.
-/
unsafe def reportsOf (load : Unit → Program) (effort : Effort) (count : Nat) (ceilings : List Nat) :
    IO (Array Report) := IO.FS.withTempFile fun handle path => do
  let mut reports : Array Report := #[]
  for ceiling in ceilings do
    let next := reports.back?.elim 0 (·.which + 1)
    if next == count || (← IO.monoMsNow) > effort.closing then break
    let child ← fork
    if child == 0 then
      dieAfter hangMilliseconds
      dieAfter (effort.closing - (← IO.monoMsNow)) (clock := true)
      let work ← workMeter
      reportPanics false
      IO.setRandSeed ceiling
      let program ← IO.lazyPure load
      let search : IO Unit := do
        let domains ← (Array.range program.catalog.kinds.size).mapM fun kind => do
          unless program.sites.any (fun site => !site.leading && site.kind == some kind) do return #[]
          program.catalog.domain effort kind
        for which in [next:count] do
          program.search effort domains which ceiling fun report => do
            handle.putStrLn (toJson report).compress
            handle.flush
      discard <| IO.lazyPure fun _ => program.inside fun _ => unsafeCast (unsafeIO search)
      handle.putStrLn (toString (← work))
      handle.flush
      exitAtOnce
    if child == -1 then throw <| .userError "no process could be started"
    discard <| waitFor child 0 0
    let lines ← IO.FS.lines path
    IO.addHeartbeats <| 1000 * ((lines.back?.bind (·.toNat?)).getD (hangMilliseconds * heartbeatsPerMillisecond))
    reports := lines.filterMap fun line => (Json.parse line >>= fromJson?).toOption
  return reports

end Worker.Testing
