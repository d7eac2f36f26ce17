"""A code graph over files that are given as text."""

import msgspec

from metaorch.code import generated, languages, links
from metaorch.code.graph import Graph
from metaorch.code.links.base import BROKEN


def graph(files):
    contents = {path: text.encode() for path, text in files.items()}
    return Graph({path: _facts(path, source) for path, source in contents.items()}, contents.get)


def _facts(path, source):
    linker = links.of(path)
    if linker is None or generated.by_content(source):
        return None
    facts = linker.extract(languages.of(path).parse(source), source)
    return msgspec.json.decode(msgspec.json.encode(facts), type=linker.facts)


def broken(files):
    """Each broken link's status by its name, with a question mark if it is doubtful."""
    tree = graph(files)
    found = (link for path in files for link in tree.links(path) if link.status in BROKEN)
    return {link.name: link.status + "?" * link.doubtful for link in found}
