"""Goals about `Nat` and `Int` that `omega` and `grind` leave."""
