"""The commands and open declarations of a file, as Lean reports them. Offsets count characters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from leanevolve.core.values import Goal, Json, Span
from leanevolve.syntax.commands import Command
from leanevolve.syntax.names import answers_to, qualified


class Offsets:
    """Lean counts bytes of UTF-8; Python counts characters."""

    def __init__(self, text: str) -> None:
        starts = (i for i, byte in enumerate(text.encode() + b" ") if byte & 0xC0 != 0x80)
        self._characters = {} if text.isascii() else {at: i for i, at in enumerate(starts)}

    def of(self, byte: int) -> int:
        return self._characters.get(byte, byte)

    def span(self, pair: Sequence[int]) -> Span:
        return self.of(pair[0]), self.of(pair[1])


@dataclass(frozen=True)
class Hole:
    span: Span
    # `goals` is a tactic that closes all the goals before it, as `stop` does.
    position: Literal["tactic", "term", "goals"]
    # Several at such a tactic, and where the hole runs once per goal, as after `<;>`.
    goals: tuple[Goal, ...]
    # For each goal, tactics that must come first because only later ones would determine it.
    restatements: tuple[str, ...]
    # Why no proof can fill it, as when it stands for data.
    obstacle: str = ""


@dataclass(frozen=True)
class Declaration:
    name: str
    module: str
    # Its name in the kernel, which differs for a private declaration and for an example.
    constant: str
    is_example: bool
    line: int
    statement: str
    holes: tuple[Hole, ...]
    # A theorem's whole statement, with nothing introduced.
    whole: Goal | None
    # Whether its command has an error.
    failed: bool
    command: Span
    # Any `open …` or `set_option …` that is joined to the command by `in`.
    prefixes: tuple[Span, ...]
    # Where its keyword starts, after the doc comment, attributes and modifiers.
    keyword: int
    # Its name as written, if its command spells it.
    written: str
    binders: Span | None
    conclusion: Span | None
    # Where the command starts after its prefixes.
    inner: int
    # For a theorem, the text after its signature, if that holds all of its holes.
    value: Span | None
    # All that its command declares. An attribute such as `to_additive` copies its `sorry`.
    beside: tuple[str, ...]

    @property
    def id(self) -> str:
        return qualified(self.module, self.name)

    @property
    def goals(self) -> list[Goal]:
        return [goal for hole in self.holes for goal in hole.goals]

    def line_of(self, hole: Hole, text: str) -> int:
        return self.line + text.count("\n", self.keyword, hole.span[0])


def proposed_parts(original: str, block: Sequence[Declaration], text: str) -> list[Span] | None:
    """The new parts of `text`, if it has all of the command of `block` but their values."""
    (start, end), position, parts = block[0].command, 0, []
    cuts = sorted({(block[0].inner,) * 2, *(each.value for each in block if each.value)})
    for stop, resume in [*cuts, (end, end)]:
        own = original[start:stop].strip()
        if (found := text.find(own, position)) < 0:
            return None
        parts.append((position, found))
        start, position = resume, found + len(own)
    return [(a, b) for a, b in [*parts, (position, len(text))] if text[a:b].strip()]


def read_commands(text: str, layouts: Sequence[Json], module: str = "") -> list[Command]:
    offsets, commands = Offsets(text), []
    for layout in layouts:
        start, end = offsets.span(layout["command"])
        keyword = offsets.span(layout["keyword"])
        names = [offsets.span(pair) for pair in layout["identifiers"]]
        command = Command(
            text[start:end],
            start,
            kind=text[slice(*keyword)],
            names=tuple(text[slice(*span)] for span in names),
            heading=(keyword[0] - start, (names[0] if names else keyword)[1] - start),
            value=layout["value"] and offsets.of(layout["value"]) - start,
            module=module,
            failed=layout.get("failed", False),
        )
        commands.append(command)
    return commands


def _holes(sites: Sequence[Json], offsets: Offsets, freeze: Callable[[Json], Goal]) -> list[Hole]:
    by_span: dict[Span, list[Json]] = {}
    for site in sites:
        by_span.setdefault(offsets.span(site["range"]), []).append(site)
    return [
        Hole(
            span,
            min(run["position"] for run in runs),
            tuple(freeze(run["goal"]) for run in runs if "goal" in run),
            tuple(run["restatement"] for run in runs if "goal" in run),
            next((run["why"] for run in runs if "why" in run), ""),
        )
        for span, runs in sorted(by_span.items())
    ]


def read_declarations(
    text: str, scan: Json, module: str, freeze: Callable[[Json], Goal]
) -> list[Declaration]:
    offsets, line, counted = Offsets(text), 1, 0
    declarations: list[Declaration] = []
    for found in scan["declarations"]:
        layout = scan["commands"][found["command"]]
        keyword = offsets.of(layout["keyword"][0])
        line, counted = line + text.count("\n", counted, keyword), keyword
        name = found["name"]
        if found["example"]:
            name = f"example@{line}"
            if declarations and declarations[-1].line == line:
                name += f":{keyword - text.rfind('\n', 0, keyword) - 1}"
        holes = _holes(found["sites"], offsets, freeze)
        spelt = (text[slice(*offsets.span(pair))] for pair in layout["identifiers"])
        values = (
            (start, end)
            for start, end in map(offsets.span, layout["values"])
            if found["whole"] and all(start <= hole.span[0] < end for hole in holes)
        )
        declaration = Declaration(
            name=name,
            module=module,
            constant=found["constant"],
            is_example=found["example"],
            line=line,
            statement=found["statement"] or "\n\n".join(g.state for h in holes for g in h.goals),
            holes=tuple(holes),
            whole=found["whole"] and freeze(found["whole"]),
            failed=layout["failed"],
            command=offsets.span(layout["command"]),
            prefixes=tuple(map(offsets.span, layout["prefixes"])),
            keyword=keyword,
            written=next((written for written in spelt if answers_to(name, written)), ""),
            binders=layout["binders"] and offsets.span(layout["binders"]),
            conclusion=layout["conclusion"] and offsets.span(layout["conclusion"]),
            inner=offsets.of(layout["inner"]),
            value=next(values, None),
            beside=tuple(qualified(module, other) for other in found["beside"]),
        )
        declarations.append(declaration)
    return declarations
