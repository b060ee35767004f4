"""The messages between the coordinator and a worker. All travel as JSON text."""

from importlib.metadata import version
from typing import Annotated, Any

from pydantic import Field

from leanevolve.core.validation import Strict
from leanevolve.core.values import UnauditedProof
from leanevolve.project.config import Config
from leanevolve.project.lake import Project
from leanevolve.project.sources import Sources
from leanevolve.search.rounds import Checkpoint
from leanevolve.search.settings import StrategySettings

TOPIC = "leanevolve"


def identity(project: Project) -> dict[str, str]:
    """What must be equal on both sides, in the order in which a difference is reported."""
    return {
        "LeanEvolve version": version("leanevolve"),
        "toolchain": project.toolchain.identity,
        "project": Sources.read(project).fingerprint(),
    }


class Site(Strict):
    """What a worker must have ready."""

    identity: dict[str, str]
    # Where the project may lie, for a worker that stands outside any.
    places: tuple[str, ...]
    campaign: Config | None = None
    # The text of the campaign's seed before and after its block.
    frame: tuple[str, str] | None = None


class SearchJob(Strict):
    text: str
    # The file, relative to the project; empty for text that has none.
    source: str
    declaration: str
    subject: str
    informal: str
    usable: tuple[str, ...]
    settings: StrategySettings
    with_model: bool
    with_library: bool
    round: int
    is_last_round: bool
    checkpoint: Checkpoint | None


class RemoteJob(Strict):
    """With neither `search` nor `candidate`, the worker only gets ready."""

    ticket: str
    site: Site
    search: SearchJob | None = None
    # The candidate's bytes, one character each.
    candidate: str | None = None


class JobAnswer(Strict):
    value: Any = None
    # Why this worker can take no job, and why it could not do this one.
    refusal: str = ""
    fault: str = ""


class Ready(Strict):
    lanes: Annotated[int, Field(ge=1)]


class SearchAnswer(Strict):
    # `None` if the search has paused.
    proof: UnauditedProof | None
    checkpoint: Checkpoint | None
    # The events of the search, for reading only: nothing in them was checked here.
    log: list[dict[str, Any]]


class RemoteCall(Strict):
    """A worker's request for something that only the coordinator has."""

    ticket: str
    number: int
    name: str
    arguments: dict[str, Any]
