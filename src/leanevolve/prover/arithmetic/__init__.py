"""Methods for goals about `Nat` and `Int` that `omega` and `grind` cannot prove."""
