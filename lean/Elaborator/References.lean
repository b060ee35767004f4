import Judge.Frontend
/-! Where a proposal names its own helper theorems, by what Lean resolved each identifier to. -/
open Lean Elab
namespace Worker

/-- A helper's constant, and the identifier that declares it. -/
structure Helper where
  name : Name
  identifier : Syntax

/-- The helper that a `theorem` command declares when it runs in `state`. -/
def Helper.of (state : Command.State) (stx : Syntax) : Helper :=
  let identifier := (underPrefixes stx).1[1][1][0]
  let written := identifier.getId
  { identifier, name := if written.getRoot == `_root_ then written.replacePrefix `_root_ .anonymous
      else (scopeOf state).currNamespace ++ written }

def Helper.isDeclared (helper : Helper) (env : Environment) : Bool :=
  env.contains helper.name || env.contains (mkPrivateName env helper.name)

/-- Where each identifier that means the helper ends. -/
def Helper.references (helper : Helper) (trees : Array InfoTree) : Array Nat :=
  let isHelper (info : TermInfo) := match info.expr.consumeMData with
    | .const name _ => privateToUserName name == helper.name
    | .fvar id => (info.lctx.auxDeclToFullName.get? id).any (privateToUserName · == helper.name)
    | _ => false
  trees.foldl (init := #[(byteRange helper.identifier).2]) fun ends tree =>
    tree.foldInfo (init := ends) fun
      | _, .ofTermInfo info, ends => if isHelper info then ends.push (byteRange info.stx).2 else ends
      | _, _, ends => ends

end Worker
