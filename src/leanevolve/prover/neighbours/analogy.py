"""Carrying a proof over to another theorem, by what differs between their names and statements."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from leanevolve.prover.neighbours.sources import Theorem
from leanevolve.syntax.edits import Edit, apply_edits
from leanevolve.syntax.lexer import NAME, code_tokens

_SEPARATORS = re.compile(r"([._'])")


def _replacements(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The items that stand in the same place in two sequences, and differ."""
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=False)
    for kind, start, end, other_start, other_end in matcher.get_opcodes():
        if kind == "replace" and end - start == other_end - other_start:
            yield from zip(old[start:end], new[other_start:other_end], strict=True)


def _tokens(text: str) -> list[str]:
    return [part for token in code_tokens(text) for part in token.text.split(".") if part]


@dataclass
class Analogy:
    """What replaces each word of a name, such as `left` in `mul_left_comm`, or a whole variable."""

    words: dict[str, str] = field(default_factory=dict)

    @classmethod
    def between(cls, old: Theorem, new: Theorem) -> Analogy:
        before, after = (_SEPARATORS.split(theorem.name)[::2] for theorem in (old, new))
        pairs = [*_replacements(before, after)]
        if len(before) == len(after):
            pairs += zip(before, after, strict=True)
        pairs += _replacements(_tokens(old.statement), _tokens(new.statement))
        words: dict[str, str] = {}
        for word, replacement in pairs:
            if word != replacement and all(re.fullmatch(NAME, w) for w in (word, replacement)):
                words.setdefault(word, replacement)
        # A proof about `left` may need a lemma about `right`, which then becomes one about `left`.
        return cls({new: old for old, new in words.items() if len(old) > 1 < len(new)} | words)

    def _renamed(self, name: str) -> str:
        parts = (
            self.words.get(part) or "".join(self.words.get(w, w) for w in _SEPARATORS.split(part))
            for part in name.split(".")
        )
        return ".".join(parts)

    def renamings(self, proof: str) -> list[Edit]:
        """One edit for each name in the proof that the analogy changes."""
        renamed = ((token, self._renamed(token.text)) for token in code_tokens(proof))
        return [Edit(token.start, token.end, new) for token, new in renamed if new != token.text]

    def applied(self, proof: str) -> str:
        return apply_edits(proof, self.renamings(proof))


def edit_at(proof: str, edits: Sequence[Edit], offset: int) -> Edit | None:
    """The edit whose new text holds an offset into the edited proof."""
    for place, edit in enumerate(edits):
        start = len(apply_edits(proof[: edit.start], edits[:place]))
        if start <= offset < start + len(edit.text):
            return edit
    return None
