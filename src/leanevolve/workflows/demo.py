"""The demo: a real campaign with the built-in prover on a scratch copy of `examples/demo`."""

import tempfile
from pathlib import Path
from typing import Any

from leanevolve.campaign.inputs import CampaignRequest, load_inputs
from leanevolve.campaign.settings import CampaignSettings
from leanevolve.core.files import write_atomic
from leanevolve.core.paths import bundled
from leanevolve.core.progress import Progress
from leanevolve.llm.consent import consent
from leanevolve.runs.record import read_events
from leanevolve.workflows.replay.campaigns import replay
from leanevolve.workflows.shinka import run_campaign

FILES = ("evolve.json", "seed.lean", "prompt.md", "lean/*.*", "lean/lean-toolchain")


def run_demo(progress: Progress) -> dict[str, Any]:
    example = bundled("examples") / "demo"
    with tempfile.TemporaryDirectory(prefix="leanevolve-demo-") as scratch:
        # The installed copy may be read-only, and a checkout must stay clean.
        for file in (file for pattern in FILES for file in example.glob(pattern) if file.is_file()):
            write_atomic(scratch / file.relative_to(example), file.read_bytes())
        defaults = CampaignSettings().model_dump()
        request = CampaignRequest(
            Path(scratch, "evolve.json"), {"model": "builtin"}, defaults, workers=1
        )
        inputs = load_inputs(request)
        ending = run_campaign(request, inputs, consent(inputs.models, False), progress, "demo")
    if ending.error:
        ending.error.result = ending.result
        raise ending.error
    folder = Path(ending.result["run_dir"])
    seed = next(event for event in read_events(folder) if event.kind == "candidate")
    return {
        **ending.result,
        "seed_open": [
            g["name"] for g in seed.data["verdict"]["goals"] if g["status"] != "accepted"
        ],
        "replay": replay(folder, digest=ending.result["digest"], progress=progress),
    }
