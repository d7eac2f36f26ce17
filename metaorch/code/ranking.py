"""Which files and definitions matter most to a task."""

import math
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from metaorch.code.outline import Definition

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
_FILLER = frozenset(("the", "and", "for", "with", "that", "from", "into", "when", "not", "are", "should", "must"))
_ASIDE = re.compile(r"(?:^|[/_.])(?:tests?|spec|examples?|docs?|fixtures|testdata|migrations|benchmarks?)[/_.]")


@lru_cache(maxsize=2**17)
def words(text: str) -> frozenset[str]:
    """`getUsers`, `get_user` and "get a user" have the same words."""
    return frozenset(word.lower().removesuffix("s") for word in _WORD.findall(text) if len(word) > 2) - _FILLER


def files(outlines: Mapping[str, Sequence[Definition]], focus: Iterable[str], wanted: frozenset[str]) -> list[str]:
    """The files that define something: those in focus, then by rare words shared with the task, and by nearness."""
    named = {path.rstrip("/") for path in focus}
    inside = tuple(f"{path}/" for path in named)
    folders = {posixpath.dirname(path) for path in named}
    wanted = wanted.union(*(words(posixpath.splitext(posixpath.basename(path))[0]) for path in named))
    hits = {
        path: (wanted & words(path), {word for each in found for word in wanted & words(each.name)})
        for path, found in outlines.items()
        if found
    }
    spread = Counter(word for in_path, in_names in hits.values() for word in in_path | in_names)
    rarity = {word: math.log(1 + len(hits) / count) for word, count in spread.items()}

    def key(path: str) -> tuple[bool, bool, float, str]:
        # fsum gives the same total in any order, and a set's order changes from process to process.
        in_path, in_names = (math.fsum(rarity[word] for word in each) for each in hits[path])
        bulk = math.log(2 + len(outlines[path]))
        score = 2 * in_path + 3 * in_names / bulk + 2 * (posixpath.dirname(path) in folders)
        score += bulk / (4 + 2 * path.count("/"))
        return path not in named, not path.startswith(inside), -score * (0.4 if _ASIDE.search(path) else 1), path

    return sorted(hits, key=key)


def definitions(found: Sequence[Definition], wanted: frozenset[str]) -> list[tuple[int, ...]]:
    """Positions in `found`, best first. A member comes with what encloses it, so it is never shown under another."""
    chains: list[tuple[int, ...]] = []
    latest: dict[str | None, tuple[int, ...]] = {}
    for at, each in enumerate(found):
        chains.append((*latest.get(each.parent, ()), at))
        if each.kind in ("class", "type", "module"):
            latest[each.name] = chains[-1]

    def key(chain: tuple[int, ...]) -> tuple[int, bool, bool, int]:
        each = found[chain[-1]]
        private = each.name.startswith(("_", "#")) and each.name != "__init__"
        return -len(wanted & words(each.name)), private, each.kind in ("constant", "field"), len(chain)

    return sorted(chains, key=key)
