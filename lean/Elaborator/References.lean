import Elaborator.Layout
/-! Where a proposal names its own helpers, by what Lean resolved each identifier to. -/
open Lean Elab
namespace Worker

/-- A helper's constant, and the identifier that declares it. -/
structure Helper where
  name : Name
  identifier : Syntax

/-- The helpers that a command declares by name when it runs in `state`. -/
def Helper.of (state : Command.State) (stx : Syntax) : Array Helper :=
  (piecesOf stx [``Parser.Command.declId]).map fun declId =>
    let written := declId[0].getId
    { identifier := declId[0]
      name := if written.getRoot == `_root_ then written.replacePrefix `_root_ .anonymous
        else (scopeOf state).currNamespace ++ written }

def Helper.isDeclared (helper : Helper) (env : Environment) : Bool :=
  env.contains helper.name || env.contains (mkPrivateName env helper.name)

/-- Where the helper's name ends in each identifier that means it, or a part such as `f.eq_1`. -/
def Helper.references (helper : Helper) (trees : Array InfoTree) : Array Nat :=
  let meant (info : TermInfo) := match info.expr.consumeMData with
    | .const name _ => some name
    | .fvar id => info.lctx.auxDeclToFullName.get? id
    | _ => none
  let ending (info : TermInfo) : Option Nat := do
    let name := privateToUserName (← meant info)
    guard (helper.name.isPrefixOf name)
    let rest := name.replacePrefix helper.name .anonymous
    return (byteRange info.stx).2 - if rest.isAnonymous then 0 else (toString rest).utf8ByteSize + 1
  trees.foldl (init := #[(byteRange helper.identifier).2]) fun ends tree =>
    tree.foldInfo (init := ends) fun
      | _, .ofTermInfo info, ends => (ending info).elim ends ends.push
      | _, _, ends => ends

end Worker
