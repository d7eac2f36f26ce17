"""The Python code graph on source releases from PyPI.

    python -m benchmarks.code_graph.python edges|releases|seeded [PACKAGE ...]

Needs grimp (which import-linter brings) and, for `seeded`, jedi.
"""

import ast
import random
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from benchmarks import sources
from benchmarks.code_graph import trials
from benchmarks.code_graph.harness import Edges, Scratch, agreement

RELEASES = {
    "django": ("5.0", "5.1"),
    "flask": ("2.2.5", "3.0.3"),
    "rich": ("12.6.0", "13.9.4"),
    "requests": ("2.27.1", "2.32.3"),
    "click": ("7.1.2", "8.1.7"),
    "httpx": ("0.23.0", "0.27.2"),
    "pydantic": ("1.10.13", "2.5.3"),
    "pytest": ("7.4.4", "8.3.3"),
    "werkzeug": ("2.0.3", "3.0.4"),
    "attrs": ("21.2.0", "24.2.0"),
    "urllib3": ("1.26.18", "2.2.3"),
    "celery": ("5.2.7", "5.4.0"),
    "scrapy": ("2.12.0", "2.13.3"),
    "sphinx": ("6.2.1", "7.4.7"),
    "fastapi": ("0.100.0", "0.115.0"),
    "black": ("23.1.0", "24.10.0"),
    "sqlalchemy": ("1.4.50", "2.0.35"),
    "tornado": ("6.1", "6.4.1"),
    "jinja2": ("2.11.3", "3.1.4"),
    "mkdocs": ("1.4.3", "1.6.1"),
}
COMPARED = ("django", "flask", "rich", "scrapy")
NAMESPACES = {"flask": ("flask/sansio",)}
SEEDED = ("flask", "rich", "requests", "scrapy")


def grimp_edges(source: Path, package: str) -> Edges:
    import grimp

    root = source / "src" if (source / "src").is_dir() else source
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(root / package, Path(copy, package))
        for folder in NAMESPACES.get(package, ()):  # grimp skips a folder that has no __init__.py
            Path(copy, folder, "__init__.py").touch()
        sys.path.insert(0, copy)
        graph = grimp.build_graph(package, cache_dir=None)
        sys.path.pop(0)

    def file(module: str) -> str:
        stem = root.joinpath(*module.split("."))
        return (
            (stem / "__init__.py" if stem.is_dir() else stem.with_name(f"{stem.name}.py"))
            .relative_to(source)
            .as_posix()
        )

    return {(file(one), file(other)) for one in graph.modules for other in graph.find_modules_directly_imported_by(one)}


def edges(scratch: Scratch, package: str) -> None:
    source = sources.pypi(package, RELEASES[package][1])
    tree, theirs = scratch.tree(source), {each for each in grimp_edges(source, package) if each[0] != each[1]}
    inside = (f"{package}/", f"src/{package}/")
    ours = {each for each in scratch.edges(tree) if all(path.startswith(inside) for path in each)}
    print(f"{source.name}: {agreement(ours, theirs)}")


def releases(scratch: Scratch, package: str) -> None:
    trees = (scratch.tree(sources.pypi(package, version)) for version in RELEASES[package])
    trials.compare(scratch, f"{package} {' to '.join(RELEASES[package])}", *trees)


def used_elsewhere(source: Path, rng: random.Random) -> Iterator[tuple[str, ast.stmt, str, bool]]:
    """Top-level definitions to which jedi traces a name in another file; and whether that name is called."""
    import jedi

    project = jedi.Project(source, added_sys_path=[str(source / "src")])
    modules, seen = {}, set()
    for file in sorted(source.rglob("*.py")):
        with suppress(SyntaxError):
            modules[file] = ast.parse(file.read_bytes())
    homes = {(file, defined(node)) for file, module in modules.items() for node in module.body}
    names, uses = {name for _, name in homes}, {}
    for file, module in modules.items():
        for node in ast.walk(module):
            name = getattr(node, "id", None) or getattr(node, "attr", None)
            if name and name in names and (file, name) not in homes:
                uses.setdefault((file, name), node)
    for (file, name), use in rng.sample(list(uses.items()), len(uses)):
        if name in seen:
            continue
        line = file.read_bytes().splitlines()[use.end_lineno - 1]
        column = len(line[: use.end_col_offset].decode()) - 1
        found = jedi.Script(path=file, project=project).goto(use.end_lineno, column, follow_imports=True)
        home = found[0].module_path if len(found) == 1 else None
        if not home or home == file or not home.is_relative_to(source) or home.suffix != ".py":
            continue
        body = ast.parse(home.read_bytes()).body
        defining = [node for node in body if defined(node) == name]
        if len(defining) == 1 and defining[0].lineno == found[0].line:
            seen.add(name)
            called = any(isinstance(node, ast.Call) and node.func is use for node in ast.walk(modules[file]))
            yield home.relative_to(source).as_posix(), defining[0], name, called


def defined(node: ast.stmt) -> str | None:
    target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
    return getattr(node, "name", None) or getattr(target, "id", None)


def seeded(scratch: Scratch, package: str) -> None:
    source = sources.pypi(package, RELEASES[package][1]).resolve()
    tally, uses = trials.Tally(scratch, source), used_elsewhere(source, random.Random(0))
    for number, (path, node, name, called) in enumerate(islice(uses, trials.SEEDS)):
        module = ast.parse((source / path).read_bytes())
        at = next(at for at, each in enumerate(module.body) if each.lineno == node.lineno)
        plain, seeds = ast.unparse(module), {}
        if number % 2:
            seeds["removed"] = ast.unparse(ast.Module(module.body[:at] + module.body[at + 1 :], []))
        else:
            renamed = ast.parse(plain)
            for each in ast.walk(renamed):
                for attribute in ("id", "name"):
                    if getattr(each, attribute, None) == name and not isinstance(each, ast.alias):
                        setattr(each, attribute, f"{name}_renamed")
            seeds["renamed"] = ast.unparse(renamed)
        if called and isinstance(function := module.body[at], ast.FunctionDef):
            function.args.kwonlyargs.append(ast.arg("now_required"))
            function.args.kw_defaults.append(None)
            seeds["new parameter"] = ast.unparse(module)
        for kind, text in seeds.items():
            tally.seed(kind, name, path, text.encode())
    tally.report(source.name)


if __name__ == "__main__":
    trials.main(__doc__, edges=(edges, COMPARED), releases=(releases, tuple(RELEASES)), seeded=(seeded, SEEDED))
