"""The demo: a real campaign with the built-in prover on a scratch copy of `examples/demo`."""

from pathlib import Path

from leanevolve.campaign.inputs import CampaignRequest, load_inputs
from leanevolve.campaign.settings import CampaignSettings
from leanevolve.core.files import write_atomic
from leanevolve.core.paths import bundled
from leanevolve.core.progress import Progress
from leanevolve.core.receipts.runs import DemoResult
from leanevolve.core.run_events import CandidateAdded
from leanevolve.core.scratch import scratch_folder
from leanevolve.llm.consent import consent
from leanevolve.runs.record import read_events
from leanevolve.workflows.replay import replay
from leanevolve.workflows.shinka import run_campaign

FILES = ("evolve.json", "seed.lean", "prompt.md", "lean/*.*", "lean/lean-toolchain")


def run_demo(progress: Progress) -> DemoResult:
    example = bundled("examples") / "demo"
    with scratch_folder() as scratch:
        # The installed copy may be read-only, and a checkout must stay clean.
        for file in (file for pattern in FILES for file in example.glob(pattern) if file.is_file()):
            write_atomic(scratch / file.relative_to(example), file.read_bytes())
        defaults = CampaignSettings().model_dump()
        request = CampaignRequest(
            Path(scratch, "evolve.json"), {"model": "builtin"}, defaults, workers=1
        )
        inputs = load_inputs(request)
        result, error = run_campaign(
            request, inputs, consent(inputs.models, False), progress, "demo"
        )
    if error:
        error.result = result.model_dump(mode="json")
        raise error
    folder = Path(result.run_dir)
    seed = next(CandidateAdded.among(read_events(folder)))
    return DemoResult(
        **dict(result),
        seed_open=tuple(goal.name for goal in seed.verdict.goals if goal.status != "accepted"),
        replay=replay(folder, digest=result.digest, progress=progress),
    )
