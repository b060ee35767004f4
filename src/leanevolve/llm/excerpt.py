"""Reading the user's project for a prompt, and laying out the part of it that is shown."""

import contextlib
import graphlib
import textwrap
import threading
from pathlib import Path

from cachetools import LRUCache

from leanevolve.core.files import unix_text
from leanevolve.kernel.declarations import read_commands
from leanevolve.llm.outline import Outline, proves, statements
from leanevolve.syntax.commands import Command
from leanevolve.workers.pool import Pool
from leanevolve.workers.protocol import Source, WorkerError

MAX_IMPORTED_CHARACTERS = 2 * 10**6
# A smaller part of a definition says too little.
LEAST_PART = 200

_parsed: LRUCache[tuple[str, str], list[Command]] = LRUCache(512)
_parsed_mutex = threading.Lock()


def _module_commands(pool: Pool, importer: Source, module: str, text: str) -> list[Command]:
    """A worker that has imported the module knows its notation, and so can parse it."""
    with _parsed_mutex:
        if (module, text) not in _parsed:
            request = importer.request("commands") | {"text": text}
            reply = pool.run(importer, lambda lane: lane.elaborator.ask(request, 120))
            _parsed[module, text] = read_commands(text, reply["commands"], module)
        return _parsed[module, text]


def imported_commands(pool: Pool, source: Source) -> list[Command]:
    """The commands of the project's own modules that `source` imports, each after its imports."""
    graph, room = pool.import_graph(), MAX_IMPORTED_CHARACTERS
    queue = graph.imported_by(source.text)
    found: dict[Path, list[Command]] = {}
    for path in queue:
        if room > 0 and path in graph.modules:
            text = unix_text(path.read_bytes().decode(errors="replace"))
            with contextlib.suppress(WorkerError):
                found[path] = _module_commands(pool, source, graph.modules[path], text)
            queue += [imported for imported in graph.imports(path) if imported not in queue]
            room -= len(text)
    order = graphlib.TopologicalSorter({path: graph.imports(path) for path in queue})
    return [command for path in order.static_order() for command in found.get(path, ())]


class Excerpt:
    """Commands of a project, each inside its scope, in at most `limit` characters."""

    def __init__(self, outline: Outline, limit: int) -> None:
        self._outline, self.room = outline, limit
        self.shown: dict[int, str] = {}
        self._modules: set[str] = set()
        for index, text in self._with_scope(len(outline.commands)).items():
            self._put({index: text}, limit / 2)

    def _with_scope(self, index: int) -> dict[int, str]:
        outline = self._outline
        around = outline.scopes[index].commands
        ends = (outline.ends[at] for at in around if at in outline.ends)
        return {at: outline.commands[at].text for at in (*around, *ends)}

    def _put(self, texts: dict[int, str], floor: float) -> bool:
        modules = {self._outline.commands[at].module for at in texts} - self._modules
        cost = sum(len(text) + 2 for text in (*texts.values(), *map(_title, modules)))
        cost -= sum(len(self.shown[at]) + 2 for at in texts if at in self.shown)
        if fits := self.room - cost >= floor:
            self.shown |= texts
            self._modules |= modules
            self.room -= cost
        return fits

    def add(self, index: int, floor: float = 0, with_proof: bool = False) -> bool:
        """Show a command if that leaves `floor` characters, and return whether it is shown."""
        command = self._outline.commands[index]
        if index in self.shown and not with_proof:
            return True
        text = command.text
        if proves(command) and not with_proof:
            text = "\n".join(f"{statement} := by ..." for statement in statements(command))
        elif not floor and len(text) > self.room > 4 * LEAST_PART:
            text = clipped(text, self.room // 4)
        return self._put(self._with_scope(index) | {index: text}, floor)

    @property
    def text(self) -> str:
        parts, module = [], ""
        for index in sorted(self.shown):
            if self._outline.commands[index].module != module:
                module = self._outline.commands[index].module
                parts.append(_title(module))
            parts.append(self.shown[index])
        return "\n\n".join(parts)


def _title(module: str) -> str:
    return f"-- From the imported module {module}" if module else "-- This file"


def clipped(text: str, limit: int) -> str:
    """Both ends of a long text, since a goal has its conclusion last."""
    text = textwrap.dedent(text).strip("\n")
    return text if len(text) <= limit else f"{text[: limit // 2]}\n[…]\n{text[-limit // 2 :]}"
