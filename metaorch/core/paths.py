"""Rules about repository-relative paths."""

import posixpath
import re
from collections.abc import Iterable
from functools import lru_cache

from pathspec import GitIgnoreSpec

ALWAYS_PROTECTED = (".git", ".metaorch.toml", ".metaorch/")
NEVER_SENT = (
    *(".env", ".env.*", "*.env", "!.env.example", "!.env.sample", "!.env.template"),
    *("*.pem", "*.key", "*.p12", "*.pfx", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".netrc", ".pypirc"),
)


@lru_cache(maxsize=256)
def _spec(globs: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(globs)


def matches(path: str, globs: Iterable[str]) -> bool:
    """Globs mean what they mean in .gitignore."""
    return _spec(tuple(globs)).match_file(path)


def exactly(path: str) -> str:
    """The glob for this path alone, or for what is under it."""
    return "/" + re.sub(r"[][*?\\]", r"\\\g<0>", path)


def valid(glob: str) -> str:
    try:
        _spec((glob,))
    except (ValueError, re.error):
        raise ValueError(f"{glob!r} is not a valid glob") from None
    return glob


def inside(path: str) -> str | None:
    """The path in its normal form, or None if it leaves the repository or enters git's own folder."""
    normal = posixpath.normpath(path.replace("\\", "/"))
    parts = normal.lower().split("/")
    if not path or not path.isprintable() or parts[0] in ("", "..", "~") or parts[0].endswith(":") or ".git" in parts:
        return None
    return normal
