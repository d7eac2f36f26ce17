"""Release diffs and seeded breaks, for languages whose compiler lists the names that other files use."""

import argparse
import random
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from harness import Scratch

from metaorch.gates import references

SEEDS = 40

Measure = Callable[[Path, Scratch, str], None]


def compare(scratch: Scratch, title: str, old: Path, new: Path) -> None:
    before, after = scratch.tree(old), scratch.tree(new)
    found = scratch.findings(before, after)
    print(f"{title}: {len(scratch.git.changes(before, after))} files changed, {len(found)} findings")
    for finding in found:
        print(f"  {finding.gate} {finding.path}:{finding.line} {finding.message}")


def seed(scratch: Scratch, title: str, source: Path, names: list[dict[str, Any]]) -> None:
    """Each name has its `path`, the ends of its `mentions` there, and the `spans` that declare it."""
    tree, tried, caught = scratch.tree(source), Counter(), Counter()
    names = sorted(names, key=lambda each: (each["path"], each["name"]))
    for number, each in enumerate(random.Random(0).sample(names, min(SEEDS, len(names)))):
        path, name, content = each["path"], each["name"], (source / each["path"]).read_bytes()
        kind = "removed" if number % 2 and each["spans"] else "renamed"
        edits = [(*span, b"") for span in each["spans"]]
        if kind == "renamed":
            edits = [(end, end, b"Renamed") for end in each["mentions"]]
        for start, end, text in sorted(set(edits), reverse=True):
            content = content[:start] + text + content[end:]
        found = references.check(scratch.git, scratch.index, tree, scratch.edited(tree, {path: content}))
        hit = any(f"`{name}`" in finding.message for finding in found)
        tried[kind] += 1
        caught[kind] += hit
        if not hit:
            print(f"  missed: {kind} {name} in {path}")
    print(f"{title}: " + ", ".join(f"{kind} {caught[kind]}/{tried[kind]}" for kind in sorted(tried)))


def main(description: str, language: str, modes: Mapping[str, tuple[Measure, Sequence[str]]]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("mode", choices=modes)
    parser.add_argument("packages", nargs="*")
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), f"metaorch-{language}-graph"))
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    measure, usual = modes[options.mode]
    for package in options.packages or usual:
        with tempfile.TemporaryDirectory() as scratch:
            measure(options.folder.resolve(), Scratch(Path(scratch, "repository")), package)
