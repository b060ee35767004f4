"""The Markdown wiki of a `recursive` run: a page for each proved lemma, an index and the trees.

Text from users and models is put in code blocks and spans, so none of it becomes markup.
"""

import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from leanevolve.core.files import shown, write_atomic
from leanevolve.core.run_events import LemmaReported, RunStarted
from leanevolve.core.values import Result
from leanevolve.runs.reading import History, truth, understood
from leanevolve.runs.record import read_events
from leanevolve.syntax.edits import hanging

_RUNGS = {
    "audited": "proved and audited",
    "kernel_checked": "checked by the kernel, not audited",
    "open": "open",
}


@dataclass(frozen=True)
class _Page:
    lemma: LemmaReported
    rung: str
    file: str

    @property
    def link(self) -> str:
        name = _inline(self.lemma.name)
        return name if self.rung == "open" else f"[{name}]({self.file})"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall(r"`+", text))])


def _inline(text: str) -> str:
    ticks, line = _ticks(text, 1), " ".join(text.split())
    return f"{ticks} {line} {ticks}" if "`" in line or not line else f"`{line}`"


def _block(text: str, language: str = "text") -> str:
    fence = _ticks(text, 3)
    return f"{fence}{language}\n{text.strip()}\n{fence}"


def _rung(lemma: LemmaReported, result: Result | None, proved: set[str]) -> str:
    """The audit covers a lemma only if it is part of the audited proof."""
    if not lemma.proposal:
        return "open"
    heading = " ".join(f"theorem {lemma.name} : {lemma.statement} :=".split())
    part = result and (not lemma.parent or heading in " ".join(result.proof.split()))
    if result and part and truth(result) == "proved":
        return "audited"
    return "kernel_checked" if proved.issuperset(lemma.waits_on) else "open"


def _trees(run: History) -> list[dict[str, _Page]]:
    """For each hole, its lemmas by name, the root first. After a resume, the last search counts."""
    trees: dict[tuple[str, str], dict[str, LemmaReported]] = defaultdict(dict)
    for lemma in run.of(LemmaReported):
        if not lemma.parent:
            trees[lemma.subject, lemma.root] = {}
        trees[lemma.subject, lemma.root][lemma.name] = lemma
    proved = run.proved_lemmas()
    stems = Counter(["index", "trees"])

    def page(lemma: LemmaReported) -> _Page:
        # Some file systems ignore case. No stem has a `-`, so a number cannot clash.
        stem = re.sub(r"\W", "_", lemma.name, flags=re.ASCII)[:80]
        stems[stem.lower()] += 1
        file = f"{stem}-{n}.md" if (n := stems[stem.lower()]) > 1 else f"{stem}.md"
        return _Page(lemma, _rung(lemma, run.results.get(lemma.subject), proved), file)

    return [{name: page(lemma) for name, lemma in tree.items()} for tree in trees.values()]


def _lemma_page(page: _Page, tree: dict[str, _Page]) -> Iterator[str]:
    lemma = page.lemma
    yield from (f"# {_inline(lemma.name)}", f"Status: {_RUNGS[page.rung]}.")
    yield from ("## Statement", _block(lemma.statement, "lean"))
    yield "## Prose"
    yield _block(lemma.prose) if lemma.prose else "None: it was proved directly in Lean."
    if lemma.proposal:
        proof = f"{lemma.proposal.helpers}\n\nby\n  {hanging(lemma.proposal.proof, 2)}"
        yield from ("## Lean proof", _block(proof, "lean"))
    yield "## Children used"
    yield "\n".join(f"- {tree[name].link}" for name in lemma.uses) or "None."


def _outline(pages: Sequence[_Page], parent: str = "") -> Iterator[tuple[_Page, int]]:
    for page in pages:
        if page.lemma.parent == parent:
            yield page, 0
            others = [other for other in pages if other is not page]
            yield from ((below, depth + 1) for below, depth in _outline(others, page.lemma.name))


def _tree_section(tree: dict[str, _Page]) -> Iterator[str]:
    outline = list(_outline(list(tree.values())))
    root = outline[0][0]
    yield f"## {_inline(root.lemma.subject)}"
    yield "\n".join(
        f"{'    ' * depth}- {page.link}: {_RUNGS[page.rung]}" for page, depth in outline
    )
    if root.rung == "open":
        stuck = (item for item in reversed(outline) if item[0].rung == "open")
        lemma = max(stuck, key=lambda item: item[1])[0].lemma
        yield f"The deepest open lemma is {_inline(lemma.name)}:"
        yield _block(lemma.statement, "lean")
        yield from ("What last went wrong:", _block(lemma.problem)) if lemma.problem else ()


def write_wiki(folder: Path) -> Path | None:
    """Render a run's `wiki` folder afresh and return it, if the run's strategy keeps one."""
    with understood(shown(folder)):
        if RunStarted.read(next(read_events(folder))).strategy != "recursive":
            return None
        trees = _trees(History(folder))
        proved = [(page, tree) for tree in trees for page in tree.values() if page.rung != "open"]
        files = {page.file: list(_lemma_page(page, tree)) for page, tree in proved}
        lines = (f"- {p.link} ({_RUNGS[p.rung]}): {_inline(p.lemma.statement)}" for p, _ in proved)
        files["INDEX.md"] = ["# Lemmas", "\n".join(lines) or "None.", "[Lemma trees](TREES.md)"]
        files["TREES.md"] = ["# Lemma trees", *(p for tree in trees for p in _tree_section(tree))]
    wiki = folder / "wiki"
    shutil.rmtree(wiki, ignore_errors=True)
    for name, parts in files.items():
        write_atomic(wiki / "lemmas" / name, ("\n\n".join(parts) + "\n").encode())
    return wiki
