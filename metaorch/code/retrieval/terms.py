"""Text as search terms. Files and queries go through the same splitting."""

import re
import unicodedata
from functools import lru_cache

# Scripts that put no spaces between words, or join particles to them: Thai, kana, Han and Hangul.
_DENSE = "\u0e01-\u0e30\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003134a"
_RUN = re.compile(rf"[{_DENSE}]+|[^\W{_DENSE}]+")
_IS_DENSE = re.compile(f"[{_DENSE}]").match
_PART = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_LONGEST = 80  # characters; more is a hash or encoded data
_FILLER = frozenset(
    re.findall(
        r"\w+",
        """about after also an and are as at be been before being but by can could did do does each for from had has
        have how if in into is it its may more must my no not now of on only or other our please should so some such
        than that the their them then there these they this those to up was we were what when where which while who
        why will with would you your""",
    )
)
_WEAK = frozenset(("add", "all", "any", "make", "new", "use"))  # filler in a sentence, but a name on its own


def of_text(text: str) -> str:
    """`getUser` and `get_user` both give "get user getuser"; a run of Chinese gives each character and each pair."""
    return " ".join(map(_spelled, _runs(text)))


def of_query(text: str) -> list[str]:
    """Each term once, in order. A term holds only letters and digits."""
    found: list[str] = []
    for run in _runs(text):
        found += (_pairs(run) or [run]) if _IS_DENSE(run) else _spelled(run).split()
    found = [term for term in dict.fromkeys(found) if term not in _FILLER]
    return [term for term in found if term not in _WEAK] or found


def names(text: str) -> set[str]:
    """The terms that stand for whole identifiers of several words."""
    return {parts[-1] for run in _runs(text) if not _IS_DENSE(run) and len(parts := _spelled(run).split()) > 2}


def _runs(text: str) -> list[str]:
    return _RUN.findall(unicodedata.normalize("NFKC", text))


def _pairs(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(len(run) - 1)]


@lru_cache(maxsize=2**16)
def _spelled(run: str) -> str:
    if _IS_DENSE(run):
        return " ".join([*run, *_pairs(run)])
    parts = _PART.findall(run) if len(run) <= _LONGEST else []
    whole = ["".join(parts)] if len(parts) > 1 else []
    return " ".join(part for part in (*parts, *whole) if len(part) > 1).lower()
