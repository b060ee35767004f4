"""Scans a workspace for API keys, local paths and broken links."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

from leanevolve.core.files import MAX_INPUT_BYTES, shown
from leanevolve.core.paths import LOCAL_SETTINGS
from leanevolve.runs.provenance import git

KEY = re.compile(
    r"(?<![\w-])(?:sk-(?=[\w-]{0,80}\d)[\w-]{20}|gh[pousr]_\w{30}|github_pat_\w{30}|AKIA[A-Z0-9]{16}"
    r"|AIza[\w-]{35}|hf_[A-Za-z]{34}|xox[abprs]-\d{8}|(?:gsk_|xai-)[A-Za-z0-9]{40})"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY"
)
_HOME = re.compile(r"(?<![\w./-])/(?:home|Users)/[\w.-]+/|\b[A-Z]:\\+Users\\+\w")
_UNPUBLISHED = {".git", ".lake", ".venv", ".cache", ".env", "__pycache__", LOCAL_SETTINGS}


def published_files(root: Path) -> list[Path]:
    """The files that git tracks or would add. Without git, all but build and private files."""
    listed = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if listed is not None:
        files = [root / name for name in listed.split("\0")]
    else:
        files = []
        for folder, folders, names in root.walk():
            folders[:] = set(folders) - _UNPUBLISHED
            files += (folder / name for name in set(names) - _UNPUBLISHED)
    return sorted(file for file in files if file.is_file() and not file.is_symlink())


def leaks(files: Iterable[Path], root: Path) -> Iterator[str]:
    """Yield the file and line of each key or local path, without quoting it."""
    secrets = [
        value
        for name, value in os.environ.items()
        if name.endswith(("_KEY", "_TOKEN", "_SECRET")) and len(value) >= 16
    ]
    own = [re.escape(str(path)) for path in (root, Path.home()) if path.parent != path]
    here = re.compile("|".join([_HOME.pattern, *(rf"(?<![\w./-]){path}/" for path in own)]))
    for file in files:
        with file.open(encoding="utf-8", errors="replace") as text:
            if "\0" in text.read(1024):
                continue
            text.seek(0)
            for number, line in enumerate(iter(lambda: text.readline(MAX_INPUT_BYTES), ""), 1):
                if KEY.search(line) or any(secret in line for secret in secrets):
                    yield f"{shown(file)}:{number} holds a key"
                elif here.search(line):
                    yield f"{shown(file)}:{number} holds a local path"


def _outline(page: Path) -> tuple[list[str], set[str]]:
    """A page's links and anchors."""
    text = page.read_text("utf-8-sig", errors="replace")
    tokens = MarkdownIt().parse(text)
    links: list[str] = []
    anchors = set(re.findall(r"""\b(?:id|name)=["']([^"']+)""", text))
    for before, token in itertools.pairwise(tokens):
        parts = token.children or []
        links += (str(link) for p in parts if (link := p.attrGet("href") or p.attrGet("src")))
        if before.type == "heading_open":
            title = "".join(p.content for p in parts if p.type in ("text", "code_inline"))
            anchors.add(title)
    return links, {_slug(anchor) for anchor in anchors}


def _slug(title: str) -> str:
    # Sites differ in how they join words and number repeated titles, so compare letters alone.
    return re.sub(r"[\W_]+", "", re.sub(r"[-_]\d+$", "", title).lower())


def broken_links(files: Iterable[Path], root: Path) -> Iterator[str]:
    """Yield each broken local link in the Markdown files. External links are not checked."""
    pages = {file.resolve(): _outline(file) for file in files if file.suffix == ".md"}
    for page, (links, _) in pages.items():
        for link in links:
            if re.match(r"[A-Za-z][\w+.-]*:|//", link):
                continue
            parts = urlsplit(link)
            base = root if parts.path.startswith("/") else page.parent
            target = (base / unquote(parts.path).lstrip("/")).resolve() if parts.path else page
            anchor = _slug(unquote(parts.fragment))
            if not target.exists() or (
                anchor and target in pages and anchor not in pages[target][1]
            ):
                yield f"{shown(page)} links to {unquote(link)}, which does not exist"
