"""The open declarations of a file, as Lean reports them. Offsets count characters of its text."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from leanevolve.core.values import Goal, Json

type Span = tuple[int, int]


class Offsets:
    """Lean counts bytes of UTF-8; Python counts characters."""

    def __init__(self, text: str) -> None:
        starts = (i for i, byte in enumerate(text.encode() + b" ") if byte & 0xC0 != 0x80)
        self._characters = {} if text.isascii() else {at: i for i, at in enumerate(starts)}

    def span(self, pair: list[int], shift: int = 0) -> Span:
        start, end = (self._characters.get(at, at) - shift for at in pair)
        return start, end


@dataclass(frozen=True)
class Hole:
    span: Span
    position: Literal["tactic", "term"]
    # Several when the `sorry` runs once per goal, as after `<;>`.
    goals: tuple[Goal, ...]
    # Why no proof can fill it, as when it stands for data.
    obstacle: str = ""


@dataclass(frozen=True)
class Declaration:
    name: str
    # Its name in the kernel, which differs for a private declaration.
    constant: str
    line: int
    statement: str
    holes: tuple[Hole, ...]
    # A theorem's whole statement, with nothing introduced.
    whole: Goal | None
    command: Span
    # Any `open …` or `set_option …` that is joined to the command by `in`.
    prefixes: tuple[Span, ...]
    # Where its keyword starts, after the doc comment, attributes and modifiers.
    keyword: int
    identifier: Span | None
    binders: Span | None
    conclusion: Span | None

    @property
    def is_example(self) -> bool:
        return self.constant.endswith("_example")

    @property
    def goals(self) -> list[Goal]:
        return [goal for hole in self.holes for goal in hole.goals]

    def line_of(self, hole: Hole, text: str) -> int:
        return self.line + text.count("\n", self.keyword, hole.span[0])


def read_declaration(
    found: Json, offsets: Offsets, line_of: Callable[[int], int], freeze: Callable[[Json], Goal]
) -> Declaration:
    sites: dict[Span, list[Json]] = {}
    for site in found["sites"]:
        sites.setdefault(offsets.span(site["range"]), []).append(site)
    holes = tuple(
        Hole(
            span,
            "tactic" if runs[0]["tactic"] else "term",
            tuple(freeze(run["goal"]) for run in runs if "goal" in run),
            next((run["why"] for run in runs if "why" in run), ""),
        )
        for span, runs in sorted(sites.items())
    )
    keyword = offsets.span(found["declared"])[0]
    line = line_of(keyword)
    name = found["name"]
    identifier, binders, conclusion = (
        found[part] and offsets.span(found[part])
        for part in ("identifier", "binders", "conclusion")
    )
    return Declaration(
        name=f"example@{line}" if name.endswith("_example") else name,
        constant=found["constant"],
        line=line,
        statement=found["statement"] or "\n\n".join(g.state for h in holes for g in h.goals),
        holes=holes,
        whole=found["whole"] and freeze(found["whole"]),
        command=offsets.span(found["command"]),
        prefixes=tuple(offsets.span(pair) for pair in found["prefixes"]),
        keyword=keyword,
        identifier=identifier,
        binders=binders,
        conclusion=conclusion,
    )
