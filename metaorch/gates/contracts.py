"""Whether a task's files define what its plan said they would provide."""

import re
from collections.abc import Iterable

from metaorch.code import languages, links
from metaorch.code.index import Index
from metaorch.core import paths
from metaorch.core.findings import Finding
from metaorch.gates.references import GATE
from metaorch.host.git import Git

_ENTRY = re.compile(r"\s*`?([^\s:`]+\.\w+)`?\s*::?\s*(.+)", re.DOTALL)
_KEYWORDS = """abstract async class const declare def default enum export extern final fn func function interface let
    mod mut namespace private protected pub public record sealed static struct trait type unsafe var"""
_LEAD = re.compile(
    rf"(?:@[\w.]+(?:\([^()]*\))?\s+|pub\([^()]*\)\s*|func\s*\([^()]*\)\s*|(?:{'|'.join(_KEYWORDS.split())})[\s*]+)*+"
)
_NAME = r"((?!\d)[\w$]+(?:(?:\.|::)(?!\d)[\w$]+)*+)"
_RECEIVER = re.compile(r"func\s*\((?:\w+\s+)?\*?(\w+)")
_TYPED = re.compile(rf"(?:<[^()]*?>\s*)?[\w.]+(?:<[^()=]*>)?(?:\[\])*\s+{_NAME}(?:\(|\s*(?:[=;]|$))")


def parse(entry: str) -> tuple[str, str] | None:
    """The path and the symbol, with a member as `Owner.member`. None for free text."""
    match = _ENTRY.fullmatch(entry)
    path = match and paths.inside(match[1])
    if not match or not path or not (language := languages.of(path)):
        return None
    text = match[2].strip().strip("`")
    lead = _LEAD.match(text)
    assert lead
    rest = text[lead.end() :]
    # In Java the type comes first. Without a keyword or brackets, two words are prose.
    typed = language.name == "Java" and not re.search(r"class|interface|enum|record", lead[0])
    found = _TYPED.match(rest) if typed and (lead[0] or "(" in rest) else None
    if not found:
        declared = lead[0] and not typed and not lead[0].rstrip().endswith("default")
        follows = r"\s*(?:$|[(\[<:={;]|extends\b|implements\b|struct\b|interface\b)"
        found = re.match(_NAME + (follows if declared else r"(?:[(\[<]|\s*(?:$|[:=]))"), rest)
    # The name of a default export is the importer's to choose.
    if not found or found[1] in _KEYWORDS.split() or ("export" in lead[0] and "default" in lead[0]):
        return None
    receiver = _RECEIVER.match(text)
    return path, (f"{receiver[1]}." if receiver else "") + found[1].replace("::", ".")


def check(git: Git, index: Index, commit: str, provides: Iterable[str]) -> list[Finding]:
    findings = []
    for entry in provides:
        if not (promised := parse(entry)):
            continue
        path, symbol = promised
        if path not in index.graph(commit).paths:
            findings.append(Finding(GATE, f"this file does not exist, and the task has to provide `{entry}`", path))
        elif _lacks(index, commit, path, symbol):
            findings.append(Finding(GATE, f"{symbol} is not defined here, and the task has to provide `{entry}`", path))
    return findings


def _lacks(index: Index, commit: str, path: str, symbol: str) -> bool:
    graph, linker = index.graph(commit), links.of(path)
    if graph.facts(path) is None or linker is None:
        return False
    *owners, name = symbol.split(".")
    defined = {each.name for each in index.at(commit).files[path]}
    if name in defined or (linker.offers and linker.offers(graph, path, symbol) is not False):
        return False
    if linker.offers:
        return True
    # Where the language has no rule of its own, a name that the file mentions may be re-exported or made by a macro,
    # and one that it does not may come from a base class or a wildcard.
    source = (graph.read(path) or b"").decode(errors="replace")
    code = re.sub(r"(?m)^\s*(?://|/?\*).*", "", source)
    words = set(re.findall(r"[\w$]+", code))
    inherited = owners and owners[-1] in words and (owners[-1] not in defined or _INHERITS.search(code))
    return not (name in words or inherited or _WILDCARD.search(code))


_INHERITS = re.compile(r"\b(?:extends|implements|derive|struct)\b|\bimpl\b.*\bfor\b|^\s*@[A-Z]", re.MULTILINE)
_WILDCARD = re.compile(r"\bexport\s+(?:type\s+)?\*|\bpub\b.*\buse\b[^;]*\*|\bexports\s*=\s*(?![\s{])|\.\.\.require\b")
