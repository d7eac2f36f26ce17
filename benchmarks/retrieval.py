"""Given a real change's description, how often are its files in the top 10?

    python -m benchmarks.retrieval [--vectors] [PACKAGE ...]

The changes are the patch series of Debian 12 source packages, fetched with apt-get; the tree is the unpatched release.
A description is the patch's header without its diffstat, links and sign-offs. The baseline is FTS5 with one row a
file, Porter stemming and BM25, asked for any word of the description. --vectors needs the `embeddings` extra.
"""

import argparse
import re
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import sources
from metaorch.code import languages, ranking
from metaorch.code.index import Index
from metaorch.code.retrieval import Retriever, passages
from metaorch.host.git import Git
from metaorch.llm.embeddings import embedder

# The ranking's weights were chosen on the first group only.
GROUPS = {
    "tuning": ("jinja2", "runc", "containerd", "keystone", "pillow"),
    "held out": ("python-django", "netty", "mercurial", "cargo", "jetty9"),
}
OFF_TOPIC = (
    "chocolate cake recipe with almonds",
    "Which planets have rings, and how were they formed?",
    "Book a table for four at an Italian restaurant on Friday evening",
    "Train a convolutional network to recognise birds from their songs",
    "Calculate the monthly mortgage payment from the interest rate and the deposit",
    "Draw the chess board and animate the knight's moves",
    "Add a shopping cart with coupons, loyalty points and gift cards, and email the customer an invoice",
    "给购物车添加优惠券功能",
)
TOP = 10
Results = dict[str, list[tuple[float, ...]]]  # by method, a row for each change
_FIELD = re.compile(
    r"(?im)^(?:From|Date|Author|Origin|Bug[\w-]*|Forwarded|Last-Updated?|Applied-Upstream|[\w-]+-by|MIME-Version"
    r"|Content-[\w-]+)[: ].*$|^(?:Subject|Description):|https?://\S+|\[PATCH[^]]*\]|\(cherry picked.*"
)


def fetch(package: str) -> Path:
    folder = sources.DOWNLOADS / f"{package}-unpatched"
    if not folder.exists():
        with tempfile.TemporaryDirectory() as scratch:
            quietly = {"cwd": scratch, "check": True, "capture_output": True}
            sources.apt("bookworm", Path(scratch), "source", "--download-only", package)
            subprocess.run(["dpkg-source", "--skip-patches", "-x", *Path(scratch).glob("*.dsc"), "tree"], **quietly)
            git = Git(Path(scratch, "tree"))
            git("init", "-q")
            git("add", "-A", "-f")
            git("rm", "-rq", "--cached", "debian")  # the answers
            git.move("HEAD", git.commit(git("write-tree"), None, package))
            git.folder.rename(folder)
    return folder


def changes(folder: Path, paths: set[str]) -> Iterator[tuple[str, set[str]]]:
    """Those that have a description, and change a source file that the release has."""
    for line in (folder / "debian/patches/series").read_text().splitlines():
        if name := line.partition("#")[0].split():
            patch = (folder / "debian/patches" / name[0]).read_text(errors="replace")
            header = re.split(r"(?m)^(?:---|diff |Index: )", patch)[0]
            description = " ".join(_FIELD.sub("", header).split())
            files = set(re.findall(r"(?m)^\+\+\+ [^/\s]+/(\S+)", patch)) & paths
            if len(description.split()) >= 3 and any(map(languages.of, files)):
                yield description, files


def plain(git: Git) -> Callable[[str], list[str]]:
    files = {path: entry.blob for path, entry in git.files("HEAD").items() if passages.quotable(path, entry)}
    blobs, db = git.blobs(files.values()), sqlite3.connect(":memory:")
    db.execute("CREATE VIRTUAL TABLE files USING fts5(path, body, tokenize = 'porter unicode61')")
    rows = ((path, "\n".join(passages.lines(blobs[blob]))) for path, blob in files.items())
    db.executemany("INSERT INTO files VALUES (?, ?)", rows)

    def search(query: str) -> list[str]:
        words = " OR ".join(f'"{word}"' for word in dict.fromkeys(re.findall(r"\w+", query.lower())))
        return [path for (path,) in db.execute("SELECT path FROM files(?) ORDER BY rank LIMIT ?", (words, TOP))]

    return search


def ours(retriever: Retriever) -> Callable[[str], list[str]]:
    return lambda query: [*dict.fromkeys(hit.path for hit in retriever.search("HEAD", query, limit=2 * TOP))][:TOP]


def measure(package: str, vectors: bool) -> Results:
    results: Results = defaultdict(list)
    git = Git(fetch(package))
    cases = list(changes(git.folder, set(git.files("HEAD"))))
    with tempfile.TemporaryDirectory() as cache:
        arguments = (git, Index(git, Path(cache), lambda path: False), Path(cache), lambda path: False)
        methods = {"plain FTS5": plain(git), "metaorch": ours(Retriever(*arguments))}
        if vectors:
            embed = embedder("local", None, None)
            if not embed(["probe"]):
                raise SystemExit("The local embedding model does not work.")
            methods["with vectors"] = ours(Retriever(*arguments, embed))
        started = time.perf_counter()
        methods["metaorch"]("first search")
        report = f"{package}: {len(git.files('HEAD'))} files, {len(cases)} changes"
        report += f", first search {time.perf_counter() - started:.1f} s"
        for name, search in methods.items():
            seconds = []
            for description, files in cases:
                started = time.perf_counter()
                found = search(description)
                seconds.append(time.perf_counter() - started)
                code = {path for path in files if languages.of(path) and not ranking.is_test(path)} or files
                first = next((1 / at for at, path in enumerate(found, 1) if path in files), 0)
                recalls = (len(each.intersection(found)) / len(each) for each in (files, code))
                results[name].append((first > 0, *recalls, first, not found))
            quiet = sum(not search(query) for query in OFF_TOPIC)
            report += f"; {name} {statistics.median(seconds):.2f} s, silent on {quiet}/{len(OFF_TOPIC)} off topic"
        print(report)
    return results


def table(title: str, results: Results) -> None:
    print(f"| {title} | Changes | A file in top 10 | Its files | Its non-test code | MRR | No answer |")
    for name, rows in results.items():
        some, files, code, rank, silent = map(statistics.fmean, zip(*rows, strict=True))
        print(f"| {name} | {len(rows)} | {some:.1%} | {files:.1%} | {code:.1%} | {rank:.3f} | {silent:.1%} |")
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*")
    parser.add_argument("--vectors", action="store_true")
    options = parser.parse_args()
    for group, packages in ({"given": options.packages} if options.packages else GROUPS).items():
        total: Results = defaultdict(list)
        for package in packages:
            table(package, results := measure(package, options.vectors))
            for name, rows in results.items():
                total[name] += rows
        table(group, total)


if __name__ == "__main__":
    main()
