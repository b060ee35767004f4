"""Prompt templates. A file in the user's folder replaces the bundled one of the same name."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from leanevolve.core.errors import UsageError, ValidationError
from leanevolve.core.files import read_text, shown
from leanevolve.core.paths import in_workspace
from leanevolve.core.settings import section
from leanevolve.core.validation import Strict, suggestion

BUNDLED = Path(__file__).with_name("prompts")


class PromptSettings(Strict):
    folder: Path | None = None
    """Templates that replace the bundled ones of the same name; relative to the workspace."""


@lru_cache(maxsize=8)
def _environment(folder: Path | None) -> jinja2.Environment:
    files = {file.name: file for file in BUNDLED.glob("*.md")}
    if folder and not folder.is_dir():
        raise UsageError(
            f"There is no prompt folder {shown(folder)}.", "Correct folder under [prompts]."
        )
    files |= {file.name: file for file in folder.glob("*.md")} if folder else {}

    def load(name: str) -> str:
        if name not in files:
            raise jinja2.TemplateError(f"there is no template {name}{suggestion(name, files)}")
        return read_text(files[name])

    # Templates come with a project, which may be someone else's, so they run no Python.
    return SandboxedEnvironment(
        loader=jinja2.FunctionLoader(load),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def render(template: str, /, **values: Any) -> str:
    """Fill `template`.md. Values stay text: nothing in them is read as a template."""
    given = section("prompts", PromptSettings).folder
    folder = given and in_workspace(given)
    name = f"{template.removesuffix('.md')}.md"
    try:
        return _environment(folder).get_template(name).render(values).strip()
    except (jinja2.TemplateError, TypeError, ArithmeticError, RecursionError) as error:
        line = f", line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
        raise ValidationError(
            f"The prompt {getattr(error, 'name', None) or name}{line}: {error}.",
            f"Correct it in {shown(folder or BUNDLED)}; it may use: {', '.join(values) or 'text'}.",
        ) from None
