"""Layouts that Lake allows and `lake new` does not make."""

import shutil

from support.projects import make_project

from leanevolve.project.lake import Project

NO_IMPORTS = {"imports": [], "isModule": False}
LAKEFILE = """import Lake
open Lake DSL
package «my-package» where
  leanOptions := #[⟨`pp.proofs, true⟩, ⟨`pp.proofs.withType, false⟩]
  moreLeanArgs := #["-DmaxRecDepth=600"]
@[default_target] lean_lib First where
  srcDir := "src"
  leanOptions := #[⟨`pp.mvars, true⟩, ⟨`pp.mvars.anonymous, false⟩]
  moreLeanArgs := #["-D", "autoImplicit=false", "-DmaxRecDepth=700"]
lean_lib Second where
  globs := #[.submodules `Other]
  weakLeanArgs := #["-DmaxHeartbeats=5000"]
"""


def test_each_library_of_a_lakefile_in_lean_has_its_own_options(workspace):
    make_project(workspace, {"lakefile.lean": LAKEFILE, "src/First.lean": "", "Other/A.lean": ""})
    (workspace / "lakefile.toml").unlink()
    project = Project(workspace)
    assert sorted(project.layout.modules().values()) == ["First", "Other.A"]
    first = project.setup(NO_IMPORTS, workspace / "src/First.lean")["options"]
    second = project.setup(NO_IMPORTS, workspace / "Other/A.lean")["options"]
    assert (first["autoImplicit"], first["maxRecDepth"]) == ("false", "700")
    assert first["pp.proofs.withType"] is False
    assert (second["maxHeartbeats"], second["maxRecDepth"]) == ("5000", "600")
    assert "autoImplicit" not in second


def test_a_project_with_only_a_program_has_its_root(workspace):
    lakefile = 'name = "p"\ndefaultTargets = ["p"]\n[[lean_exe]]\nname = "p"\nroot = "Main"\n'
    make_project(workspace, {"lakefile.toml": lakefile, "Main.lean": ""})
    assert Project(workspace).root_modules() == ["Main"]


def test_modules_from_the_artifact_cache_reach_the_search_path(workspace, monkeypatch):
    root = make_project(workspace, {"Proj.lean": ""}, lakefile_extra="enableArtifactCache = true")
    project = Project(root)
    assert project.toolchain
    monkeypatch.setenv("HOME", str(workspace / "home"))
    project.build()
    shutil.rmtree(root / ".lake/build")
    project.build()
    assert any((folder / "Proj.olean").is_file() for folder in project.search_path)


def test_a_declared_input_file_is_among_the_sources(workspace):
    declared = '[[input_file]]\nname = "table"\npath = "data/table.txt"'
    make_project(workspace, {"Proj.lean": "", "data/table.txt": "1"}, lakefile_extra=declared)
    assert workspace / "data/table.txt" in Project(workspace).sources()
