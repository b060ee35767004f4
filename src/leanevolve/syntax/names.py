"""Lean's dotted names, as text."""

import re

from leanevolve.syntax.lexer import code_tokens


def name_parts(name: str) -> tuple[str, ...]:
    """Its components, without the «» that some of them need."""
    return tuple(quoted or bare for quoted, bare in re.findall(r"«(.*?)»|([^.]+)", name))


def last_part(name: str) -> str:
    return name.rpartition(".")[2]


def answers_to(full_name: str, name: str) -> bool:
    """Whether `name` is `full_name`, perhaps without its first namespaces."""
    return f".{full_name}".endswith(f".{name}")


def suffixed(name: str, suffix: str) -> str:
    return f"{name[:-1]}{suffix}»" if name.endswith("»") else f"{name}{suffix}"


def refuted_name(name: str) -> str:
    return suffixed(name, "_refuted")


def qualified(module: str, name: str) -> str:
    """What identifies a declaration: two modules may each have one of the same name."""
    return f"{module}:{name}"


def unqualified(identity: str) -> str:
    return identity.partition(":")[2] or identity


def mentioned(text: str) -> set[str]:
    """Every part of every name in the code, since `h.foo` may mean `And.foo`."""
    return {part for token in code_tokens(text) for part in token.text.split(".")}
