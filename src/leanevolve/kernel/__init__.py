"""The trusted part. Nothing outside this package, and the judge in `lean/`, can give credit.

Invariants:

1. A target is frozen, as kernel declarations, before any proposed text is read.
2. The process that runs proposed text never gives the verdict. The judge never runs text.
3. Only a positive answer counts. A timeout or a crash is `unresolved`, and is never cached.
4. Every verdict names its rung. `audited` comes from fresh processes and no cache.
5. The gates are defence in depth: a proof that slips past them still has to pass the judge.
6. A proposal cannot replace what the user wrote; an edited file keeps every type and value.
"""
