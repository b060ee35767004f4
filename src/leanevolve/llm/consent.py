"""Nothing is spent until a person, or `--yes`, has agreed to it."""

import sys
from typing import Any

from leanevolve.core.errors import UsageError
from leanevolve.llm.config import Models


def consent(models: Models, yes: bool, what: str = "this run", warning: str = "") -> dict[str, Any]:
    """Check access to the models and consent to spend. Return what the receipt records.

    The `warning` is shown first, with `yes` too.
    """
    if models.builtin:
        return {"given": "not_needed"}
    if not yes and not (sys.stdin and sys.stdin.isatty()):
        raise UsageError(
            "This would call a model, and there is no terminal to ask for consent.",
            "Add --yes to the command; `leanevolve plan` shows the most that it can cost.",
        )
    for target in models.targets:
        target.check_access()
    caps = models.caps
    if warning:
        print("".join(filter(str.isprintable, warning)), file=sys.stderr, flush=True)
    priced = None not in [target.price for target in models.targets]
    if not yes:
        labels = ", ".join(dict.fromkeys(target.label for target in models.targets))
        dollars = f"${caps.max_usd:g}" if priced else "whatever the command is charged"
        question = f"Use {labels} for {what}, up to {caps.max_calls} calls and {dollars}? [y/N] "
        print("".join(filter(str.isprintable, question)), end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise UsageError(
                "Consent was not given, so no model was called.",
                "Run again and answer y, or add --model builtin to spend nothing.",
            )
    return {
        "given": "--yes" if yes else "terminal",
        "max_usd": caps.max_usd if priced else None,
        "max_calls": caps.max_calls,
    }
