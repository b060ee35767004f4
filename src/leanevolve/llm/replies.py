"""Extract Lean code and JSON from a model's reply, in time linear in its length."""

import contextlib
import json
import re
import textwrap
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import json_repair
import pydantic

from leanevolve.llm.exchange import ChatMessage, Model, user
from leanevolve.llm.prompts import render
from leanevolve.syntax.lexer import comment_depth

# Repairing JSON takes more than linear time, so longer texts must be well formed.
MAX_MENDED_JSON = 20_000
MAX_MENDED_BRACES = 200

_TAGS = "think|thinking|thought|reasoning"
_REASONING_START = re.compile(rf"\s*<({_TAGS})>", re.IGNORECASE)
_REASONING_END = re.compile(rf"</(?:{_TAGS})>", re.IGNORECASE)
_FENCE = re.compile(r"(`{3,}+|~{3,}+)[ \t]*+([^`]*+)")
_FENCE_AFTER_PROSE = re.compile(r"(?<!`)(`{3,}+)([\w+-]*+)$")
_ONE_LINE = re.compile(r"(?<!`)`{3}(?:lean4?[ \t]++)?([^`]++)`{3}$", re.IGNORECASE)
_WRAPPERS = ("markdown", "md")


@dataclass(frozen=True)
class FencedBlock:
    # The fence's first word, in lower case.
    tag: str
    code: str


def drop_reasoning(text: str) -> str:
    """Strip leading reasoning and normalise line ends. Unclosed reasoning leaves nothing."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    start = 0
    while opened := _REASONING_START.match(text, start):
        closed = re.compile(f"</{opened[1]}>", re.IGNORECASE).search(text, opened.end())
        start = closed.end() if closed else len(text)
    if not start and not text.startswith("{"):
        # Some chat templates write the opening tag themselves. In a fence or JSON, a tag is text.
        closed = _REASONING_END.search(text)
        if closed and text.count("```", 0, closed.start()) % 2 == 0:
            start = closed.end()
    return re.sub(r"\A(?:\s*\n|[ \t]+)", "", text[start:]) if start else text


class _Fence:
    """An open code fence. Tracks Lean's block comments, since a fence inside one is plain text."""

    def __init__(self, mark: str, info: str) -> None:
        self.mark = mark
        self.tag = next(iter(re.findall(r"[\w+-]+", info.lower())), "")
        self.lines: list[str] = []
        self.comments = 0

    def add(self, line: str) -> None:
        self.lines.append(line)
        if self.tag.startswith("lean"):
            self.comments = comment_depth(line, self.comments)

    def block(self) -> FencedBlock:
        return FencedBlock(self.tag, _tidy("\n".join(self.lines)))


def _tidy(code: str) -> str:
    return textwrap.dedent(code).strip("\n").rstrip()


def _continues_a_block(lines: Sequence[str]) -> bool:
    """Whether the first fence closes a block that the prompt left open."""
    marks = [number for number, line in enumerate(lines) if "```" in line]
    if not marks or not re.fullmatch(r"[^`]*```\s*", lines[marks[0]]):
        return False
    before = "\n".join([*lines[: marks[0]], lines[marks[0]].partition("```")[0]]).strip()
    is_paired = len(marks) % 2 == 0 and lines[marks[1]].rstrip().endswith("```")
    # Prose ends a sentence before the code that it introduces.
    is_prose = before.endswith((":", ".")) and any(map(str.strip, lines[marks[0] + 1 :]))
    return bool(before) and not is_paired and not is_prose


def fenced_blocks(text: str) -> list[FencedBlock]:
    """Every fenced block that is not empty, in order. An unclosed one runs to the end."""
    lines = drop_reasoning(text).split("\n")
    last_comment_end = max((n for n, line in enumerate(lines) if "-/" in line), default=-1)
    blocks: list[FencedBlock] = []
    fence: _Fence | None = None
    wrappers: list[str] = []
    if _continues_a_block(lines):
        fence = _Fence("```", "lean")
        # A lone fence may yet be one that opens, after prose with no full stop.
        _, after, *more = "\n".join(lines).split("```")
        blocks += [] if more else [FencedBlock("lean", _tidy(after))]
    for number, line in enumerate(lines):
        bare = line.strip()
        found = _FENCE.fullmatch(bare)
        if fence is None:
            if found and not found[2] and wrappers and found[1] == wrappers[-1]:
                wrappers.pop()
            elif inline := _ONE_LINE.search(bare):
                blocks.append(FencedBlock("", inline[1].strip()))
            elif found := found or _FENCE_AFTER_PROSE.search(bare):
                fence = _Fence(found[1], found[2])
        elif fence.comments and number <= last_comment_end:
            fence.add(line)
        elif found and found[2] and (fence.tag in _WRAPPERS or not fence.lines):
            wrappers.append(fence.mark)
            fence = _Fence(found[1], found[2])
        elif found and found[1].startswith(fence.mark):
            # A tagged fence here means that the model never closed the one before.
            blocks.append(fence.block())
            fence = _Fence(found[1], found[2]) if found[2] else None
        elif bare.endswith(fence.mark) and bare.count(fence.mark) == 1 and "--" not in bare:
            fence.add(line.rstrip().removesuffix(fence.mark))
            blocks.append(fence.block())
            fence = None
        else:
            fence.add(line)
    if fence:
        blocks.append(fence.block())
    return [block for block in blocks if block.code]


def lean_blocks(text: str) -> list[str]:
    """The blocks tagged as Lean; failing those, the untagged ones; failing those, any."""
    blocks = fenced_blocks(text)
    tagged = [block for block in blocks if block.tag.startswith("lean")]
    return [block.code for block in tagged or [b for b in blocks if not b.tag] or blocks]


def lean_code(text: str) -> str:
    """The last Lean block, since models correct themselves as they go; or else the bare text."""
    if blocks := lean_blocks(text):
        return blocks[-1]
    bare = _tidy(drop_reasoning(text))
    return "" if bare.startswith("```") else re.sub(r"\A`([^`]*)`\Z", r"\1", bare)


def json_object(text: str) -> dict[str, Any] | None:
    """The JSON object of a reply, even amid prose, with stray commas, or cut short."""
    text = drop_reasoning(text)
    fenced = [block.code for block in fenced_blocks(text) if block.code.startswith("{")]
    source = fenced[-1] if fenced and not text.lstrip().startswith("{") else text
    if "{" not in source:
        return None
    value: Any = None
    try:
        value, _ = json.JSONDecoder(strict=False).raw_decode(source, source.index("{"))
    except ValueError, RecursionError:
        if len(source) <= MAX_MENDED_JSON and source.count("{") <= MAX_MENDED_BRACES:
            with contextlib.suppress(ValueError, RecursionError):
                value = json_repair.loads(source[source.index("{") :])
    objects = [v for v in (value if isinstance(value, list) else [value]) if isinstance(v, dict)]
    return objects[-1] if objects else None


def complete_json[T: pydantic.BaseModel](
    model: Model,
    messages: Sequence[ChatMessage],
    shape: type[T],
    role: str = "prover",
    subject: str = "",
    sample: int = 0,
    seconds: float | None = None,
) -> T | None:
    """Ask for a JSON object of this shape, with one more call if the first reply is not one."""
    started = time.monotonic()
    for _ in ("ask", "repair"):
        left = None if seconds is None else seconds - (time.monotonic() - started)
        reply = model.complete(messages, role, subject, sample, seconds=left)
        try:
            return shape.model_validate(json_object(reply.text))
        except pydantic.ValidationError as invalid:
            faults = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in invalid.errors()[:5]]
            schema = json.dumps(shape.model_json_schema(), ensure_ascii=False)
            repair = render("json_repair", faults=faults, schema=schema, cut_off=reply.cut_off)
            messages = [*messages, reply.message(), user(repair)]
    return None
