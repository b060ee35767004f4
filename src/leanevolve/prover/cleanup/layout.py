"""Writing a proof as a person would: joined steps, no idle names or brackets, and short lines.

These are changes of text. The caller has Lean check the result.
"""

import re
from collections.abc import Iterator

from leanevolve.syntax.edits import MAX_COLUMNS
from leanevolve.syntax.lexer import code_tokens
from leanevolve.syntax.names import mentioned

# A line's indentation and bullets, and the same indentation on the next line.
_THEN = r"(?m)^( *)(· )?{}\n\1(?(2)  ){}$"
_LAST = r"(?!\n\1(?(2)  )[ ·\w])"
_JOINS = [
    (re.compile(_THEN.format(first, second) + ending), rf"\1\2{joined}")
    for first, second, ending, joined in (
        (r"rw \[(.*)\]", r"rw \[(.*)\]", "", r"rw [\3, \4]"),
        (r"intro ([\w' ]+)", r"exact ((?:(?!\3\b)[\w.']+ )*(?!\3\b)[\w.']+) \3", "", r"exact \4"),
        (r"rw \[(.*)\]", "assumption", "", r"rwa [\3]"),
        (r"intro ([\w' ]+)", r"intro ([\w' ]+)", "", r"intro \3 \4"),
        (r"obtain ⟨(.*), ([\w']+)⟩ := \4", r"obtain ⟨(.*)⟩ := \4", "", r"obtain ⟨\3, \5⟩ := \4"),
        (r"refine ⟨([^?\n]*), \?_⟩", r"refine ⟨(.*)⟩", "", r"refine ⟨\3, \4⟩"),
        (r"refine ⟨([^?\n]*), \?_⟩", r"exact (.*)", _LAST, r"exact ⟨\3, \4⟩"),
        (r"refine ⟨([^?\n]*), \?_⟩", r"(\w+(?: \[[^;\n]*\])?)", _LAST, r"exact ⟨\3, by \4⟩"),
    )
]
_OPERATORS = ",:=≠≤<∈∉→↔∧∨+*"
_ARGUMENT = r"[\w.']+|\((?:[^()]|\([^()]*\))*\)"
_APPLICATION = rf"(?!(?:fun|by|if|match|let|show|do) )[\w.']+(?: (?:{_ARGUMENT}))+"
_SHORTER = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\{ mp := fun (\w+) (?:=>|↦) \1, mpr := fun (\w+) (?:=>|↦) \2 \}", "Iff.rfl"),
        (r"\{ \w+ := ([^{},\n]*) \}", r"⟨\1⟩"),
        (r"(?m)^ *skip\n(?= *\w)", ""),
        (r", +(?=[,\]])", ""),
        (rf"(?<=, )\(({_APPLICATION})\)(?=⟩)", r"\1"),
        (r"\{ mp := ([^{}\n]*), mpr := ([^{}\n]*) \}", r"⟨\1, \2⟩"),
        (rf"\bExists\.intro ({_ARGUMENT}) ({_ARGUMENT})", r"⟨\1, \2⟩"),
        (rf"(?m)\bexact [A-Z][\w.]*\.mk ({_ARGUMENT}) ({_ARGUMENT})$", r"exact ⟨\1, \2⟩"),
        (r"\((⟨[^()⟨⟩]*⟩)\)(?!\.)", r"\1"),
        (r"(?m)\bexact (?:Iff\.)?rfl$", "rfl"),
        (r"(?m)\bexact inferInstance$", "infer_instance"),
        (rf"(?m)\b(?:Iff|Eq|Ne)\.symm ({_ARGUMENT})(?=\)|$)", r"\1.symm"),
        # Bullets that all have the same tactic.
        (r"(?m)(^.*refine .*)\n( *)· (?!sorry)(\w+)$(?:\n\2· \3$)+(?!\n\2[\w· ])", r"\1 <;> \3"),
        (r"(?m)^( *(?:· )?)refine ⟨\?_, \?_⟩(?= <;>|$)", r"\1constructor"),
        (r"(?<=[ \[(⟨])\(([\w']+(?:\.[a-z][\w']*)*)\)(?![.\w])", r"\1"),
        (r"\((\([^()]*\))\)", r"\1"),
        # An application binds tighter than any of these operators.
        (rf"(?m)((?:^ *|[{_OPERATORS}] ))\(({_APPLICATION})\)(?= [{_OPERATORS}]| :=|$)", r"\1\2"),
        # A case or a `have` whose proof is one short line.
        (r"(?m)^( *)(\| .*=>|have .*:= by)\n\1  (\w.{0,40})$(?!\n\1 )", r"\1\2 \3"),
    )
]
# A lemma in a namespace, and a first argument that dot notation could put before it.
_PREFIXED = re.compile(
    r"(?<![\w.@'])(?:[A-Z]\w*\.)+([a-z][\w']*) "
    r"(h[\w'.]*|\w+_[\w']+|\([\w'.]*\.[a-z][\w']*\))(?![\w.'])"
)
# A step of a borrowed proof that the next one may not need.
_BEFORE_AUTOMATION = re.compile(r"(?m)^ *rw \[.*\n(?= *(?:simp|grind))")
_SIMPA = re.compile(r"\bsimpa((?: only)?(?: \[.*?\])?)(?: using .*)?")
_INTRODUCED = re.compile(r"r?intro ([^\n⟨]+)\n(?:obtain (⟨.*⟩) := (\S+)|subst (\S+))\n")
_FUNCTION = re.compile(r"\bfun ([\w' ]+?) (↦|=>)")
# Where a line may end, the best first.
_BREAKS = ((":=", ">"), (",",), ("→", "↔", "∧", "∨"), ("=", "≤", "<"), ("↦", "+"))


def _with_plain_functions(proof: str, arrow: str) -> str:
    def written(found: re.Match[str]) -> str:
        later = mentioned(proof[found.end() :])
        names = (name if name in later else "_" for name in found[1].split())
        return f"fun {' '.join(names)} {arrow or found[2]}"

    return _FUNCTION.sub(written, re.sub(r"(?<=fun )⦃([\w' ]+)⦄", r"\1", proof))


def _with_cases_indented(proof: str) -> str:
    """A case of several steps starts on its own line, if they were lined up after its arrow."""

    def written(found: re.Match[str]) -> str:
        aligned, indented = "\n" + " " * len(found[1] + found[2]), f"\n{found[1]}  "
        if not found[4].startswith(aligned):
            return found[0]
        steps = (aligned + found[3] + found[4]).replace(aligned, indented)
        return found[1] + found[2].rstrip() + steps

    return re.sub(r"(?m)^( *)(\| .*?=> )(\w.*)((?:\n\1 .*)+)", written, proof)


def idiomatic(proof: str, file: str) -> str:
    """`file` is the text around the proof, whose way of writing functions it follows."""
    arrows = [found[2] for found in _FUNCTION.finditer(file)]
    proof = _with_plain_functions(proof, max(("=>", "↦"), key=arrows.count) if arrows else "")
    before, proof = "", _with_cases_indented(proof)
    while proof != before:
        before = proof
        for pattern, replacement in (*_JOINS, *_SHORTER):
            proof = pattern.sub(replacement, proof)
    return proof


def refinements(proof: str) -> Iterator[str]:
    """The proof with one change that Lean often refuses, so that each needs a check of its own."""
    for found in _BEFORE_AUTOMATION.finditer(proof):
        yield proof[: found.start()] + proof[found.end() :]
    for found in _SIMPA.finditer(proof):
        yield f"{proof[: found.start()]}simp{found[1]}{proof[found.end() :]}"
    for found in _PREFIXED.finditer(proof):
        subject = re.sub(r"^\(([\w.']+)\)$", r"\1", found[2])
        yield f"{proof[: found.start()]}{subject}.{found[1]}{proof[found.end() :]}"
    if (steps := _INTRODUCED.match(proof)) and (name := steps[3] or steps[4]) in steps[1].split():
        patterns = (steps[2] or "rfl" if each == name else each for each in steps[1].split(" "))
        yield f"rintro {' '.join(patterns)}\n{proof[steps.end() :]}"
    if renamed := re.fullmatch(r"rename_i (\w+)\n(exact .*) \1", proof):
        yield f"{renamed[2]} ‹_›"


def _break_in(line: str, start: int, width: int) -> int | None:
    """Where to end a long line: outside brackets if it can be, and not too early."""
    places, depth = [], 0
    for token in code_tokens(line):
        depth += (token.text in "([{⟨") - (token.text in ")]}⟩")
        if start < token.end <= width and line[token.end : token.end + 1] == " ":
            kind = next((at for at, marks in enumerate(_BREAKS) if token.text in marks), 9)
            places.append((token.end < width // 2, depth + 2 * (kind == 9), kind, -token.end))
    return -min(places)[-1] if places else None


def wrapped(proof: str, margin: int) -> str:
    """The proof within the limit on columns, if it is to stand at this margin."""
    lines, width = [], MAX_COLUMNS - margin
    for line in map(str.rstrip, proof.split("\n")):
        start = len(line) - len(line.lstrip(" ·"))
        # What follows must not line up with a block that the line opens.
        indent = start + (4 if line.endswith((" by", "=>", " with")) else 2)
        while len(line) > width and (end := _break_in(line, indent + 1, width)):
            lines.append(line[:end])
            line = " " * indent + line[end + 1 :]
        lines.append(line)
    return "\n".join(lines)
