"""What decides a verdict. `audit.audit` is the only way to a proved or refuted result.

Invariants:

1. A target is frozen, as kernel declarations, before any proposed text is read.
2. The process that runs proposed text never gives the verdict. The judge never runs text.
3. Only a positive answer counts. A timeout or a crash is `unresolved`, and is never cached.
4. Every verdict names its rung. `audited` comes from fresh processes and no cache.
5. The gates are defence in depth: a proof that slips past them still has to pass the judge.
6. An edited file keeps the type of every declaration, examples too, and every definition's value.

All that this package imports is trusted with it. `docs/architecture.md` gives the size.
"""
