import Index.Notation
/-! Prints a declaration's signature nearly as `#check` does, and some twenty times as fast. -/
open Lean Meta PrettyPrinter
namespace Worker.Index

/-- What is known of a constant, for printing its calls. -/
structure Head where
  spelling : String
  /-- For each parameter, whether it is explicit. -/
  explicit : Array Bool
  isProof : Bool
  /-- It is written after its first explicit argument, as `length` is in `xs.length`. -/
  field : Option String
  hasNotation : Bool
  /-- Its notation may depend on the type, as `≤` and `⊆` do. -/
  byType : Bool

/-- What has been learnt so far. -/
structure Memory where
  heads : Std.HashMap Name Head := {}
  templates : Std.HashMap UInt64 (Option Template) := {}
  parentheses : Std.HashMap UInt64 Bool := {}
  names : Std.HashMap Name String := {}

/-- All but the names, which are quicker to spell again than to copy. -/
def Memory.merge (a b : Memory) : Memory :=
  { heads := a.heads ∪ b.heads, templates := a.templates ∪ b.templates, parentheses := a.parentheses ∪ b.parentheses }

abbrev PrintM := StateRefT Memory MetaM

def nameText (name : Name) : PrintM String := do
  if let some known := (← get).names[name]? then return known
  modifyGet fun m => let text := name.toString; (text, { m with names := m.names.insert name text })

structure Printed where
  text : String
  /-- Its notation, and those that stand open at its right end. Empty for an atom. -/
  spine : List Template := []
  deriving Inhabited

/-- The names and types of the bound variables, the outermost first. -/
abbrev Scope := Array (String × Expr)

private def headOf (name : Name) : PrintM Head := do
  if let some known := (← get).heads[name]? then return known
  let (env, info) := (← getEnv, ← getConstInfo name)
  let mut (type, parameters) := (info.type, #[])
  while type.isForall do
    (type, parameters) := (type.bindingBody!, parameters.push (type.binderInfo.isExplicit, type.bindingDomain!))
  let isProof := info matches .thmInfo _
  let isReceiver := (parameters.find? (·.1)).any (·.2.cleanupAnnotations.isAppOf name.getPrefix)
  let byType := !(Delaborator.delabAttribute.getValues env (`app ++ name)).isEmpty
  let head : Head := {
    spelling := toString (privateToUserName (← unresolveNameGlobal name)), explicit := parameters.map (·.1), isProof, byType
    field := if isReceiver && !isProof && !hasPPNoDotAttribute env name then toString (name.updatePrefix .anonymous) else none
    hasNotation := byType || !(Delaborator.appUnexpanderAttribute.getValues env name).isEmpty ||
      (← getCoeFnInfo? name).isSome || (info matches .ctorInfo _ && isStructure env name.getPrefix) }
  modifyGet fun m => (head, { m with heads := m.heads.insert name head })

/-- `inner` at a placeholder of `outer`. Unless it `isLast`, what is open at its end counts too. -/
private def placed (outer : Template) (role : String) (index : Nat) (isLast : Bool) (inner : Printed) : PrintM Printed := do
  for template in if isLast then inner.spine.take 1 else inner.spine do
    let key := mixHash (mixHash outer.id (hash index)) (hash template.sample.getKind)
    let needed ← match (← get).parentheses[key]? with
      | some known => pure known
      | none =>
        let needed ← needsParentheses outer (placeholder role index) template
        modifyGet fun m => (needed, { m with parentheses := m.parentheses.insert key needed })
    if needed then return { text := "(" ++ inner.text ++ ")" }
  return inner

private def Scope.enter (scope : Scope) (name : Name) (type : Expr) : PrintM (String × Scope) := do
  let stem ← nameText name.eraseMacroScopes
  let mut (text, count) := (stem, 0)
  while scope.any (·.1 == text) do (text, count) := (s!"{stem}_{count + 1}", count + 1)
  return (text, scope.push (text, type))

private def levelText (word : String) (level : Level) : Printed :=
  let text := levelString level
  { text := if level.isParam || level.isExplicit then s!"{word} {text}" else s!"{word} ({text})", spine := [application] }

private partial def listItems (e : Expr) (items : Array Expr := #[]) : Option (Array Expr) :=
  if e.isAppOfArity ``List.cons 3 then listItems e.appArg! (items.push e.appFn!.appArg!)
  else if e.isAppOfArity ``List.nil 1 then items else none

mutual
partial def printTerm (scope : Scope) (e : Expr) : PrintM Printed := do
  match e with
  | .bvar index => return { text := scope[scope.size - 1 - index]!.1 }
  | .mdata _ inner => printTerm scope inner
  | .lit (.natVal number) => return { text := toString number }
  | .lit (.strVal text) => return { text := text.quote }
  | .sort .zero => return { text := "Prop" }
  | .sort (.succ .zero) => return { text := "Type" }
  | .sort level => return level.dec.elim (levelText "Sort" level) (levelText "Type")
  | .proj _ index inner => return { text := s!"{(← placed projection "a" 0 false (← printTerm scope inner)).text}.{index + 1}" }
  | .lam .. =>
    let mut (scope, text, e) := (scope, "fun", e)
    while e.isLambda do
      let (name, inner) ← scope.enter e.bindingName! e.bindingDomain!
      (scope, text, e) := (inner, text ++ " " ++ (if e.binderInfo.isExplicit then name else "{" ++ name ++ "}"), e.bindingBody!)
    return { text := text ++ " => " ++ (← printTerm scope e).text, spine := [function] }
  | .forallE _ type body info =>
    if info.isExplicit && !body.hasLooseBVar 0 then
      let left ← placed arrow "a" 0 false (← printTerm scope type)
      return { text := left.text ++ " → " ++ (← printTerm (scope.push ("", type)) body).text, spine := [arrow] }
    let (binders, scope, body) ← printBinders scope e fun e => !e.binderInfo.isExplicit || e.bindingBody!.hasLooseBVar 0
    return { text := "∀" ++ binders ++ ", " ++ (← printTerm scope body).text, spine := [quantifier] }
  | .letE .. => throwError "Lean must print this"
  | _ =>
    let arguments := e.getAppArgs
    let .const name _ := e.getAppFn
      | if e.isApp then applied scope (← printTerm scope e.getAppFn) arguments else throwError "Lean must print this"
    if let some number := e.nat? then return { text := toString number }
    if name == ``autoParam || name == ``optParam || name == ``outParam then
      if let some type := arguments[0]? then return ← printTerm scope type
    if let some items := listItems (if e.isAppOfArity ``List.toArray 2 then e.appArg! else e) then
      let texts ← items.toList.mapM fun item => return (← printTerm scope item).text
      return { text := (if name == ``List.toArray then "#[" else "[") ++ ", ".intercalate texts ++ "]" }
    printCall scope e name arguments

partial def applied (scope : Scope) (head : Printed) (arguments : Array Expr) : PrintM Printed := do
  if arguments.isEmpty then return head
  let mut result ← if head.spine.head?.any (·.id == application.id) then pure head else placed application "a" 0 false head
  let mut text := result.text
  for argument in arguments, place in [1:arguments.size + 1] do
    let isLast := place == arguments.size
    result ← placed (if isLast then application else innerApplication) "a" 1 isLast (← printTerm scope argument)
    text := text ++ " " ++ result.text
  return { text, spine := application :: result.spine }

partial def printCall (scope : Scope) (call : Expr) (name : Name) (arguments : Array Expr) : PrintM Printed := do
  let head ← headOf name
  if head.isProof then return { text := "⋯" }
  let shown := (Array.range arguments.size).filter (head.explicit[·]?.getD true)
  if head.hasNotation then
    let type := if head.byType then (arguments[0]?.bind (·.getAppFn.constName?)).getD .anonymous else .anonymous
    let key := arguments.foldl (mixHash · <| hash ·.isLambda) (mixHash (hash name) (hash type))
    unless (← get).templates.contains key do
      let learnt ← tryCatchRuntimeEx (learn (scope.map (·.2)) call shown) fun _ => pure none
      modify fun m => { m with templates := m.templates.insert key learnt }
    if let some (some template) := (← get).templates[key]? then return ← filled scope template arguments
  if isMatcherCore (← getEnv) name then throwError "Lean must print this"
  let shown := shown.map (arguments[·]!)
  if let (some field, some first) := (head.field, shown[0]?) then
    if first.nat?.isNone then
      let receiver ← placed projection "a" 0 false (← printTerm scope first)
      return ← applied scope { text := receiver.text ++ "." ++ field } (shown.extract 1)
  applied scope { text := head.spelling } shown

partial def filled (scope : Scope) (template : Template) (arguments : Array Expr) : PrintM Printed := do
  let enter (index : Nat) := scope.enter arguments[index]!.bindingName! arguments[index]!.bindingDomain!
  let mut (text, last) : String × Printed := ("", default)
  for piece in template.pieces, place in [1:template.pieces.size + 1] do
    let isLast := place == template.pieces.size
    last ← match piece with
      | .text part => pure { text := part }
      | .binder index => pure { text := (← enter index).1 }
      | .argument index => placed template "a" index isLast (← printTerm scope arguments[index]!)
      | .body index => placed template "b" index isLast (← printTerm (← enter index).2 arguments[index]!.bindingBody!)
    text := text ++ last.text
  return { text, spine := if template.sample.isIdent then last.spine else template :: last.spine }

/-- The leading binders that `wanted` picks, grouped as in ` {α : Type} (a b : α)`, and the rest. -/
partial def printBinders (scope : Scope) (e : Expr) (wanted : Expr → Bool) : PrintM (String × Scope × Expr) := do
  let mut (text, scope, e) := ("", scope, e)
  while e.isForall && wanted e do
    let (info, type) := (e.binderInfo, (← printTerm scope e.bindingDomain!).text)
    let (opening, closing) := match info with
      | .default => (" (", ")") | .implicit => (" {", "}") | .strictImplicit => (" ⦃", "⦄") | .instImplicit => (" [", "]")
    text := text ++ opening
    repeat
      let (isAnonymous, domain) := (info.isInstImplicit && e.bindingName!.hasMacroScopes, e.bindingDomain!)
      let (name, inner) ← scope.enter e.bindingName! domain
      (scope, e) := (inner, e.bindingBody!)
      if isAnonymous then break
      text := text ++ name ++ " "
      unless e.isForall && wanted e && !info.isInstImplicit && e.binderInfo == info &&
          e.bindingDomain! == domain.liftLooseBVars 0 1 do
        text := text ++ ": "
        break
    text := text ++ type ++ closing
  return (text, scope, e)
end

/-- The name, the named parameters, and the type. Lean prints those with a `match` or a `let`. -/
def printSignature (info : ConstantInfo) : PrintM String :=
  tryCatchRuntimeEx (do
    let (binders, scope, type) ← printBinders #[] info.type fun e => !e.bindingName!.hasMacroScopes || e.binderInfo.isInstImplicit
    let names ← info.levelParams.mapM nameText
    let levels := if names.isEmpty then "" else ".{" ++ ", ".intercalate names ++ "}"
    return (← nameText info.name) ++ levels ++ binders ++ " : " ++ (← printTerm scope type).text)
    fun _ => return (← ppSignature info.name).fmt.pretty 100000

end Worker.Index
