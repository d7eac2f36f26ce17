"""The Go code graph on Debian's library sources, and on the sources of Go's own commands.

    python -m benchmarks.code_graph.go edges|releases|seeded [PACKAGE ...]

Needs Debian's apt-get and dpkg-deb, and micromamba.
"""

import json
import os
import subprocess
from pathlib import Path

from benchmarks import sources
from benchmarks.code_graph import trials
from benchmarks.code_graph.harness import Scratch, agreement
from benchmarks.sources import DOWNLOADS, SUITES

GO = "1.24.13"
# Source packages: Debian's -dev packages leave out nested modules' go.mod files.
LIBRARIES = {
    "x/net": "golang-golang-x-net",
    "x/tools": "golang-golang-x-tools",
    "prometheus": "golang-github-prometheus-client-golang",
    "go-git": "golang-github-go-git-go-git",
    "grpc": "golang-google-grpc",
    "cobra": "golang-github-spf13-cobra",
}
RELEASES = ("x/net", "x/tools", "go-git", "grpc", "cobra")
COMPARED = ("x/tools", "cmd", "grpc")
SEEDED = ("x/net", "prometheus", "go-git", "grpc")


def toolchain() -> Path:
    place = DOWNLOADS / f"go-{GO}"
    if not place.exists():
        subprocess.run(["micromamba", "create", "-qy", "-p", place, "-c", "conda-forge", f"go-nocgo={GO}"], check=True)
    return place.resolve() / "go"


def fetch(package: str, suite: str = SUITES[-1]) -> Path:
    return toolchain() / "src/cmd" if package == "cmd" else sources.debian(LIBRARIES[package], suite)


def go(where: Path, *words: str | Path, stdin: str = "") -> str:
    root = toolchain()
    env = {"GOROOT": str(root), "GOCACHE": str(DOWNLOADS / "cache"), "GOPROXY": "off", "GOTOOLCHAIN": "local"}
    env |= {"CGO_ENABLED": "0", "GOFLAGS": "", "GOMODCACHE": str(DOWNLOADS / "modules")}
    command = [root.parent / "bin/go", *words]
    return subprocess.run(
        command, cwd=where, env=os.environ | env, input=stdin, text=True, check=True, stdout=subprocess.PIPE
    ).stdout


def listing(source: Path) -> str:
    """Dependencies are not fetched, so the module is listed under a go.mod that requires none."""
    if source.name == "cmd":
        return go(source, "list", "-e", "-json", "-pgo=off", "./...")
    lines = (source / "go.mod").read_text().splitlines(keepends=True)
    (DOWNLOADS / "alone.mod").write_text("".join(line for line in lines if line.startswith(("module ", "go "))))
    return go(source, "list", "-e", "-json", f"-modfile={DOWNLOADS / 'alone.mod'}", "./...")


def edges(scratch: Scratch, package: str) -> None:
    """From a package's folder to a file, among the files that this platform builds."""
    source = fetch(package)
    packages = json.loads("[" + listing(source).replace("\n}\n{", "\n},{") + "]")
    by_path = {each["ImportPath"]: each for each in packages}

    def files(each: dict, *kinds: str) -> list[str]:
        return [Path(each["Dir"], name).relative_to(source).as_posix() for kind in kinds for name in each.get(kind, ())]

    theirs, built = set(), set()
    for each in packages:
        own = files(each, "GoFiles", "TestGoFiles", "XTestGoFiles")
        built.update(own)
        imported = (path for kind in ("Imports", "TestImports", "XTestImports") for path in each.get(kind, ()))
        targets = (file for path in imported if path in by_path for file in files(by_path[path], "GoFiles"))
        theirs.update((os.path.dirname(own[0]), target) for target in targets)
    ours = {
        (os.path.dirname(one), other) for one, other in scratch.edges(scratch.tree(source)) if {one, other} <= built
    }
    print(f"{package}: {agreement(ours, theirs)}")


def releases(scratch: Scratch, package: str) -> None:
    trees = [scratch.tree(fetch(package, suite)) for suite in SUITES]
    trials.compare(scratch, sources.debian_title(LIBRARIES[package], *SUITES), *trees)


def seeded(scratch: Scratch, package: str) -> None:
    source = fetch(package)
    oracle = Path(__file__).resolve().with_name("types_oracle.go")
    names = json.loads(go(DOWNLOADS, "run", oracle, stdin=listing(source)))
    trials.seed(scratch, package, source, [each | {"path": os.path.relpath(each["path"], source)} for each in names])


if __name__ == "__main__":
    trials.main(__doc__, edges=(edges, COMPARED), releases=(releases, RELEASES), seeded=(seeded, SEEDED))
