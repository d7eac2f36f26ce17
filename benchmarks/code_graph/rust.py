"""The Rust code graph on crates from Debian.

    python -m benchmarks.code_graph.rust edges|releases|seeded [PACKAGE ...]

Needs apt-get and rustc.
"""

import json
import os
import random
import re
import shutil
import subprocess
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path

from tree_sitter import Node

from benchmarks import sources
from benchmarks.code_graph import trials
from benchmarks.code_graph.harness import Scratch, agreement
from benchmarks.sources import SUITES
from metaorch.code.languages.base import field
from metaorch.code.languages.rust import RUST

RELEASES = ("librust-syn-dev", "librust-serde-json-dev", "librust-chrono-dev", "librust-tokio-dev", "rust-ripgrep")
RELEASES += ("librust-nom-dev", "librust-regex-automata-dev", "librust-clap-dev", "librust-hyper-dev")
RELEASES += ("librust-toml-edit-dev",)
COMPARED = ("rust-regex-syntax", "rust-rayon", "librust-syn-dev", "librust-tokio-dev", "librust-rustls-dev")
# They build with no other crate, so rustc can judge each seed.
SEEDED = ("rust-bytes", "rust-regex-syntax", "rust-semver")
ROOT = "src/lib.rs"
DEFINITIONS = ("function_item", "struct_item", "enum_item", "trait_item", "type_item", "const_item", "static_item")
DEFINITIONS += ("enum_variant", "field_declaration", "mod_item", "macro_definition")


def rustc(source: Path, *options: str, features: str | None = None) -> str:
    """With the features whose names match, or all of them."""
    manifest = tomllib.loads((source / "Cargo.toml").read_text())
    enabled = [f'--cfg=feature="{each}"' for each in manifest.get("features", {}) if re.match(features or "", each)]
    command = ["rustc", ROOT, "--crate-type=lib", f"--edition={manifest['package']['edition']}", "--cap-lints=allow"]
    return subprocess.run([*command, *enabled, *options], cwd=source, capture_output=True, text=True).stderr


def loaded(source: Path, *options: str, features: str | None = None) -> set[str]:
    """dep-info is written before names are resolved, so absent dependencies do not matter."""
    with tempfile.TemporaryDirectory() as out:
        rustc(source, f"--emit=dep-info={out}/lib.d", *options, features=features)
        return set(map(os.path.normpath, re.findall(r"(?m)^(\S+):$", Path(out, "lib.d").read_text())))


def edges(scratch: Scratch, package: str) -> None:
    """dep-info lists the files that a crate loads, so it can vouch for `mod` and include!, and not for `use`."""
    source = sources.debian(package)
    configured = loaded(source) | loaded(source, "--test") | loaded(source, features="$")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copytree(source, Path(folder, "crate")))
        for file in copy.rglob("*.rs"):
            file.write_bytes(re.sub(rb"(?s)(#!?\[cfg\().*?\)\]", rb"\1all())]", file.read_bytes()))
        possible = configured | loaded(copy)
    graph, reached = scratch.index.graph(scratch.tree(source)), [ROOT]
    for path in reached:
        loads = (link for link in graph.links(path) if link.name.startswith("mod ") or "." in link.name)
        reached += {target for link in loads if link.is_import for target in link.targets} - set(reached)
    print(sources.debian_title(package))
    for title, files in (("as this machine builds it", configured), ("with every cfg taken as true", possible)):
        ours, theirs = ({(ROOT, each) for each in side if each != ROOT} for side in (reached, files))
        print(f"{title}: {agreement(ours, theirs)}")


def releases(scratch: Scratch, package: str) -> None:
    trees = []
    for suite in SUITES:
        source = sources.debian(package, suite)
        # Debian's own manifest leaves out the dependencies that Debian lacks.
        upstream = {each.stem: each.read_bytes() for each in source.glob("Cargo.toml.orig")}
        trees.append(scratch.edited(scratch.tree(source), upstream))
    trials.compare(scratch, sources.debian_title(package, *SUITES), *trees)


def definitions(scope: Node) -> Iterator[Node]:
    for node in scope.named_children:
        if node.type in DEFINITIONS:
            yield node
        body = node.child_by_field_name("body")
        if body and node.type != "function_item" and not field(node, "trait") and field(node, "name") != "tests":
            yield from definitions(body)


def without(node: Node, text: bytes) -> bytes:
    first = node
    while (before := first.prev_named_sibling) and before.type in ("attribute_item", "line_comment"):
        if text[before.start_byte :].startswith(b"//!"):
            break
        first = before
    return text[: first.start_byte] + text[node.end_byte :].removeprefix(b",")


def rejected(source: Path) -> set[str]:
    """The files in which rustc finds an error."""
    report = rustc(source, "--emit=metadata", "--error-format=json", "-o", "lib.rmeta", features="std")
    errors = [each for each in map(json.loads, report.splitlines()) if each["level"] == "error"]
    return {span["file_name"] for each in errors for span in each["spans"] if span["is_primary"]}


def seeded(scratch: Scratch, package: str) -> None:
    with tempfile.TemporaryDirectory() as copy:
        source = Path(shutil.copytree(sources.debian(package), Path(copy, "crate")))
        tally = trials.Tally(scratch, source)
        assert not rejected(source)
        texts = {each.relative_to(source).as_posix(): each.read_bytes() for each in sorted(source.glob("src/**/*.rs"))}
        words = {path: set(re.findall(rb"\w+", re.sub(rb"//.*", b"", text))) for path, text in texts.items()}
        seeds = [(path, node) for path, text in texts.items() for node in definitions(RUST.parse(text))]
        for path, node in random.Random(0).sample(seeds, len(seeds)):
            name, how = field(node, "name").encode(), ("renamed", "removed")[tally.tried.total() % 2]
            if not any(name in each for other, each in words.items() if other != path):
                continue
            text, at = texts[path], node.child_by_field_name("name").end_byte
            text = text[:at] + b"_renamed" + text[at:] if how == "renamed" else without(node, text)
            (source / path).write_bytes(text)
            users = rejected(source) - {path}
            (source / path).write_bytes(texts[path])
            if not users:
                continue
            is_method = node.type == "function_item" and node.parent.parent and node.parent.parent.type != "mod_item"
            kind = "method" if is_method else {"field_declaration": "field"}.get(node.type, "item or variant")
            tally.seed(kind, name.decode(), path, text)
            if tally.tried.total() == trials.SEEDS:
                break
    tally.report(package)


if __name__ == "__main__":
    trials.main(__doc__, edges=(edges, COMPARED), releases=(releases, RELEASES), seeded=(seeded, SEEDED))
