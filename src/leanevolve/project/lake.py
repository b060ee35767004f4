"""A Lake project, used as it stands: we build it and ask Lake about it, and never update it."""

import contextlib
import json
import os
import re
import tomllib
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from leanevolve.core import process
from leanevolve.core.errors import UsageError, ValidationError
from leanevolve.core.files import read_text, remembered, shown, write_atomic
from leanevolve.core.hashing import hash_file, hash_json, sha256
from leanevolve.core.paths import LAKEFILES, nearest, user_cache
from leanevolve.core.scratch import scratch_folder
from leanevolve.project import data_files
from leanevolve.project.lake_runner import LakeRunner, build_advice, mathlib_not_built
from leanevolve.project.layout import Layout
from leanevolve.project.manifest import (
    MANIFEST,
    MATHLIB,
    package_folders,
    read_manifest,
    was_never_built,
)
from leanevolve.project.toolchain import Toolchain, find_toolchain
from leanevolve.syntax.names import name_parts

CONFIGURATION_FILES = (*LAKEFILES, MANIFEST, "lean-toolchain")
OVERRIDES = ".lake/package-overrides.json"
# Our own files inside a project.
STATE = ".lake/leanevolve"
# The module name of text that is not one of the project's files.
UNLISTED_MODULE = "LeanEvolveCandidate"
# Enough for a worker to import before Lake has answered.
BARE_SETUP: dict[str, Any] = {
    "name": UNLISTED_MODULE, "isModule": False,
    "importArts": {}, "dynlibs": [], "plugins": [], "options": {},
}  # fmt: skip
# Under --verbose, Lake reports each module that it built or found up to date. It also says
# "Ran" of one whose import failed.
_BUILT_LINE = re.compile(
    r"^([✔ℹ⚠]) \[\d+/\d+\] (?!Ran )\w+ (.+?)(?: \([\d.]+m?s\))?$", re.MULTILINE
)
# Lake prints `a.b` and `a.b.c` as keys of one table, which is not TOML. `setup` gets the options.
_OPTION_LINE = re.compile(r"^(?:\w*[oO]ptions = |[^=\[\n]*\.).*", re.MULTILINE)


def build_errors(output: str) -> str:
    """Lake's output from its first error on, cut to what a person will read."""
    return output[max(output.find("error:"), 0) :][:2000]


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)


class Project:
    def __init__(self, root: Path, borrowed: Collection[str] | None = None) -> None:
        """`borrowed` replaces the property of that name, for a project that a run recorded."""
        self.root = root.resolve()
        if not any((self.root / name).is_file() for name in LAKEFILES):
            raise UsageError(
                f"{shown(root)} is not a Lake project: it has no lakefile.",
                "Point --project or `lean_project` at the folder that holds the lakefile.",
            )
        self.runner = LakeRunner(self.root)
        # The size of the largest set of imports that has been set up.
        self.mapped_bytes = 0
        if borrowed is not None:
            self.borrowed = frozenset(borrowed)

    @classmethod
    def around(cls, start: Path | None = None) -> Self:
        """The project that holds `start`, by default the user's folder."""
        start = start or Path.cwd()
        if not start.exists():
            raise UsageError(f"{shown(start)} does not exist.", "Check the path and try again.")
        return cls(nearest(start, *LAKEFILES) or start)

    @classmethod
    def around_or_bare(cls, given: Path | None = None) -> Self:
        """For work that may need only Lean's own library, and so no project of the user's."""
        if given or nearest(Path.cwd(), *LAKEFILES):
            return cls.around(given)
        toolchain = find_toolchain(None)
        root = user_cache() / "bare" / toolchain.identity
        if not (root / "lakefile.toml").exists():
            write_atomic(root / "lean-toolchain", f"leanprover/lean4:v{toolchain.version}\n")
            write_atomic(root / "lakefile.toml", 'name = "bare"\n')
        return cls(root)

    @property
    def is_bare(self) -> bool:
        return self.root.is_relative_to(user_cache().resolve())

    @cached_property
    def toolchain(self) -> Toolchain:
        pin = self.root / "lean-toolchain"
        return find_toolchain(read_text(pin) if pin.is_file() else None)

    def _listed_packages(self) -> list[dict[str, Any]]:
        """What the manifest lists. If it cannot be read, Lake will say why."""
        with contextlib.suppress(ValueError, LookupError, TypeError):
            package_folders(self.root)
            return list(read_manifest(self.root)["packages"])
        return []

    def built_mathlib(self) -> str | None:
        """How Mathlib is required, if it is: by "git" or "path". Raises if it was never built."""
        kind: str | None = {p["name"]: p["type"] for p in self._listed_packages()}.get(MATHLIB)
        mathlib = package_folders(self.root)[MATHLIB] if kind else self.root
        # A replay lends a git dependency by path, and then has no folder of packages.
        is_absent = kind == "git" and not (mathlib.exists() or (self.root / OVERRIDES).exists())
        if is_absent or was_never_built(mathlib):
            raise mathlib_not_built(self.root)
        return kind

    def _run_lake(self, *arguments: str, stdin: str = "") -> process.Finished:
        is_pinned = self.built_mathlib() == "git"
        return self.runner.run(self.toolchain, *arguments, stdin=stdin, pinned_mathlib=is_pinned)

    def lake(self, *arguments: str, stdin: str = "") -> str:
        """Lake's standard output. A failure is the project's, and says where."""
        done, recovery = self._run_lake(*arguments, stdin=stdin), build_advice(self.root)
        if marked := re.search(r"error: (.+\.lean):1:0: expected token", done.output):
            recovery = f"Save {marked[1]} as UTF-8 with no byte-order mark, which Lean cannot read."
        if done.code:
            raise ValidationError(
                f"The project {shown(self.root)} does not build:\n{build_errors(done.output)}",
                recovery,
            )
        return done.stdout

    def build(self, targets: Sequence[str] = ()) -> None:
        """Bring the targets up to date; by default, the project's default targets."""
        if targets or self.configuration.get("defaultTargets"):
            self.lake("build", *targets)

    def build_modules(self, modules: Collection[str]) -> dict[str, bool]:
        """Build what can be built. For each module that was, whether Lean gave no warning."""
        if not modules:
            return {}
        targets = (f"+{module}" for module in modules)
        done = self._run_lake("build", "--verbose", "--log-level=warning", *targets)
        marks = {name_parts(name): mark for mark, name in _BUILT_LINE.findall(done.output)}
        return {m: marks[name_parts(m)] != "⚠" for m in modules if name_parts(m) in marks}

    @cached_property
    def configuration(self) -> dict[str, Any]:
        """The lakefile as Lake understands it, whichever language it is written in."""
        with scratch_folder() as scratch:
            translated = scratch / "lakefile.toml"
            self.lake("translate-config", "toml", str(translated))
            return tomllib.loads(_OPTION_LINE.sub("", read_text(translated)))

    @property
    def layout(self) -> Layout:
        return Layout(self.root, self.configuration)

    def root_modules(self) -> list[str]:
        """The root modules of the default libraries. Where a root has no file, all its modules."""
        modules: list[str] = []
        for library in self.layout.libraries(default_only=True):
            roots = library.get("roots", [library["name"]])
            files = [self.layout.file_of(library, root) for root in roots]
            if roots and all(file.is_file() for file in files):
                modules += roots
            else:
                modules += json.loads(self.lake("query", "--json", f"{library['name']}:modules"))
        # With no library there are only programs, and two of them would clash over `main`.
        return modules or [program["roots"][0] for program in self.layout.programs()[:1]]

    @cached_property
    def search_path(self) -> list[Path]:
        """Where the compiled modules of the project, its dependencies and Lean itself are."""

        def ask() -> list[str]:
            variables = dict(line.partition("=")[::2] for line in self.lake("env").splitlines())
            return variables["LEAN_PATH"].split(os.pathsep)

        return [self.root / entry for entry in self._remembered("search-path", ask)]

    def _remembered[T](self, answer: str, ask: Callable[[], T]) -> T:
        """An answer of Lake's that holds until the configuration of some package changes."""
        packages = package_folders(self.root).values() if self._listed_packages() else ()
        inputs = [
            folder / name for folder in (self.root, *packages) for name in CONFIGURATION_FILES
        ]
        inputs += [self.root / OVERRIDES, self.toolchain.program("lake")]
        return remembered(self.root / STATE / f"{answer}.json", inputs, ask)

    def setup(self, header: dict[str, Any], file: Path | None = None) -> dict[str, Any]:
        """Build a header's imports, and get the module name, options and plugins that Lake uses.

        Text with no file of its own is set up as a root module of the default library would be.
        The `stamp` tells builds of the imports apart, and `built` is when the last was written.
        """
        setup = self._setup_file(file or self.root / "Unlisted.lean", header)
        if setup["name"] == "_unknown":
            # Lake does not know a module by a path that goes through a symbolic link.
            name = self.layout.modules().get(file) if file and file.resolve() != file else None
            options = self._library_options(name) if name else self.default_options
            setup |= {"name": name or UNLISTED_MODULE, "options": options}
        return self._completed(setup, {})

    def setups(self, files: Collection[Path]) -> dict[Path, dict[str, Any]]:
        """`setup` for the saved modules among these, from one run of Lake. If one fails, none."""
        names = {path: name for path, name in self.layout.modules().items() if path in files}
        if len(names) < 2 or len(set(names.values())) < len(names):
            return {}
        done = self._run_lake("query", "--json", *(f"+{name}:setup" for name in names.values()))
        found, known = [] if done.code else done.stdout.splitlines(), dict[str, os.stat_result]()
        return {
            p: self._completed(json.loads(s), known) for p, s in zip(names, found, strict=False)
        }

    def _completed(self, setup: dict[str, Any], known: dict[str, os.stat_result]) -> dict[str, Any]:
        """Lean finds modules on the search path, and Lake's list of them can be megabytes long."""
        paths = list(_strings(setup["importArts"]))
        for path in set(paths) - known.keys():
            with contextlib.suppress(FileNotFoundError):
                known[path] = os.stat(path)  # noqa: PTH116 (thousands of files)
        files = [known[path] for path in paths if path in known]
        self.mapped_bytes = max(self.mapped_bytes, sum(file.st_size for file in files))
        return setup | {
            "options": self.layout.flag_options(setup["name"]) | setup["options"],
            "importArts": {},
            "stamp": sha256(ascii([(f.st_size, f.st_mtime_ns, f.st_ctime_ns) for f in files])),
            "built": max((file.st_ctime_ns for file in files), default=0),
        }

    def _setup_file(self, file: Path, header: dict[str, Any]) -> dict[str, Any]:
        setup: dict[str, Any] = json.loads(
            self.lake("setup-file", str(file), "-", stdin=json.dumps(header))
        )
        return setup

    def _library_options(self, module: str) -> dict[str, Any]:
        """The options of the module's library, which Lake gives only for one of its files."""
        files = (
            path for target in self.layout.owner(module) for path in self.layout.files_of(target)
        )
        file = next((p for p in files if p.resolve() == p), self.root / "Unlisted.lean")
        return self._remembered(
            f"options-{sha256(os.fsencode(file))[:12]}",
            lambda: dict(self._setup_file(file, {"imports": [], "isModule": False})["options"]),
        )

    @cached_property
    def default_options(self) -> dict[str, Any]:
        return self._library_options(UNLISTED_MODULE)

    def sources(self, only: Collection[Path] | None = None) -> list[Path]:
        """The project's own files that a build reads: of `only` these Lean files, or of all."""
        modules = [path for path in self.layout.modules() if only is None or path in only]
        settings = [path for name in CONFIGURATION_FILES if (path := self.root / name).is_file()]
        declared = [
            *self.configuration.get("input_file", []),
            *self.configuration.get("input_dir", []),
        ]
        inputs = (Path(os.path.normpath(self.root / d.get("path", d["name"]))) for d in declared)
        data = [file for path in inputs for file in data_files.files_in(path, self.root)]
        if (lakefile := self.root / "lakefile.lean") in settings:
            data += data_files.read_by_lakefile(lakefile)
        reading = [p for p in only or modules if p.is_relative_to(self.root) and p.is_file()]
        data += (file for path in reading for file in data_files.read_by_module(path, self.root))
        return list(dict.fromkeys([*settings, *data, *modules]))

    def _packages(self) -> list[dict[str, Any]]:
        _ = self.search_path  # Lake has then checked the manifest, or written the first one
        return self._listed_packages()

    @cached_property
    def path_dependencies(self) -> dict[str, Project]:
        by_path = (package for package in self._packages() if package["type"] == "path")
        return {package["name"]: Project(self.root / package["dir"]) for package in by_path}

    @property
    def is_mathlib(self) -> bool:
        return self.configuration.get("name") == MATHLIB

    @cached_property
    def borrowed(self) -> frozenset[str]:
        """The dependencies by path that a run never copies: Mathlib, and what it depends on."""
        by_path = self.path_dependencies
        if self.is_mathlib or MATHLIB not in by_path:
            return frozenset(by_path if self.is_mathlib else ())
        return frozenset(by_path.keys() & {MATHLIB, *package_folders(by_path[MATHLIB].root)})

    @property
    def copied_dependencies(self) -> dict[str, Project]:
        return {n: each for n, each in self.path_dependencies.items() if n not in self.borrowed}

    def with_copied_dependencies(self) -> list[Project]:
        """The packages whose sources are read, watched and kept with a run."""
        return [self, *self.copied_dependencies.values()]

    def package_files(self) -> list[str]:
        """Every Lean file of the package, found without asking Lake."""
        files: list[str] = []
        for folder, folders, names in os.walk(self.root):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            files += (
                f"{folder}/{n}" for n in sorted(names) if n.endswith(".lean") or n in LAKEFILES
            )
        return files

    def borrowed_digest(self, name: str) -> str:
        """The hash of the sources of a dependency by path. It stands for a revision."""
        package = self.path_dependencies[name]
        files, start = package.package_files(), len(str(package.root))
        return remembered(
            self.root / STATE / f"digest-{sha256(name)[:12]}.json",
            files,
            lambda: hash_json([(file[start:], hash_file(Path(file))) for file in files]),
        )

    def revisions(self) -> dict[str, str]:
        """The revision of each dependency that comes from git."""
        return {p["name"]: p["rev"] for p in self._packages() if p["type"] != "path"}
