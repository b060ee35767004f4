"""The manual builds, and the commands that it shows work as typed."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from leanevolve.cli.task import WORKFLOWS
from leanevolve.workflows.checks import scan

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def commands(page):
    """The `$ ` lines of a page's console blocks. One that ends in `# exit N` must exit so."""
    blocks = [t.content for t in MarkdownIt().parse(page.read_text()) if t.info == "console"]
    return re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)", "".join(blocks))


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p)], ids=lambda page: page.name)
def test_commands_of_a_page_work_in_order_in_the_demo(page, tmp_path):
    leftovers = shutil.ignore_patterns(".lake", ".cache", "runs")
    demo = shutil.copytree(ROOT / "examples/demo", tmp_path / "demo", ignore=leftovers)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for command in commands(page):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=demo,
            env={**os.environ, "PATH": path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )
        expected = re.search(r"# exit (\d+)$", command)
        assert done.returncode == (int(expected[1]) if expected else 0), (command, done.stderr)


def build_site(root, site):
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", site]
    return subprocess.run(command, cwd=root, capture_output=True, text=True)


def test_site_is_stamped_complete_and_self_contained(tmp_path):
    done = build_site(ROOT, tmp_path / "site")
    assert done.returncode == 0, done.stderr
    pages = {page.name: page.read_text() for page in (tmp_path / "site").rglob("*.html")}
    assert re.search(r"Built (from commit [0-9a-f]{12}|outside a repository)", pages["index.html"])
    for name in WORKFLOWS:
        assert f'id="{name.replace(" ", "-")}"' in pages["commands.html"]
    assert "required_workflows" in pages["settings.html"]
    for page in ROOT.glob("docs/*.md"):
        assert f'href="docs/{page.stem}.html"' in pages["index.html"]
    for name, html in pages.items():
        assert not re.search(r'<(script|link|img)\b[^>]*(src|href)="(\w+:)?//', html), name
        assert not re.search(r'(src|href|action)="/', html), name


def test_site_refuses_a_link_that_would_break_under_a_path_prefix(tmp_path):
    for name in ("docs", "scripts"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for file in (ROOT / "mkdocs.yml", ROOT / "LICENSE", *ROOT.glob("*.md")):
        shutil.copy(file, tmp_path)
    (tmp_path / "docs/new.md").write_text("# New\n\n[Install](/docs/install.md)\n")
    done = build_site(tmp_path, tmp_path / "site")
    assert done.returncode != 0
    assert "absolute link '/docs/install.md'" in done.stderr


def test_links_between_pages_lead_somewhere():
    assert list(scan.broken_links(PAGES, ROOT)) == []
