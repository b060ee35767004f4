"""The project's files as they are now, and finding a goal in them by its name or id."""

import itertools
import re
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from leanevolve.api.drafts import DeclarationDraft
from leanevolve.api.project_watcher import ProjectWatcher
from leanevolve.core.errors import UsageError
from leanevolve.core.files import read_bytes
from leanevolve.core.progress import Progress
from leanevolve.core.runner import parallel_map
from leanevolve.core.validation import suggestion
from leanevolve.core.values import Goal
from leanevolve.kernel.workbench import Workbench
from leanevolve.project.lake import Project
from leanevolve.search.inputs import FILE_ERRORS, Input, home, reading
from leanevolve.syntax.names import answers_to, last_part
from leanevolve.workers.pool import Pool
from leanevolve.workflows.inputs import MAX_ERRORS_SHOWN, find_inputs

type Where = str | Path

_GOAL_ID = re.compile(r"[0-9a-f]{24}")


def is_inside(root: Path, path: Path) -> bool:
    """With symbolic links followed. What Lake keeps, dependencies included, is not inside."""
    real = path.resolve()
    return real.is_relative_to(root) and ".lake" not in real.relative_to(root).parts


def confined(root: Path, given: Where) -> Path:
    try:
        path = (root / given).resolve()
        inside = is_inside(root, path)
        exists = inside and path.exists()
    except OSError, RuntimeError, ValueError:
        raise UsageError(f"{given!r:.200} is not a path.", "Check the path.") from None
    if not inside:
        raise UsageError(f"{given} is outside the project.", f"Give a path inside {root}.")
    if not exists:
        raise UsageError(f"{given} does not exist.", f"Give a path relative to {root}.")
    return path


@dataclass
class OpenFile:
    given: Input
    workbench: Workbench
    # The watcher and its edition when this was last found to be current.
    seen: tuple[ProjectWatcher, int]
    drafts: list[DeclarationDraft] = field(default_factory=list)


class Files:
    def __init__(self, project: Project) -> None:
        self.root = home(project).resolve()
        self._open: dict[str, OpenFile] = {}
        self._mutexes: dict[str, threading.Lock] = {}
        self._homes: dict[str, list[str]] = {}
        self._homes_seen: tuple[ProjectWatcher, int] | None = None

    def inputs(self, lease: Pool, paths: Sequence[Where]) -> list[Input]:
        """The files that may have a hole under `paths`, or in the whole project."""
        chosen = [confined(self.root, path) for path in paths]
        for path in chosen:
            if not path.is_dir():
                self._source(path)
        found = find_inputs(lease, chosen)
        return [given for given in found if is_inside(self.root, self.root / given.source)]

    def _source(self, given: Where) -> str:
        path = confined(self.root, given)
        if path.suffix != ".lean" or not path.is_file():
            raise UsageError(f"{path.name} is not a Lean file.", "Give a file that ends in .lean.")
        return path.relative_to(self.root).as_posix()

    def read(self, watcher: ProjectWatcher, lease: Pool, source: str) -> OpenFile:
        with self._mutexes.setdefault(source, threading.Lock()):
            seen, path = (watcher, watcher.edition), confined(self.root, source)
            given, old = Input(source, read_bytes(path)), self._open.get(source)
            if old and old.given == given and old.seen[0] is watcher:
                with reading(source):
                    text, key = old.workbench.source.text, old.workbench.source.key
                    if (
                        old.seen == seen
                        or lease.source(text, given.path(watcher.project)).key == key
                    ):
                        old.seen = seen
                        return old
            new = OpenFile(given, given.open(lease), seen)
            earlier = {draft.name: draft for draft in old.drafts} if old else {}
            for declaration in new.workbench.declarations:
                new.drafts.append(DeclarationDraft(given, new.workbench, declaration))
                if declaration.name in earlier:
                    new.drafts[-1].inherit(lease, earlier[declaration.name])
            self._open[source] = new
            return new

    def read_all(
        self, watcher: ProjectWatcher, lease: Pool, sources: Sequence[str], progress: Progress
    ) -> tuple[list[DeclarationDraft], list[str]]:
        """The open declarations of the files that Lean can load, and the files' errors."""
        counts = itertools.count(1)

        def read(source: str) -> tuple[list[DeclarationDraft], list[str]]:
            progress(f"Reading {source} ({next(counts)} of {len(sources)})")
            try:
                file = self.read(watcher, lease, source)
            except FILE_ERRORS as error:
                return [], [f"{source}: {error.message}"]
            return file.drafts, [f"{source}: {m}" for m in file.workbench.errors[:MAX_ERRORS_SHOWN]]

        files = parallel_map(read, sources, lease.size)
        return [d for drafts, _ in files for d in drafts], [
            e for _, errors in files for e in errors
        ]

    def drafts(self) -> list[DeclarationDraft]:
        """Those of every file read so far, as it was then."""
        return [draft for file in list(self._open.values()) for draft in file.drafts]

    def find(
        self, watcher: ProjectWatcher, lease: Pool, key: str, file: Where | None, progress: Progress
    ) -> tuple[DeclarationDraft, Goal | None]:
        """The declaration that a name or a goal's id belongs to and, for an id, the goal."""
        key = key.strip()
        is_id = bool(_GOAL_ID.fullmatch(key))
        if file:
            sources = [self._source(file)]
        elif is_id:
            sources = _sources(draft for draft in self.drafts() if key in draft.graph.goals)[:1]
        else:
            sources = self._candidates(watcher, lease, key)
        if len(sources) == 1:
            drafts, errors = self.read(watcher, lease, sources[0]).drafts, list[str]()
        else:
            drafts, errors = self.read_all(watcher, lease, sources, progress)
        if is_id:
            for draft in drafts:
                if key in draft.graph.goals:
                    return draft, draft.graph.goals[key]
            raise UsageError(
                f"No goal has the id {key}. Ids end when the file or an import changes, "
                "and the oldest unused ones are forgotten.",
                "Show the declaration by its name for the current ids.",
            )
        found = [draft for draft in drafts if draft.name == key]
        found = found or [draft for draft in drafts if answers_to(draft.name, key)]
        if not found:
            hint = suggestion(key[:200], [draft.name for draft in drafts])
            broken = f" {errors[0]}" if errors else ""
            raise UsageError(
                f'No open declaration is named "{key:.200}"{hint}.{broken}',
                "List the goals for their names. A file that is no module must be given as `file`.",
            )
        if found[1:]:
            places = ", ".join(f"{draft.name} in {draft.given.source}" for draft in found[:10])
            raise UsageError(f'"{key}" may mean {places}.', "Give the full name, and `file`.")
        if not file:
            self._homes[key] = _sources(found)
        return found[0], None

    def _candidates(self, watcher: ProjectWatcher, lease: Pool, name: str) -> list[str]:
        if self._homes_seen != (watcher, watcher.edition):
            self._homes, self._homes_seen = {}, (watcher, watcher.edition)
        if name in self._homes:
            return self._homes[name]
        inputs = [] if watcher.project.is_bare else self.inputs(lease, ())
        word = last_part(name).encode(errors="replace")
        # An example or an instance has a name that its file does not spell.
        likely = [given for given in inputs if word in given.original]
        known = _sources(draft for draft in self.drafts() if answers_to(draft.name, name))
        known = [source for source in known if (self.root / source).exists()]
        sources = [given.source for given in likely or ([] if known else inputs)]
        return list(dict.fromkeys(sources + known))


def _sources(drafts: Iterable[DeclarationDraft]) -> list[str]:
    return list(dict.fromkeys(draft.given.source for draft in drafts))


def only_goal(draft: DeclarationDraft, goal: Goal | None) -> Goal:
    """The goal that was named by its id, or else the declaration's only one."""
    goals = list(dict.fromkeys(draft.declaration.goals))
    if goal or len(goals) == 1:
        return goal or goals[0]
    if not goals:
        why = next(
            (h.obstacle for h in draft.declaration.holes), "its `sorry` is not in its own text"
        )
        raise UsageError(f"{draft.name} takes no proof: {why}.", f"Edit {draft.given.source}.")
    listed = "".join(f"\n{goal.id}:\n{goal.state}" for goal in goals)
    raise UsageError(f"{draft.name} has {len(goals)} goals:{listed}", "Give one of their ids.")
