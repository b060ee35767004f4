"""An overlay shows the staged modules, and the project's own for all others."""

import random
from types import SimpleNamespace

from leanevolve.project.overlay import OLEAN, overlay

MODULES = ["A", "A.B", "A.B.C", "A.B.D", "A.E", "AB", "F.G", "F.G.H"]


def test_each_search_path_keeps_showing_what_was_staged_before_it(tmp_path):
    def file(folder, module):
        return folder / f"{module.replace('.', '/')}.olean"

    for module in MODULES:
        file(tmp_path, module).parent.mkdir(parents=True, exist_ok=True)
        file(tmp_path, module).write_text("built")
    chance, expected, seen = random.Random(0), dict.fromkeys(MODULES, "built"), []
    with overlay(SimpleNamespace(search_path=[tmp_path])) as scratch:
        for turn in range(30):
            module, output = chance.choice(MODULES), scratch.new_folder()
            (output / OLEAN).write_text(str(turn))
            if chance.random() < 0.5:
                scratch.stage(module, output)
                expected[module] = str(turn)
                seen.append((scratch.search_path(), dict(expected)))
            else:
                seen.append((scratch.search_path({module: output}), expected | {module: str(turn)}))
        for path, contents in seen:
            for module, content in contents.items():
                root = module.partition(".")[0]
                folder = next(f for f in path if (f / root).is_dir() or file(f, root).exists())
                assert file(folder, module).read_text() == content
    assert {file(tmp_path, module).read_text() for module in MODULES} == {"built"}
