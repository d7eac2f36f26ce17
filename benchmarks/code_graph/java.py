"""The Java code graph on source releases from Debian.

    python -m benchmarks.code_graph.java edges|releases|seeded [PACKAGE ...]

Needs apt-get, and a JDK for javac and jdeps.
"""

import random
import re
import subprocess
import tempfile
from pathlib import Path

from benchmarks import sources
from benchmarks.code_graph import trials
from benchmarks.code_graph.harness import Edges, Scratch, agreement
from benchmarks.sources import SUITES

RELEASES = ("commons-io", "libcommons-compress-java", "guava-libraries")
# Their main code needs only the JDK, so javac can judge it.
COMPILED = ("commons-io", "libgoogle-gson-java")
QUICK = "-XX:TieredStopAtLevel=1"


def run(*command: str | Path, cwd: Path) -> str:
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


def main_code(source: Path) -> tuple[str, list[str]]:
    root = max(source.rglob("src/main/java"), key=lambda each: len(list(each.rglob("*.java"))))
    templates = root.with_name("java-templates")
    files = [each for top in (root, templates) for each in sorted(top.rglob("*.java")) if "-" not in each.stem]
    return root.relative_to(source).as_posix(), [each.relative_to(source).as_posix() for each in files]


def javac_names(source: Path, files: list[str]) -> list[list[str]]:
    oracle = Path(__file__).with_name("JavacOracle.java").resolve()
    return [
        line.split("\t")
        for line in run("java", QUICK, "-Dfile.encoding=UTF-8", oracle, *files, cwd=source).splitlines()
    ]


def jdeps_edges(source: Path, files: list[str]) -> Edges:
    with tempfile.TemporaryDirectory() as classes:
        run("javac", f"-J{QUICK}", "-nowarn", "-encoding", "UTF-8", "-d", classes, *files, cwd=source)
        report = run("jdeps", f"-J{QUICK}", "-v", "-filter:none", classes, cwd=source)
    homes = {re.sub(r".*?/java(?:-templates)?/", "", each, count=1)[:-5].replace("/", "."): each for each in files}

    def home(name: str) -> str | None:
        """A nested class is Outer$Inner, and an outer class's own name may have dollars too."""
        ends = [len(name), *(at for at in reversed(range(len(name))) if name[at] == "$")]
        return next((homes[name[:end]] for end in ends if name[:end] in homes), None)

    pairs = {(home(one), home(other)) for one, other in re.findall(r"(?m)^\s+(\S+)\s+-> (\S+)", report)}
    return {(one, other) for one, other in pairs if one and other and one != other}


def edges(scratch: Scratch, package: str) -> None:
    source = sources.debian(package)
    tree, (_, files) = scratch.tree(source), main_code(source)
    ours = {each for each in scratch.edges(tree) if set(each) <= set(files)}
    print(sources.debian_title(package))
    compiled = jdeps_edges(source, files)
    named = {(user, home) for user, home, kind, *_ in javac_names(source, files) if kind == "TYPE"}
    print(f"against jdeps: {agreement(ours, compiled)}")
    print(f"against jdeps and the types that javac binds in the source: {agreement(ours, compiled | named)}")


def releases(scratch: Scratch, package: str) -> None:
    trees = [scratch.tree(sources.debian(package, suite)) for suite in SUITES]
    trials.compare(scratch, sources.debian_title(package, *SUITES), *trees)


def seeded(scratch: Scratch, package: str) -> None:
    source = sources.debian(package)
    root, files = main_code(source)
    tally, users = trials.Tally(scratch, source / root), dict[tuple[str, ...], list[str]]()
    for user, *definition, namesakes in javac_names(source, files):
        # The loss of a member whose name a supertype has too may break nothing.
        is_written = definition[0].startswith(f"{root}/") and int(definition[-1]) > 0
        if is_written and definition[1] != "CONSTRUCTOR" and namesakes != "inherited":
            users.setdefault((*definition, namesakes), []).append(user.removeprefix(f"{root}/"))
    for number, definition in enumerate(random.Random(0).sample(sorted(users), trials.SEEDS)):
        path, kind, name, start, end, namesakes = definition
        text = (source / path).read_bytes().decode()
        how = "removed" if number % 2 and namesakes == "none" else "renamed"
        if how == "renamed":
            text = re.sub(rf"\b{name}\b", f"{name}Renamed", text)
        else:
            units = text.encode("utf-16-le")  # as javac counts
            text = (units[: 2 * int(start)] + units[2 * int(end) :].removeprefix(b",\0")).decode("utf-16-le")
        tally.seed(kind.lower(), name, path.removeprefix(f"{root}/"), text.encode())
    tally.report(package)


if __name__ == "__main__":
    trials.main(__doc__, edges=(edges, COMPILED), releases=(releases, RELEASES), seeded=(seeded, COMPILED))
