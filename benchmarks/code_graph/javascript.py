"""The JavaScript and TypeScript code graph on npm packages that ship their sources.

    python -m benchmarks.code_graph.javascript edges|releases|seeded [PACKAGE ...]

Needs node and npm.
"""

import json
import subprocess
from pathlib import Path
from typing import Any

from benchmarks import sources
from benchmarks.code_graph import trials
from benchmarks.code_graph.harness import Scratch, agreement

TYPESCRIPT = "5.9.3"
# Two releases, and the folder of the sources.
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
    "mobx": ("6.6.0", "6.13.5", "src"),
    "mongoose": ("7.6.0", "8.8.0", "lib"),
    "express": ("4.18.2", "5.0.1", "lib"),
    "axios": ("0.27.2", "1.7.7", "lib"),
    "immer": ("9.0.21", "10.1.1", "src"),
    "preact": ("10.11.0", "10.24.0", "src"),
    "redux": ("4.2.1", "5.0.1", "src"),
    "knex": ("2.4.0", "3.1.0", "lib"),
}
COMPARED = ("rxjs", "effect", "ra-core", "svelte", "eslint", "webpack", "mobx", "mongoose")
SEEDED = ("rxjs", "ra-core", "svelte", "eslint", "fastify", "mobx")


def ask_compiler(package: str) -> tuple[Path, dict[str, Any]]:
    _, version, inside = RELEASES[package]
    source, compiler = sources.npm(package, version), sources.npm("typescript", TYPESCRIPT)
    command = ["node", Path(__file__).with_name("tsc_oracle.cjs"), compiler, source, inside]
    return source, json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def edges(scratch: Scratch, package: str) -> None:
    source, answer = ask_compiler(package)
    files = set(answer["files"])
    ours = {each for each in scratch.edges(scratch.tree(source)) if each[0] in files}
    print(f"{source.parent.name}: {agreement(ours, {(one, other) for one, other in answer['edges'] if one != other})}")


def releases(scratch: Scratch, package: str) -> None:
    old, new, _ = RELEASES[package]
    trees = (scratch.tree(sources.npm(package, version)) for version in (old, new))
    trials.compare(scratch, f"{package} {old} to {new}", *trees)


def seeded(scratch: Scratch, package: str) -> None:
    source, answer = ask_compiler(package)
    trials.seed(scratch, source.parent.name, source, answer["names"])


if __name__ == "__main__":
    trials.main(__doc__, edges=(edges, COMPARED), releases=(releases, tuple(RELEASES)), seeded=(seeded, SEEDED))
