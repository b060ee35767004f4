"""MkDocs hooks. The site mirrors the checkout's layout, so one link works in both."""

import inspect
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import typer
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from pydantic import BaseModel, RootModel
from pydantic_core import to_jsonable_python

import leanevolve.cli.app  # noqa: F401 (it registers the commands)
from leanevolve.cli.task import WORKFLOWS, app
from leanevolve.runs.provenance import git
from leanevolve.workflows.checks.sections import MODELS

ROOT = Path(__file__).resolve().parents[1]
# A page that is not named here is a how-to.
PARTS = {
    "Start": ["README.md", "docs/install.md", "docs/tutorial.md"],
    "How to": [],
    "Reference": ["commands.md", "settings.md", "docs/tasks.md", "docs/python.md"],
    "Design": ["docs/architecture.md", "docs/performance.md", "SECURITY.md"],
    "Project": ["CONTRIBUTING.md", "CHANGELOG.md"],
}


def _row(*cells: str) -> str:
    return f"| {' | '.join(' '.join(cell.split()).replace('|', '&#124;') for cell in cells)} |"


def _header(*columns: str) -> str:
    return f"\n{_row(*columns)}\n{_row(*['---'] * len(columns))}"


def _commands() -> Iterator[str]:
    yield "# Commands\n\nEach also takes `--json` and `--help`."
    program = typer.main.get_command(app)
    for name, workflow in sorted(WORKFLOWS.items()):
        command: Any = program
        for word in name.split():
            command = command.commands[word]
        yield f"\n## {name}\n\n{command.help}\n\n```sh\n{workflow.example}\n```\n"
        for field in ("inputs", "outputs", "cost", "time"):
            yield f"- **{field.capitalize()}:** {getattr(workflow, field)}"
        if parameters := [p for p in command.params if p.name != "as_json"]:
            yield _header("Option", "Meaning", "Default")
        for parameter in parameters:
            given = parameter.default not in (None, False)
            default = "required" if parameter.required else f"`{parameter.default}`" * given
            names = [n if n.startswith("-") else n.upper() for n in parameter.opts]
            yield _row(f"`{', '.join(names)}`", parameter.help or "", default)


def _comment_above(model: type[BaseModel], field: str) -> str:
    owner = next(base for base in model.__mro__ if field in inspect.get_annotations(base))
    found = re.search(rf"(?m)((?:^ +# .*\n)+) +{field}:", inspect.getsource(owner))
    return re.sub(r"(?m)^ +# ", "", found[1]) if found else ""


def _keys(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        kinds = (field.annotation, *get_args(field.annotation))
        tables = [k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel)]
        if tables and not issubclass(model, tables[0]):  # a model's fallback is a model
            yield from _keys(tables[0], f"{prefix}{name}.")
            continue
        value = None if field.is_required() else field.get_default(call_default_factory=True)
        default = "" if value is None else f"`{json.dumps(to_jsonable_python(value))}`"
        yield _row(f"`{prefix}{name}`", default, field.description or _comment_above(model, name))


def _settings() -> Iterator[str]:
    yield "# Settings\n\nThe keys of `leanevolve.toml`. [Tasks](docs/tasks.md) says what wins."
    for name, model in MODELS.items():
        yield f"\n## {name}\n\n{model.__doc__ or ''}"
        if issubclass(model, RootModel):
            yield f"\nTables `[{name}.NAME]`, each with the keys of [model](#model)."
        else:
            yield _header("Key", "Default", "Meaning")
            yield from _keys(model)


def on_config(config: MkDocsConfig) -> None:
    commit = git(ROOT, "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*")
    config.copyright = f"Built from commit {commit}." if commit else "Built outside a repository."
    config.theme.static_templates.discard("404.html")  # it links from the root of the host


def on_files(files: Files, config: MkDocsConfig) -> Files:
    own = [file for file in files if file.src_dir == config.docs_dir]
    for file in own:
        files.remove(file)
    names = [f"docs/{file.src_uri}" for file in own] + [p.name for p in ROOT.glob("*.md")]
    for name in [*names, "LICENSE"]:
        files.append(File.generated(config, name, abs_src_path=str(ROOT / name)))
    for name, lines in {"commands.md": _commands(), "settings.md": _settings()}.items():
        files.append(File.generated(config, name, content="\n".join(lines)))

    pages = {file.src_uri for file in files.documentation_pages()}
    parts = PARTS | {"How to": sorted(pages.difference(*PARTS.values()))}
    config.nav = [{part: [p for p in listed if p in pages]} for part, listed in parts.items()]
    return files
