"""The JavaScript and TypeScript code graph on npm packages that ship their sources.

    python benchmarks/code_graph/javascript.py edges|releases|seeded [PACKAGE ...] [--folder DIR]

Needs node and npm.
"""

import json
import subprocess
import tarfile
from pathlib import Path
from typing import Any

import trials
from harness import Scratch, agreement

TYPESCRIPT = "5.9.3"
# Two releases, and the folder of the sources. Compiled output is left out, as it is from a repository.
RELEASES = {
    "rxjs": ("7.5.0", "7.8.1", "src"),
    "effect": ("3.10.0", "3.12.0", "src"),
    "zod": ("3.25.76", "4.1.12", "src"),
    "@tanstack/query-core": ("5.20.1", "5.62.0", "src"),
    "ra-core": ("4.16.0", "5.4.0", "src"),
    "svelte": ("5.0.0", "5.16.0", "src"),
    "eslint": ("8.57.0", "9.15.0", "lib"),
    "webpack": ("5.90.0", "5.97.1", "lib"),
    "fastify": ("4.28.1", "5.2.0", "lib"),
}
COMPARED = ("rxjs", "effect", "ra-core", "svelte", "eslint", "webpack")
SEEDED = ("rxjs", "ra-core", "svelte", "eslint", "webpack", "fastify")


def fetch(folder: Path, package: str, version: str) -> Path:
    place = folder / f"{package.replace('/', '-')}-{version}"
    if not place.exists():
        command = ["npm", "pack", "--silent", f"{package}@{version}"]
        name = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()
        with tarfile.open(folder / name) as archive:
            kept = [each for each in archive if not each.name.startswith("package/dist/")]
            archive.extractall(place, kept, filter="data")
    return place / "package"


def ask_compiler(folder: Path, package: str) -> tuple[Path, dict[str, Any]]:
    _, version, inside = RELEASES[package]
    source, compiler = fetch(folder, package, version), fetch(folder, "typescript", TYPESCRIPT)
    command = ["node", Path(__file__).with_name("tsc_oracle.cjs"), compiler, source, inside]
    return source, json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def edges(folder: Path, scratch: Scratch, package: str) -> None:
    source, answer = ask_compiler(folder, package)
    files = set(answer["files"])
    ours = {each for each in scratch.edges(scratch.tree(source)) if each[0] in files}
    print(f"{source.parent.name}: {agreement(ours, {(one, other) for one, other in answer['edges'] if one != other})}")


def releases(folder: Path, scratch: Scratch, package: str) -> None:
    old, new, _ = RELEASES[package]
    trials.compare(scratch, f"{package} {old} to {new}", fetch(folder, package, old), fetch(folder, package, new))


def seeded(folder: Path, scratch: Scratch, package: str) -> None:
    source, answer = ask_compiler(folder, package)
    trials.seed(scratch, source.parent.name, source, answer["names"])


if __name__ == "__main__":
    modes = {"edges": (edges, COMPARED), "releases": (releases, tuple(RELEASES)), "seeded": (seeded, SEEDED)}
    trials.main(__doc__, "javascript", modes)
