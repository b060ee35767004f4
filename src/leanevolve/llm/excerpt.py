"""What a model is shown of the user's project: the text before a hole, and what that reaches."""

import contextlib
import textwrap
import threading
from collections.abc import Collection, Sequence

from cachetools import LRUCache

from leanevolve.core.files import unix_text
from leanevolve.kernel.declarations import read_commands
from leanevolve.syntax.commands import DEFINING_WORDS, PROOF_WORDS, Command
from leanevolve.syntax.names import last_part, mentioned
from leanevolve.workers.pool import Pool
from leanevolve.workers.protocol import Source, WorkerError

MAX_IMPORTED_CHARACTERS = 2 * 10**6
_SCOPE_WORDS = ("import", "namespace", "section", "end", "open", "variable", "universe")
_DEFINING = (*DEFINING_WORDS, "mutual")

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
    """The commands of the project's own modules that `source` imports, the nearest last."""
    graph, room = pool.import_graph(), MAX_IMPORTED_CHARACTERS
    queue = graph.imported_by(source.text)
    found: list[Command] = []
    for path in queue:
        if room > 0 and path in graph.modules:
            text = unix_text(path.read_bytes().decode(errors="replace"))
            with contextlib.suppress(WorkerError):
                found[:0] = _module_commands(pool, source, graph.modules[path], text)
            queue += [imported for imported in graph.imports(path) if imported not in queue]
            room -= len(text)
    return found


def excerpt(known: Sequence[Command], wanted: Collection[str], limit: int) -> str:
    """At most about `limit` characters: the definitions that `wanted` reaches come first."""
    definitions: dict[str, list[int]] = {}
    for index, command in enumerate(known):
        if command.kind in _DEFINING:
            # An instance is reached through the names in its type.
            types = mentioned(command.statement) if command.kind == "instance" else ()
            for name in {*map(last_part, command.names), *types}:
                definitions.setdefault(name, []).append(index)
    reached: list[int] = []
    queue = sorted(wanted)
    for name in queue:
        for index in reversed(definitions.pop(name, ())):
            reached.append(index)
            queue += sorted(known[index].words & definitions.keys())
    modules = {"", *(known[index].module for index in reached)}
    scopes = [
        index
        for index, command in enumerate(known)
        if command.module in modules and command.kind not in (*PROOF_WORDS, *_DEFINING)
    ]
    local = [i for i, c in enumerate(known) if not c.module and c.kind != "example"]
    essential = [i for i in scopes if not known[i].module and known[i].kind in _SCOPE_WORDS]
    chosen: dict[int, str] = {}
    for index in dict.fromkeys([*essential[:40], *reached, *reversed(scopes), *reversed(local)]):
        if len(text := known[index].without_proof) <= limit:
            chosen[index] = text
            limit -= len(text) + 2
    parts, module = [], ""
    for index in sorted(chosen):
        if known[index].module != module:
            module = known[index].module
            parts.append(f"-- From the imported module {module}" if module else "-- This file")
        parts.append(chosen[index])
    return "\n\n".join(parts)


def clipped(text: str, limit: int) -> str:
    """Both ends of a long text, since a goal has its conclusion last."""
    text = textwrap.dedent(text).strip("\n")
    return text if len(text) <= limit else f"{text[: limit // 2]}\n[…]\n{text[-limit // 2 :]}"
