"""How alike two texts are, by their words or by their vectors."""

import math
from collections.abc import Sequence
from functools import lru_cache

from metaorch.code.retrieval import terms

ALIKE = 0.3


@lru_cache(maxsize=4096)
def words(text: str) -> frozenset[str]:
    return frozenset(term.removesuffix("s") for term in terms.of_query(text) if not term.isdigit())


def of_texts(one: str, other: str) -> float:
    """The cosine of their sets of words."""
    a, b = words(one), words(other)
    return len(a & b) / math.sqrt(len(a) * len(b)) if a and b else 0.0


def signs(vector: Sequence[float]) -> bytes:
    """One bit a dimension, so that ten thousand vectors are compared in milliseconds with no numeric library."""
    return sum(1 << at for at, value in enumerate(vector) if value > 0).to_bytes(-(-len(vector) // 8))


def of_signs(differing: int, bits: int) -> float:
    """An estimate of the cosine."""
    return math.cos(math.pi * differing / bits)
