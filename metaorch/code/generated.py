"""Files that nobody wrote by hand, and that say nothing about the project."""

import re

MAX_BYTES = 2**20

_PATH = re.compile(r"(?:^|/)(?:node_modules|vendor|\.yarn)/|\.(?:min\.[cm]?js|bundle\.js)$|_pb2(?:_grpc)?\.pyi?$")
_NOTICE = re.compile(rb"(?m)^\s*(?://|#|/?\*).*(?:@generated\b|(?i:generated\b.*\bdo not edit))")


def by_path(path: str) -> bool:
    return is_opaque(path) or path.endswith(".pb.go")


def is_opaque(path: str) -> bool:
    """Not even its imports are read."""
    return bool(_PATH.search(path))


def by_content(source: bytes) -> bool:
    """Binary, minified, or marked by its generator."""
    return is_unreadable(source) or bool(_NOTICE.search(source[:1000]))


def is_unreadable(source: bytes) -> bool:
    """Binary or minified."""
    return b"\0" in source or (len(source) > 5000 and len(source) > 500 * source.count(b"\n"))
