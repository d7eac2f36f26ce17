"""Release diffs, seeded breaks and the command line, for every language."""

import argparse
import random
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from benchmarks.code_graph.harness import Scratch
from metaorch.gates import references

SEEDS = 40

Measure = Callable[[Scratch, str], None]


class Tally:
    """Seeded breaks of one tree, and how many of each kind the references gate catches."""

    def __init__(self, scratch: Scratch, source: Path) -> None:
        self._scratch, self._tree = scratch, scratch.tree(source)
        self.tried, self._caught = Counter[str](), Counter[str]()

    def seed(self, kind: str, name: str, path: str, content: bytes) -> None:
        """It is caught if a finding in another file names it."""
        scratch = self._scratch
        found = references.check(scratch.git, scratch.index, self._tree, scratch.edited(self._tree, {path: content}))
        hit = any(each.path != path and name in each.message for each in found)
        self.tried[kind] += 1
        self._caught[kind] += hit
        if not hit:
            print(f"  missed: {kind} {name} in {path}")

    def report(self, title: str) -> None:
        kinds = (f"{kind} {self._caught[kind]}/{self.tried[kind]}" for kind in sorted(self.tried))
        print(f"{title}: {', '.join(kinds)}")


def compare(scratch: Scratch, title: str, before: str, after: str) -> None:
    found = scratch.findings(before, after)
    print(f"{title}: {len(scratch.git.changes(before, after))} files changed, {len(found)} findings")
    for finding in found:
        print(f"  {finding.gate} {finding.path}:{finding.line} {finding.message}")


def seed(scratch: Scratch, title: str, source: Path, names: list[dict[str, Any]]) -> None:
    """Each name has its `path`, the ends of its `mentions` there, and the `spans` that declare it."""
    tally, names = Tally(scratch, source), sorted(names, key=lambda each: (each["path"], each["name"]))
    for number, each in enumerate(random.Random(0).sample(names, min(SEEDS, len(names)))):
        content = (source / each["path"]).read_bytes()
        kind = "removed" if number % 2 and each["spans"] else "renamed"
        edits = [(*span, b"") for span in each["spans"]]
        if kind == "renamed":
            edits = [(end, end, b"Renamed") for end in each["mentions"]]
        for start, end, text in sorted(set(edits), reverse=True):
            content = content[:start] + text + content[end:]
        tally.seed(kind, each["name"], each["path"], content)
    tally.report(title)


def main(description: str, **modes: tuple[Measure, Sequence[str]]) -> None:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mode", choices=modes)
    parser.add_argument("packages", nargs="*")
    options = parser.parse_args()
    measure, usual = modes[options.mode]
    for package in options.packages or usual:
        with tempfile.TemporaryDirectory() as scratch:
            measure(Scratch(Path(scratch, "repository")), package)
