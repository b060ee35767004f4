"""The lists of lemmas in a script: dropping those that it does not need, and `simp only`."""

import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

from leanevolve.core.attempts import Attempt, laid_out
from leanevolve.core.values import Message, Proposal
from leanevolve.syntax.edits import column_of
from leanevolve.syntax.lexer import code_tokens
from leanevolve.syntax.names import last_part, mentioned

_OPTIONS = r"(?: [+-]\w+| \(\w+ := \w+\))*"
_TACTICS = "simp_all|simpa?|grind|solve_by_elim|n?linarith|norm_num|field_simp"
_HINTED = re.compile(rf"\b({_TACTICS}){_OPTIONS}(?: only)? \[")
# A call that has the whole default set, and a line to itself.
_FLEXIBLE = re.compile(rf"(?m)(?:^|(?<=  |· |> ))(simp_all|simp)\b(?!{_OPTIONS} only)[^;\n]*$")
_RIGID = re.compile(rf"\b(simp_all|simp)(?={_OPTIONS} only \[)")
# These report the lemmas that they used when a `?` follows their name.
_REPORTING = ("simp", "simp_all", "grind")
# With no more hints than this, dropping each in turn is cheaper than a report.
_FEW = 3

# Tries another script for a step. The attempt, if it leaves the same goals.
type Check = Callable[[str], Attempt | None]


@dataclass(frozen=True)
class HintList:
    # The script up to the end of the tactic's name, from there to the list, and after the list.
    before: str
    options: str
    after: str
    tactic: str
    hints: list[str]

    def written(self, hints: list[str], mark: str = "") -> str:
        is_needed = hints or self.options.endswith("only")
        listed = f" [{', '.join(hints)}]" if is_needed else ""
        return f"{self.before}{mark}{self.options}{listed}{self.after}"


def hint_lists(script: str) -> Iterator[HintList]:
    for found in _HINTED.finditer(script):
        rest, depth, start, hints = script[found.end() :], 0, 0, []
        for token in code_tokens(rest):
            if depth == 0 and token.text in ",]":
                hints += [hint] if (hint := rest[start : token.start].strip()) else []
                start = token.end
            depth += (token.text in "([{⟨") - (token.text in ")]}⟩")
            if depth < 0:
                options = script[found.end(1) : found.end() - len(" [")]
                yield HintList(script[: found.end(1)], options, rest[start:], found[1], hints)
                break


def _named_in(report: Iterable[Message], hints: list[str], kept: Collection[str] = ()) -> list[str]:
    used = mentioned(" ".join(message.text for message in report))

    def is_used(hint: str) -> bool:
        names = [token.text for token in code_tokens(hint) if token.text[0].isalpha()]
        return hint in kept or not names or last_part(names[0]) in used

    return list(filter(is_used, hints))


def _reported(listed: HintList, kept: Collection[str], check: Check) -> list[str]:
    """The hints that the tactic says it used, if they are enough."""
    if not (attempt := check(listed.written(listed.hints, "?"))):
        return listed.hints
    fewer = _named_in(attempt.messages, listed.hints, kept)
    return fewer if fewer == listed.hints or check(listed.written(fewer)) else listed.hints


def _fewest(listed: HintList, kept: Collection[str], check: Check) -> list[str]:
    hints = listed.hints
    if len(hints) > _FEW and listed.tactic in _REPORTING:
        hints = _reported(listed, kept, check)
    size = len(hints) if len(hints) > _FEW else min(len(hints), 1)
    while size:
        for run in itertools.batched(hints, size, strict=False):
            fewer = [hint for hint in hints if hint not in run or hint in kept]
            if fewer != hints and check(listed.written(fewer)):
                hints = fewer
        size //= 2
    return hints


def without_unused(script: str, kept: Collection[str], check: Check) -> str:
    """The script with as few hints as `check` allows. Those in `kept` stay."""
    for place in reversed(range(len([*hint_lists(script)]))):
        listed = [*hint_lists(script)][place]
        script = listed.written(_fewest(listed, kept, check))
    return script


def with_simp_only(script: str, check: Check, goes_on: bool) -> str:
    """Each plain `simp` that another step follows, with only the lemmas that it uses.

    With `goes_on`, steps follow the script itself.
    """
    for call in reversed([*_FLEXIBLE.finditer(script)]):
        before, after = script[: call.start()], script[call.end() :]
        is_followed = re.match(rf"\n {{{column_of(script, call.start())}}}[\w·]", after)
        if not (is_followed if after else goes_on):
            continue
        attempt = check(f"{before}{call[1]}?{script[call.end(1) :]}")
        report = "\n\n".join(message.text for message in attempt.messages) if attempt else ""
        if suggested := re.search(rf"\b{call[1]}\b.* only\b(?:.|\n(?!\n))*", report):
            rigid = before + " ".join(suggested[0].split()) + after
            script = rigid if check(rigid) else script
    return script


def plainer(script: str) -> Iterator[str]:
    """A closing call as it is more often written: `simp` for `simp_all`, or no marks on lemmas."""
    if re.fullmatch(r"simp_all(?: \[.*\])?", script):
        yield script.replace("simp_all", "simp", 1)
    elif script.startswith("grind") and (bare := re.sub(r"(\[|, )= ", r"\1", script)) != script:
        yield bare


def without_unreported(proof: str, check: Check) -> str:
    """A whole proof, with each `simp only` cut to what it uses there, as Lean's linter asks.

    A lemma may have served a fact that has been dropped since. The result has not been checked.
    """
    if not _RIGID.search(proof) or not (attempt := check(_RIGID.sub(r"\1?", proof))):
        return proof
    first_line = laid_out(Proposal(proof="")).count("\n") + 1
    for place in reversed(range(len([*hint_lists(proof)]))):
        listed = [*hint_lists(proof)][place]
        line = first_line + listed.before.count("\n")
        report = [message for message in attempt.messages if message.line == line]
        if report and listed.options.endswith("only"):
            proof = listed.written(_named_in(report, listed.hints))
    return proof
