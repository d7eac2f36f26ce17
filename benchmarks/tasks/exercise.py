"""A task: its starting repository, built from upstream, and the hidden tests that score a solution."""

import ast
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from uv import find_uv_bin

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Benchmark"), ("EMAIL", "benchmark@example.test"))
}


@dataclass(frozen=True)
class Task:
    name: str
    kind: str  # "library" starts from the commit without function bodies; "feature" and "bug" from its parent
    repository: str
    commit: str
    request: str
    package: str = ""
    requirements: list[str] = field(default_factory=list)
    held_back: bool = False


@dataclass(frozen=True)
class Score:
    passed: int  # hidden tests
    hidden: int
    broken: int  # the other tests that pass upstream

    @property
    def right(self) -> bool:
        return self.passed == self.hidden and not self.broken


def catalogue() -> dict[str, Task]:
    tables = tomllib.loads(Path(__file__).with_name("tasks.toml").read_text(encoding="utf-8"))
    return {name: Task(name, **table) for name, table in tables.items()}


def git(folder: Path, *args: str | Path) -> str:
    return subprocess.check_output(["git", *args], cwd=folder, env=os.environ | IDENTITY, text=True).strip()


class Exercise:
    """Built once, in `folder`, which no side is shown."""

    def __init__(self, task: Task, folder: Path, source: str) -> None:
        self.task, self.start, self.venv = task, folder / "start", folder / "venv"
        self._upstream = folder / "upstream"
        self.python = self.venv / "bin/python" if task.requirements else Path(sys.executable)
        if not (record := folder / "tests.json").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            record.write_text(json.dumps(self._build(source)))
        self._hidden, self._kept = map(set, json.loads(record.read_text()))

    def score(self, solution: Path) -> Score:
        """A test fails only if it does so twice."""
        passing = self._passing(solution)
        if not passing >= self._hidden | self._kept:
            passing |= self._passing(solution)
        return Score(len(self._hidden & passing), len(self._hidden), len(self._kept - passing))

    def _build(self, source: str) -> tuple[list[str], list[str]]:
        task, folder = self.task, self.start.parent
        owner, _, name = task.repository.partition("/")
        git(folder, "clone", "-q", "--no-checkout", source.format(owner=owner, name=name), self._upstream)
        git(self._upstream, "checkout", "-q", task.commit if task.kind == "library" else f"{task.commit}^")
        shutil.copytree(self._upstream, self.start, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        git(self._upstream, "checkout", "-q", task.commit)
        removed: set[str] = set()
        if task.kind == "library":
            for file in (self.start / task.package).rglob("*.py"):
                file.write_text(without_bodies(file.read_text()))
            for file in sorted((self.start / "tests").rglob("test_*.py")):
                text, names = without_every_other_test(file.read_text())
                file.write_text(text)
                removed |= {f"{file.stem}::{name}" for name in names}
        # A history of its own, since upstream's holds the answer.
        git(self.start, "init", "-q", "-b", "main")
        git(self.start, "add", "--force", ".")
        git(self.start, "commit", "-q", "-m", "Import the project")
        if task.requirements:
            subprocess.run([find_uv_bin(), "venv", "-q", "--python", sys.executable, self.venv], check=True)
            subprocess.run([find_uv_bin(), "pip", "install", "-q", "-p", self.venv, *task.requirements], check=True)
            # The project is read from PYTHONPATH and never built. Its tests may still ask for its version.
            [packages] = self.venv.glob("lib/*/site-packages")
            (metadata := packages / f"{name}-0.dist-info").mkdir()
            (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 0\n")
        right, before = self._passing(self._upstream), self._passing(self.start)
        right &= self._passing(self._upstream)  # a test may be flaky, or have the time in its name
        hidden = {test for test in right - before if task.kind != "library" or _is_among(test, removed)}
        if not hidden:
            raise SystemExit(f"{task.name}: no upstream test tells the solution from the start.")
        return sorted(hidden), sorted(right - hidden)

    def _passing(self, solution: Path) -> set[str]:
        """Upstream's tests, in place of whatever the solution has."""
        with tempfile.TemporaryDirectory() as scratch:
            copy, report = Path(scratch, "project"), Path(scratch, "report.xml")
            shutil.copytree(
                solution, copy, symlinks=True, ignore=shutil.ignore_patterns(".git", ".venv", "__pycache__")
            )
            shutil.rmtree(copy / "tests", ignore_errors=True)
            shutil.copytree(self._upstream / "tests", copy / "tests")
            pytest = [
                self.python,
                "-m",
                "pytest",
                "-q",
                "tests",
                f"--junitxml={report}",
                "--continue-on-collection-errors",
            ]
            subprocess.run(["timeout", "600", *pytest], cwd=copy, env=self.environment(copy), capture_output=True)
            cases = ElementTree.parse(report).iter("testcase") if report.exists() else ()
            return {
                f"{case.get('classname')}::{case.get('name')}"
                for case in cases
                if not any(child.tag in ("failure", "error", "skipped") for child in case)
            }

    def environment(self, project: Path) -> dict[str, str]:
        path = f"{self.python.parent}{os.pathsep}{os.environ['PATH']}"
        return {"PATH": path, "PYTHONPATH": f"{project / 'src'}{os.pathsep}{project}", "LANG": "C.UTF-8"}


def without_bodies(source: str) -> str:
    lines = source.splitlines(keepends=True)
    for node in reversed(_outermost_functions(ast.parse(source))):
        body = node.body[1:] if ast.get_docstring(node) else node.body
        is_declaration = len(body) == 1 and ast.unparse(body[0]).startswith(("...", "pass", "raise NotImplemented"))
        if body and not is_declaration and body[0].lineno > node.lineno:
            # Comments above the first statement would give the body away.
            first = min([body[0].lineno, *(mark.lineno for mark in getattr(body[0], "decorator_list", ()))]) - 1
            while lines[first - 1].strip().startswith("#") or not lines[first - 1].strip():
                first -= 1
            lines[first : node.end_lineno] = [" " * body[0].col_offset + "raise NotImplementedError\n"]
    return "".join(lines)


def without_every_other_test(source: str) -> tuple[str, list[str]]:
    lines = source.splitlines(keepends=True)
    tests = [node for node in _outermost_functions(ast.parse(source)) if node.name.startswith("test")][1::2]
    for node in reversed(tests):
        first = min(each.lineno for each in (node, *node.decorator_list)) - 1
        while not lines[first - 1].strip():
            first -= 1
        is_whole_class = lines[first - 1].startswith("class ")
        lines[first : node.end_lineno] = ["    pass\n"] if is_whole_class else []
    return "".join(lines), [node.name for node in tests]


def _outermost_functions(scope: ast.AST) -> list[ast.FunctionDef | ast.AsyncFunctionDef]:
    children = ast.iter_child_nodes(scope)
    return [
        each for node in children for each in ([node] if isinstance(node, _FUNCTIONS) else _outermost_functions(node))
    ]


def _is_among(test: str, removed: set[str]) -> bool:
    place, _, name = test.partition("::")
    return any(f"{part}::{name.partition('[')[0]}" in removed for part in place.split("."))
