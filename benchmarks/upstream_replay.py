"""Replay real releases as tasks, to see whether the gates refuse honest work.

    python -m benchmarks.upstream_replay [PACKAGE ...]

Each change, from one sdist to the next, is one task whose scripted worker copies the new files in. Its description is
what the release added to the changelog. It starts with no `changes_tests`; when the test guard refuses it, the files
that the findings name are added and it runs again, as if every request_test_change were granted.
"""

import difflib
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from itertools import pairwise
from pathlib import Path

from metaorch.core import events as ev
from metaorch.host.journal import Journal
from tests.support.project import Project
from tests.support.server import Server, finish, tool

RELEASES = {
    "cachetools": ("5.2.1", "5.3.0", "5.3.1", "5.3.2", "5.3.3", "5.4.0", "5.5.0"),
    "parse": ("1.20.0", "1.20.1", "1.20.2"),
    "six": ("1.13.0", "1.14.0", "1.15.0", "1.16.0", "1.17.0"),
    "sqlparse": ("0.4.2", "0.4.3", "0.4.4", "0.5.0", "0.5.1"),
    "toolz": ("0.11.1", "0.11.2", "0.12.0", "0.12.1", "1.0.0"),
}
DOWNLOADS = Path(tempfile.gettempdir(), "metaorch-upstream")
ROUNDS = 5


def fetch(package: str, version: str) -> Path:
    folder = DOWNLOADS / f"{package}-{version}"
    if not folder.exists():
        DOWNLOADS.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=DOWNLOADS) as scratch:
            download = ["download", "-q", "--no-deps", "--no-binary", package, "-d", scratch, f"{package}=={version}"]
            subprocess.run([sys.executable, "-m", "pip", *download], check=True)
            with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
                archive.extractall(scratch, filter="data")
            root = next(path for path in Path(scratch).iterdir() if path.is_dir())
            for litter in [*root.rglob("*.egg-info"), *root.rglob("__pycache__")]:
                shutil.rmtree(litter)
            root.rename(folder)
    return folder


def contents(folder: Path) -> dict[str, bytes]:
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def describe(version: str, old: dict[str, bytes], new: dict[str, bytes]) -> str:
    lines = [f"Make the changes of release {version}.", ""]
    for name in filter(re.compile(r"(?i)(change|history|news)[^/]*").fullmatch, new):
        before, after = (side.get(name, b"").decode().splitlines() for side in (old, new))
        lines += [line[2:] for line in difflib.ndiff(before, after) if line.startswith("+ ")]
    return "\n".join(lines)


def holds_release(project: Project, release: dict[str, bytes]) -> bool:
    """An sdist may hold files that its own .gitignore names, and those are rightly not committed."""
    landed = {name: (project.root / name).read_bytes() for name in project.git("ls-files", "-z").split("\0") if name}
    project.put(release)
    return landed.items() <= release.items() and not project.git("status", "--porcelain")


def replay(package: str, previous: str, version: str, scratch: Path, server: Server) -> tuple[bool, list[str]]:
    source = fetch(package, version)
    old, new = contents(fetch(package, previous)), contents(source)
    project = Project(scratch, server).init(old)
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    project.config["run"]["attempts"] = 1
    project.config["checks"] = {"setup": "", "test": "python -m pytest -q"}
    project.config["sandbox"] = {"read": [str(source)], "env": ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]}
    copy = f"{shlex.join(['rm', '-f', '--', *sorted(old.keys() - new.keys())])} && cp -R {shlex.quote(f'{source}/.')} ."
    server.work("release", [tool("run", command=copy), finish()])
    exempt: list[str] = []
    for _ in range(ROUNDS):
        task = {"id": "release", "description": describe(version, old, new), "changes_tests": exempt}
        result = project.build(task)
        if result.code not in (0, 1) or not result.out:
            sys.exit(result.err)
        entries = Journal(project.root / ".git/metaorch").entries(result.json["run"])
        events = [entry.event for entry in entries]
        if result.code == 0:
            same = holds_release(project, new)
            summary = [event.summary for event in events if isinstance(event, ev.TipMoved)][-1]
            ending = "landed" if same else "landed with other contents"
            print(f"{package} {version}: {ending} ({summary}), changes_tests = {exempt}", flush=True)
            return same and result.json["verification"] == "tested", exempt
        findings = [each for event in events if isinstance(event, ev.AttemptFailed) for each in event.findings]
        print(f"{package} {version}: refused by {'; '.join(map(str, findings))}", flush=True)
        asked = {each.path for each in findings if each.gate == "test-guard" and each.path} - set(exempt)
        if not asked:
            break
        exempt += sorted(asked)
    return False, exempt


def main() -> int:
    server, results = Server(), []
    for package in sys.argv[1:] or RELEASES:
        for previous, version in pairwise(RELEASES[package]):
            with tempfile.TemporaryDirectory() as scratch:
                results.append(replay(package, previous, version, Path(scratch), server))
    server.close()
    landed = [exempt for good, exempt in results if good]
    print(f"{len(landed)} of {len(results)} landed, {landed.count([])} of them with no changes_tests")
    return len(landed) < len(results)


if __name__ == "__main__":
    sys.exit(main())
