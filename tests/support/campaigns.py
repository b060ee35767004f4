"""Copies of the example campaigns, and scripted models for them."""

import json
import re
import shutil

from leanevolve.core.events import next_event
from leanevolve.core.hashing import hash_file
from leanevolve.core.paths import bundled
from leanevolve.runs.record import FORMAT, read_events
from support.compiler_proofs import PROOFS

# For tests of the model's part: the built-in prover stays out of it.
MODEL_ONLY = {
    "LEANEVOLVE_CAMPAIGN__REPAIR_SECONDS": "0",
    "LEANEVOLVE_CAMPAIGN__REFUTE_SECONDS": "0",
    "LEANEVOLVE_CAMPAIGN__LEMMAS": "0",
    "LEANEVOLVE_KERNEL__WORKERS": "1",
}


def copy_example(name, folder):
    ignored = shutil.ignore_patterns(".lake", ".cache", "runs")
    shutil.copytree(bundled("examples") / name, folder, ignore=ignored, dirs_exist_ok=True)
    return folder


def edit_config(folder, change):
    config = json.loads((folder / "evolve.json").read_text())
    change(config)
    (folder / "evolve.json").write_text(json.dumps(config))


def fenced(code):
    return f"Here it is.\n```lean\n{code}\n```\n"


def open_goals(request):
    return re.findall(r"^## (\w+) \(weight", request.last, re.MULTILINE)


def prove_first_goal(request):
    return fenced(PROOFS[open_goals(request)[0]])


def events(folder, kind):
    return [event.data for event in read_events(folder) if event.kind == kind]


def forge(folder, change):
    """Rewrite a run with a valid chain, as someone who controls the whole folder could."""
    chain, files = [], {}
    for event in list(read_events(folder)):
        change(event.kind, event.data)
        hashes = {name: hash_file(folder / name) for name in event.files}
        chain.append(next_event(chain[-1] if chain else None, event.kind, event.data, hashes))
        files |= hashes
    (folder / "events.jsonl").write_text("".join(e.model_dump_json() + "\n" for e in chain))
    inventory = {"format": FORMAT, "events": len(chain), "digest": chain[-1].hash, "files": files}
    (folder / "inventory.json").write_text(json.dumps(inventory))
