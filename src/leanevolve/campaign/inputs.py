"""What a campaign starts from: the user's files and options or, on a resume, the run's own."""

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leanevolve.campaign.frame import Frame
from leanevolve.campaign.schedule import Spotlight, parse_schedule
from leanevolve.campaign.settings import CampaignSettings
from leanevolve.core.errors import LeanEvolveError, UsageError, ValidationError
from leanevolve.core.events import Event
from leanevolve.core.files import read_bytes, read_text, shown, write_json
from leanevolve.core.hashing import sha256
from leanevolve.core.paths import keep_newest, user_cache
from leanevolve.core.run_events import RunStarted, SessionStarted, TurnEnded
from leanevolve.core.settings import merge, section
from leanevolve.kernel.gate import END_MARKER, START_MARKER, GateError, admit_candidate, frame_of
from leanevolve.llm.config import Models, load_models
from leanevolve.project.config import ConfigFile, load_config
from leanevolve.project.lake import Project
from leanevolve.runs.record import read_start, verify_files
from leanevolve.runs.snapshot import Snapshot
from leanevolve.runs.verify import checked_events

CONFIG, SEED, PROMPT = "inputs/evolve.json", "inputs/seed.lean", "inputs/prompt.md"
KEPT_POINTERS = 1000


@dataclass(frozen=True)
class CampaignRequest:
    config: Path | None
    # The fields of `ModelOptions`, and those of `CampaignSettings` that were given.
    model: Mapping[str, Any]
    settings: Mapping[str, Any]
    spotlights: Sequence[str] = ()
    resume: Path | None = None
    workers: int | None = None
    scheduler: str | None = None


@dataclass(frozen=True)
class Inputs:
    config_file: ConfigFile
    seed: bytes
    task: str
    settings: CampaignSettings
    schedule: list[Spotlight]
    models: Models
    # The run so far; empty for a new one.
    events: list[Event]

    @property
    def steps_left(self) -> int:
        played = sum(turn.outcome != "provider" for turn in TurnEnded.among(self.events))
        return max(self.settings.proposal_steps - played, 0)

    def files(self) -> dict[str, bytes]:
        """The inputs as a run keeps them, with no path of this machine."""
        config = self.config_file.config.model_dump(mode="json")
        config |= {
            "lean_project": "../snapshot/project",
            "seed": "seed.lean",
            "prompt": "prompt.md",
        }
        config["kernel"]["sandbox_prefix"] = []
        text = json.dumps(config, indent=2, ensure_ascii=False)
        return {CONFIG: text.encode(), SEED: self.seed, PROMPT: self.task.encode()}


def _check_seed(config_file: ConfigFile) -> None:
    read_text(config_file.seed)
    try:
        empty = Frame.of(read_bytes(config_file.seed)).file("")
        admit_candidate(empty, config_file.config.candidate.max_bytes, frame_of(empty))
    except GateError as fault:
        raise ValidationError(
            f"The seed {shown(config_file.seed)} cannot be evolved: {fault}.",
            f"Put the text that may change, and only that, between a `{START_MARKER}` line and "
            f"an `{END_MARKER}` line.",
        ) from None


def _settings(options: Mapping[str, Any], schedule: Sequence[Spotlight]) -> CampaignSettings:
    settings, turns = section("campaign", CampaignSettings, options), sum(s.turns for s in schedule)
    if turns <= settings.proposal_steps:
        return settings
    if options.get("proposal_steps") is None:
        return section("campaign", CampaignSettings, {**options, "proposal_steps": turns})
    raise UsageError(
        f"The Spotlights take {turns} turns, and the run has {settings.proposal_steps} proposals.",
        f"Give --proposal-steps {turns} or more.",
    )


def _latest_session(events: Sequence[Event]) -> SessionStarted:
    """The settings and model with which the run was last started or resumed."""
    kinds = (RunStarted.KIND, SessionStarted.KIND)
    return SessionStarted.read([event for event in events if event.kind in kinds][-1])


def _resumed(request: CampaignRequest, folder: Path) -> Inputs:
    events = checked_events(folder)
    read_start(folder, "campaign")
    verify_files(folder, events[0].files)
    before = _latest_session(events)
    config_file = load_config(folder / CONFIG)
    schedule = [Spotlight(**spotlight) for spotlight in before.spotlights]
    if request.spotlights and parse_schedule(request.spotlights, config_file.config) != schedule:
        raise UsageError("A run keeps the Spotlights that it began with.", "Drop --spotlight.")
    # The record cannot be continued with other islands or another seed.
    fixed = {key: before.settings[key] for key in ("islands", "seed")}
    settings = _settings(merge(before.settings, request.settings) | fixed, schedule)
    models = load_models(request.model, before.model)
    seed, task = read_bytes(folder / SEED), read_text(folder / PROMPT)
    return Inputs(config_file, seed, task, settings, schedule, models, events)


def load_inputs(request: CampaignRequest) -> Inputs:
    """Starts no Lean and writes nothing."""
    if request.resume:
        return _resumed(request, request.resume)
    config_file = load_config(request.config)
    schedule = parse_schedule(request.spotlights, config_file.config)
    settings, models = _settings(request.settings, schedule), load_models(request.model)
    _check_seed(config_file)
    seed, task = read_bytes(config_file.seed), read_text(config_file.prompt)
    return Inputs(config_file, seed, task.replace("\r\n", "\n"), settings, schedule, models, [])


def _pointer(run_id: str) -> Path:
    return user_cache() / "campaigns" / f"{sha256(run_id)[:24]}.json"


def remember_config(run_id: str, config_file: ConfigFile) -> None:
    """A run holds no path of this machine, so the way back to its project is kept beside it."""
    with contextlib.suppress(OSError):
        write_json(_pointer(run_id), {"version": 1, "config": str(config_file.path)})
        keep_newest(_pointer(run_id).parent, KEPT_POINTERS)


def in_project(config_file: ConfigFile, project: Project) -> ConfigFile:
    """A run's own config, pointed at a restored copy of its project."""
    config = config_file.config
    # A run may be someone else's, and this key names a command.
    kernel = config.kernel.model_copy(update={"sandbox_prefix": ()})
    update = {"lean_project": str(project.root), "kernel": kernel}
    return ConfigFile(config_file.path, config.model_copy(update=update), project)


@contextlib.contextmanager
def working_config(request: CampaignRequest, inputs: Inputs) -> Iterator[ConfigFile]:
    """A resume works in the user's project while that is unchanged, and else in the snapshot."""
    if not request.resume:
        yield inputs.config_file
        return
    recorded, path, lender = Snapshot(request.resume, inputs.events[0]), request.config, None
    if path is None and (pointer := _pointer(RunStarted.read(inputs.events[0]).id)).is_file():
        path = Path(json.loads(pointer.read_bytes())["config"])
    unchanged = None
    with contextlib.suppress(*(() if request.config else (LeanEvolveError,))):
        live = load_config(path)
        project, lender = Project(live.project_root), live.project_root
        same_rules = live.config.digest() == inputs.config_file.config.digest()
        if same_rules and not recorded.changes_in(project):
            unchanged = live
    if unchanged:
        yield unchanged
    elif request.config:
        raise ValidationError(
            f"{shown(request.config)} or its project has changed since this run began.",
            "Drop --config to go on in the run's own snapshot, or start a new run.",
        )
    else:
        with recorded.restored(lender) as project:
            yield in_project(inputs.config_file, project)
