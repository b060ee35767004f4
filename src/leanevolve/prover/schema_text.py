"""A schema as a person would write it into a file: with binders, and under a telling name."""

import itertools
import re
import textwrap
from collections.abc import Mapping, Sequence

from leanevolve.core.values import Goal, Proposal
from leanevolve.kernel.workbench import Workbench
from leanevolve.library.store import SCHEMA_NAME, Schema
from leanevolve.syntax.commands import split_commands
from leanevolve.syntax.edits import hanging
from leanevolve.syntax.lemma_names import lemma_name
from leanevolve.syntax.lexer import code_tokens
from leanevolve.syntax.names import mentioned

_PROBE_SECONDS = 10


def _binders(statement: str) -> tuple[list[str], int]:
    """The names that its first `∀` binds, with `_` for an instance, and where its comma is."""
    names: list[str] = []
    depth, is_naming = 0, False
    for token in itertools.islice(code_tokens(statement), 1, None) if statement[:1] == "∀" else ():
        if token.text in "([{⦃⟨":
            names += ["_"] * (not depth and token.text == "[")
            depth, is_naming = depth + 1, not depth and token.text != "["
        elif token.text in ")]}⦄⟩":
            depth -= 1
        elif not depth:
            return (names, token.start) if token.text == "," else ([], 0)
        elif is_naming := is_naming and token.text != ":":
            names.append(token.text)
    return [], 0


def declaration(schema: Schema) -> str:
    """The variables that its proof begins by introducing stand before the colon."""
    signature, proof = schema.signature, schema.proof
    first, _, rest = proof.partition("\n")
    names, comma = _binders(schema.statement)
    if rest and names and first.split()[: len(names) + 1] == ["intro", *names]:
        binders, body = schema.statement[1:comma].strip(), schema.statement[comma + 1 :]
        gap = "\n" if body.startswith("\n") else " "
        heading = signature.removesuffix(f" : {schema.statement}")
        signature = f"{heading} {binders} :{gap}{textwrap.dedent(body).strip()}"
        others = first.split()[len(names) + 1 :]
        proof = f"intro {' '.join(others)}\n{rest}" if others else rest
    return f"theorem {hanging(signature, 4)} := by\n{textwrap.indent(proof, '  ')}"


def with_names(proposal: Proposal, names: Mapping[str, str]) -> Proposal:
    """No other identifier holds a schema's hash, so plain replacement is safe."""
    parts = {
        part: SCHEMA_NAME.sub(lambda found: names.get(found[0], found[0]), text)
        for part, text in (("proof", proposal.proof), ("helpers", proposal.helpers))
    }
    return proposal.model_copy(update=parts)


def well_named(
    workbench: Workbench, goal: Goal, proposal: Proposal, schemas: Sequence[Schema]
) -> Proposal:
    """Each helper that is named by a hash takes its theorem's name, or one from its statement.

    The helpers of an old schema may have such names too.
    """
    titles = {schema.name: schema.title for schema in schemas}
    statements = {schema.name: schema.statement for schema in schemas}
    constants = [constant for schema in schemas for constant in schema.constants]
    taken = mentioned(f"{workbench.source.text}\n{proposal.helpers}\n{proposal.proof}")

    def is_free(name: str) -> bool:
        if not name or name in taken:
            return False
        probe = Proposal(helpers=f"#check @{name}", proof="skip")
        return all(tried.failure for tried in workbench.try_each(goal, [probe], _PROBE_SECONDS))

    names = {}
    for helper in (h for h in split_commands(proposal.helpers) if SCHEMA_NAME.fullmatch(h.name)):
        written = helper.text[helper.heading[1] : helper.value].removesuffix(":=")
        statement = statements.get(helper.name) or re.sub(r"(?s).*? : ", "", written, count=1)
        made = lemma_name(statement, constants)
        numbered = (f"{made}_{number}" for number in itertools.count(2))
        choices = itertools.chain([titles.get(helper.name, ""), made, f"{made}'"], numbered)
        names[helper.name] = next(filter(is_free, choices))
        taken.add(names[helper.name])
    return with_names(proposal, names)
