"""Scaffolds that are rendered with no model call: the shipped ones, then the user's and the repository's."""

import json
import keyword
import re
import shlex
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NoReturn

import jinja2
import jinja2.nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from metaorch.core import paths
from metaorch.core.errors import UserError
from metaorch.core.text import nearest
from metaorch.host import documents
from metaorch.host.folders import shipped, user_config

MANIFEST = "template.toml"
SUFFIX = ".jinja"
MAX_CHARACTERS = 1_000_000  # of one rendered file
_LITTER = (".git", ".DS_Store", "__pycache__")


@dataclass(frozen=True)
class Parameter:
    description: str
    default: str | None = None  # may use the parameters before it; None makes the parameter required
    pattern: re.Pattern[str] | None = None


@dataclass(frozen=True)
class Manifest:
    description: str
    into: str = "."
    if_missing: tuple[str, ...] = ()  # files that give way to the repository's own
    parameters: dict[str, Parameter] = field(default_factory=dict)


@dataclass(frozen=True)
class Template:
    name: str
    manifest: Manifest
    files: Mapping[str, str]  # paths and contents, as they are in the template's folder

    @property
    def description(self) -> str:
        return self.manifest.description

    @property
    def usage(self) -> str:
        parameters = "; ".join(
            f"{name} ({each.description}; {_shown_default(each.default)})"
            for name, each in self.manifest.parameters.items()
        )
        files = ", ".join(_sketch(name.removesuffix(SUFFIX)) for name in self.files)
        place = "" if self.manifest.into == "." else f" in {_sketch(self.manifest.into)}"
        line = (
            f"{self.name}: {self.description.rstrip('.')}. Parameters: {parameters or 'none'}. Writes{place}: {files}."
        )
        return " ".join(line.split())


def load(root: Path, learned: Path | None = None) -> dict[str, Template]:
    """A learned template gives way to any other of its name."""
    found = {}
    lowest = [learned / "templates"] if learned else []
    for parent in (*lowest, shipped("templates"), user_config() / "templates", root / ".metaorch" / "templates"):
        for manifest in parent.glob(f"*/{MANIFEST}"):
            # A repository's link could bring any file of this machine into a commit.
            found[manifest.parent.name] = _read(manifest.parent, root if parent.parent == root / ".metaorch" else None)
    return dict(sorted(found.items()))


def problems(
    templates: Mapping[str, Template], name: str, parameters: Sequence[str], existing: Collection[str] = ()
) -> list[str]:
    """Why `render` would refuse, one line for each reason."""
    if name not in templates:
        return [f"there is no template {name!r}{nearest(name, templates)}"]
    result = _files(templates[name], parameters, existing)
    return [f"template {name}: {problem}" for problem in result] if isinstance(result, list) else []


def render(template: Template, parameters: Sequence[str], existing: Collection[str] = ()) -> dict[str, str]:
    """Repository-relative paths and their contents. No path is one of `existing`."""
    if isinstance(result := _files(template, parameters, existing), list):
        raise UserError(f"Template {template.name}: {'; '.join(result)}.", "Correct the parameters or the template.")
    return result


def _read(folder: Path, within: Path | None) -> Template:
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir())
    texts = {}
    for name in names:
        if paths.matches(name, _LITTER):
            continue
        if within and not (folder / name).resolve().is_relative_to(within.resolve() / ".metaorch"):
            raise UserError(f"{folder / name} is a link to a place outside .metaorch.", "Replace it with a copy.")
        if name != MANIFEST:
            texts[name] = documents.read_text(folder / name)
            _check_syntax(name, folder / name)
            if name.endswith(SUFFIX):
                _check_syntax(texts[name], folder / name)
    manifest = documents.require(Manifest, documents.read_data(folder / MANIFEST), folder / MANIFEST)
    for source in (manifest.into, *(each.default or "" for each in manifest.parameters.values())):
        _check_syntax(source, folder / MANIFEST)
    if not texts:
        raise UserError(f"The template {folder} has no files.", f"Put them beside its {MANIFEST}.")
    return Template(folder.name, manifest, texts)


def _check_syntax(source: str, file: Path) -> None:
    try:
        _parsed(source)
    except jinja2.TemplateSyntaxError as error:
        raise UserError(f"{file} is not valid Jinja: {error.message} (line {error.lineno})", "Correct it.") from None


class _Unrenderable(Exception):
    pass


def _files(template: Template, parameters: Sequence[str], existing: Collection[str]) -> dict[str, str] | list[str]:
    try:
        if isinstance(values := _values(template.manifest.parameters, parameters), list):
            return values
        into = _expand(template.manifest.into, values, "into")
        files: dict[str, str] = {}
        for name, source in template.files.items():
            wanted = str(PurePosixPath(into, _expand(name.removesuffix(SUFFIX), values, name)))
            if not (path := paths.inside(wanted)) or path == ".":
                return [f"{wanted!r} is not a file inside the repository"]
            if path in files:
                return [f"{path} would be written twice"]
            if path not in existing or name.removesuffix(SUFFIX) not in template.manifest.if_missing:
                files[path] = _expand(source, values, name) if name.endswith(SUFFIX) else source
    except _Unrenderable as error:
        return [str(error)]
    return [f"{path} exists already" for path in files if path in existing] or files


def _values(declared: Mapping[str, Parameter], parameters: Sequence[str]) -> dict[str, str] | list[str]:
    given: dict[str, str] = {}
    wrong = []
    for text in parameters:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            wrong.append(f"{text!r} is not of the form name=value")
        elif name not in declared:
            wrong.append(f"there is no parameter {name!r}{nearest(name, declared)}")
        elif given.setdefault(name, value) != value:
            wrong.append(f"{name} is given twice")
    values: dict[str, str] = {}
    for name, parameter in declared.items():
        if name in given:
            values[name] = given[name]
        elif parameter.default is None:
            wrong.append(f"{name} is missing ({parameter.description})")
        elif not wrong:
            values[name] = _expand(parameter.default, values, f"the default of {name}")
        if name in values:
            wrong += _faults(name, values[name], parameter)
    return wrong or values


def _faults(name: str, value: str, parameter: Parameter) -> Iterator[str]:
    if not " ".join(value.split()).isprintable() or len(value.splitlines()) > 1:
        yield f"{name} must be one line of text"
    elif parameter.pattern and not parameter.pattern.fullmatch(value):
        yield f"{name}={value!r} does not match {parameter.pattern.pattern} ({parameter.description})"


def _expand(source: str, values: Mapping[str, str], place: str) -> str:
    pieces, size = [], 0
    try:
        for piece in _compiled(source).generate(values):
            pieces.append(piece)
            if (size := size + len(piece)) > MAX_CHARACTERS:
                _fail(f"it grows past {MAX_CHARACTERS:,} characters")
    except Exception as error:  # an expression in a template can raise anything
        raise _Unrenderable(f"{error} (in {_sketch(place)})") from None
    return "".join(pieces)


def _sketch(source: str) -> str:
    return re.sub(r"\{\{\s*(\w+)[^}]*\}\}", r"<\1>", source)


def _shown_default(default: str | None) -> str:
    if default is None:
        return "required"
    return "optional" if not default or re.search(r"\{[{%]", default) else f"default {default!r}"


@cache
def _parsed(source: str) -> jinja2.nodes.Template:
    return _environment().parse(source)


@cache
def _compiled(source: str) -> jinja2.Template:
    return _environment().from_string(source)


@cache
def _environment() -> jinja2.Environment:
    environment = ImmutableSandboxedEnvironment(
        undefined=jinja2.StrictUndefined, keep_trailing_newline=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals["fail"] = _fail
    environment.filters |= {"quoted": _quoted, "words": shlex.split, "python_name": _name, "python_module": _module}
    return environment


def _fail(message: str) -> NoReturn:
    raise ValueError(message)


def _quoted(value: object) -> str:
    """A literal for JSON, TOML, YAML, Python and JavaScript. Jinja's `tojson` writes surrogates, which TOML refuses."""
    return json.dumps(value, ensure_ascii=False)


def _name(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name):
        _fail(f"{name!r} cannot be a name in Python")
    return name


def _module(name: str) -> str:
    if name in sys.stdlib_module_names:
        _fail(f"{name!r} is a module of Python's standard library")
    return _name(name)
