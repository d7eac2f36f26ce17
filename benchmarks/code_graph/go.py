"""The Go code graph on Debian's library sources, and on the sources of Go's own commands.

    python benchmarks/code_graph/go.py edges|releases|seeded [PACKAGE ...] [--folder DIR]

Needs Debian's apt-get and dpkg-deb, and micromamba.
"""

import json
import os
import subprocess
from pathlib import Path

import trials
from harness import Scratch, agreement

GO = "1.24.13"
SUITES = ("bookworm", "trixie")
LIBRARIES = {
    "x/net": ("golang-golang-x-net-dev", "golang.org/x/net"),
    "x/tools": ("golang-golang-x-tools-dev", "golang.org/x/tools"),
    "prometheus": ("golang-github-prometheus-client-golang-dev", "github.com/prometheus/client_golang"),
    "go-git": ("golang-github-go-git-go-git-dev", "github.com/go-git/go-git"),
}
COMPARED = ("x/tools", "cmd")
SEEDED = ("x/net", "prometheus", "go-git")


def toolchain(folder: Path) -> Path:
    place = folder / f"go-{GO}"
    if not place.exists():
        subprocess.run(["micromamba", "create", "-qy", "-p", place, "-c", "conda-forge", f"go-nocgo={GO}"], check=True)
    return place.resolve() / "go"


def apt(folder: Path, *words: str) -> None:
    """With lists of its own, so that the machine's stay as they are."""
    settings = {"Etc::SourceList": folder / "sources.list", "Etc::SourceParts": "-", "State::Lists": folder / "lists"}
    options = [f"-oDir::{name}={value}" for name, value in (settings | {"Cache": folder}).items()]
    subprocess.run(["apt-get", "-qq", *options, *words], cwd=folder, check=True)


def fetch(folder: Path, package: str, release: int) -> Path:
    if package == "cmd":
        return toolchain(folder) / "src/cmd"
    (name, module), suite = LIBRARIES[package], SUITES[release]
    place = folder / suite / name
    if not (folder / "lists").exists():
        (folder / "lists/partial").mkdir(parents=True)
        key = "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
        lines = (f"deb {key} http://deb.debian.org/debian {each} main\n" for each in SUITES)
        (folder / "sources.list").write_text("".join(lines))
        apt(folder, "update")
    if not place.exists():
        apt(folder, "download", f"{name}/{suite}")
        place.parent.mkdir(exist_ok=True)
        archive = next(folder.glob(f"{name}_*.deb"))
        subprocess.run(["dpkg-deb", "-x", archive, place], check=True)
        archive.unlink()
    return place / "usr/share/gocode/src" / module


def go(folder: Path, where: Path, *words: str | Path, stdin: str = "") -> str:
    root = toolchain(folder)
    env = {"GOROOT": str(root), "GOCACHE": str(folder / "cache"), "GOPROXY": "off", "GOTOOLCHAIN": "local"}
    env |= {"CGO_ENABLED": "0", "GOFLAGS": "", "GOMODCACHE": str(folder / "modules")}
    command = [root.parent / "bin/go", *words]
    return subprocess.run(
        command, cwd=where, env=os.environ | env, input=stdin, text=True, check=True, stdout=-1
    ).stdout


def listing(folder: Path, source: Path) -> str:
    """Dependencies are not fetched, so the module is listed under a go.mod that requires none."""
    if source.name == "cmd":
        return go(folder, source, "list", "-e", "-json", "./...")
    lines = (source / "go.mod").read_text().splitlines(keepends=True)
    (folder / "alone.mod").write_text("".join(line for line in lines if line.startswith(("module ", "go "))))
    return go(folder, source, "list", "-e", "-json", f"-modfile={folder / 'alone.mod'}", "./...")


def edges(folder: Path, scratch: Scratch, package: str) -> None:
    """From a package's folder to a file, among the files that this platform builds."""
    source = fetch(folder, package, 1)
    packages = json.loads("[" + listing(folder, source).replace("\n}\n{", "\n},{") + "]")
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


def releases(folder: Path, scratch: Scratch, package: str) -> None:
    trials.compare(scratch, package, fetch(folder, package, 0), fetch(folder, package, 1))


def seeded(folder: Path, scratch: Scratch, package: str) -> None:
    source = fetch(folder, package, 1)
    oracle = Path(__file__).resolve().with_name("types_oracle.go")
    names = json.loads(go(folder, folder, "run", oracle, stdin=listing(folder, source)))
    trials.seed(scratch, package, source, [each | {"path": os.path.relpath(each["path"], source)} for each in names])


if __name__ == "__main__":
    modes = {"edges": (edges, COMPARED), "releases": (releases, tuple(LIBRARIES)), "seeded": (seeded, SEEDED)}
    trials.main(__doc__, "go", modes)
