"""Joining the evidence for a passage: its words, its file's place in the code graph, and its meaning."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from metaorch.code import languages, ranking
from metaorch.code.graph import Graph
from metaorch.code.retrieval.store import Place, Term

Scores = dict[Place, float]

_SHARE = 0.5  # of a short query's weight must be in a passage
_ENOUGH = 1.2  # for a long query: this much weight, in terms as rare as can be
_WHOLE_FILE = 1.0
_ASIDE = 0.7
_PROSE = 0.8
_NEIGHBOURS = 0.1
_FOCUS = 0.25
_MEANING = 0.5


def by_words(terms: Sequence[Term], names: Collection[str]) -> Scores:
    """The passages of files that are relevant at all: they have enough of the query, or an identifier from it."""
    scores: Scores = defaultdict(float)
    covered: Scores = defaultdict(float)
    whole: dict[str, float] = defaultdict(float)
    weight = math.fsum(term.rarity for term in terms)
    needed = min(_SHARE * weight, _ENOUGH)
    for term in terms:
        best: dict[str, float] = {}
        credit = needed if term.text in names and term.rarity > 0.4 else term.rarity
        for place, strength in term.strengths.items():
            scores[place] += term.rarity * strength
            covered[place] += credit
            if strength > best.get(place[0], 0):
                best[place[0]] = strength
        for path, strength in best.items():
            whole[path] += term.rarity * strength
    priors = {path: _prior(path) for path in whole}
    return {
        place: (scores[place] + _WHOLE_FILE * whole[place[0]]) * priors[place[0]]
        for place, cover in covered.items()
        if cover >= needed
    }


def _prior(path: str) -> float:
    return _ASIDE if ranking.is_aside(path) else 1 if languages.of(path) else _PROSE


def best(scores: Mapping[Place, float], limit: int) -> Scores:
    """In order. A file has at most two passages, and the second must stand well above other files'."""
    kept: Scores = {}
    seen: dict[str, int] = defaultdict(int)
    for place in ordered(scores):
        seen[place[0]] += 1
        if seen[place[0]] <= 2:
            kept[place] = scores[place] * (1 if seen[place[0]] == 1 else 0.7)
    return {place: kept[place] for place in ordered(kept)[:limit]}


def ordered(scores: Mapping[Place, float]) -> list[Place]:
    return sorted(scores, key=lambda place: (-scores[place], place))


def with_graph(scores: Scores, graph: Graph, focus: Sequence[str]) -> Scores:
    """A file gains from a match that imports it, and from an import between it and the focus, either way."""
    files: dict[str, float] = {}
    for (path, _, _), score in scores.items():
        files[path] = max(score, files.get(path, 0))
    gains = dict.fromkeys(files, 0.0)
    for path, score in files.items():
        for target in graph.imports(path) & files.keys():
            gains[target] = max(gains[target], _NEIGHBOURS * score)
    used = {target for path in focus for target in graph.imports(path)}
    near = {path for path in files if path in used or any(ranking.within(each, focus) for each in graph.imports(path))}
    return {place: (score + gains[place[0]]) * (1 + _FOCUS * (place[0] in near)) for place, score in scores.items()}


def with_vectors(scores: Scores, query: Sequence[float], vectors: Mapping[Place, Sequence[float]]) -> Scores:
    """Models differ in the range of their similarities, so only a passage's standing among these counts."""
    near = {place: _cosine(query, vector) for place, vector in vectors.items()}
    low, high, top = min(near.values()), max(near.values()), max(scores.values())
    gains = {place: _MEANING * top * (each - low) / (high - low or 1) for place, each in near.items()}
    return {place: score + gains.get(place, 0) for place, score in scores.items()}


def _cosine(one: Sequence[float], other: Sequence[float]) -> float:
    product = math.fsum(a * b for a, b in zip(one, other, strict=True))
    return product / (math.hypot(*one) * math.hypot(*other) or 1)
