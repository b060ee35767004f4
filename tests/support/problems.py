"""Small problem sets, and what a run of one recorded."""

import json
import subprocess
import sys
from pathlib import Path

from support.campaigns import events


def write_set(path, rows):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    return path


def sums(count):
    """True statements, each of which `omega` proves."""
    statement = "theorem sum_{0} (a b : Nat) : a + b + {0} = {0} + b + a := by"
    return [
        {"name": f"sum_{i}", "header": "", "formal_statement": statement.format(i)}
        for i in range(count)
    ]


def statuses(reply):
    return {problem["id"]: problem["status"] for problem in reply.result["problems"]}


def recorded(kind):
    """The events of that kind in the one run here, which may still be going."""
    logs = list(Path("runs").glob("*/events.jsonl"))
    return [data for log in logs for data in events(log.parent, kind)]


def started(*arguments):
    command = [sys.executable, "-m", "leanevolve", *map(str, arguments), "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
