"""Two tasks that only add lines at the same place in a file have no real conflict: both stay, and the gates judge."""

import re
import tempfile
from pathlib import Path

from metaorch.host.git import Entry, Git, Merge

_SIZE = 41  # of the markers; longer than any that a file would hold
_HUNK = re.compile(rb"(?ms)^<{41} \S+\r?\n(.*?)^\|{41} \S+\r?\n(.*?)^={41}\r?\n(.*?)^>{41} \S+\r?\n")
# What a line declares: a definition, an assignment, a key, or a requirement.
_DECLARED = re.compile(
    rb"""(?m)^(?:[ \t]*(?:export |async |pub )*(?:def|class|function|func|fn|const|type) +(\w+)"""
    rb"""|([\w.\[\]"'-]+) *[=<>~]|[ \t]*["']([^"'\n]+)["'] *:)"""
)


def combine(git: Git, base: str, ours: str, theirs: str, merge: Merge) -> str | None:
    """The merged tree, if every conflict in it is of that kind."""
    blobs = git.blobs(f"{side}:{path}" for path in merge.conflicts for side in (ours, base, theirs))
    entries = git.files(merge.tree)
    combined: dict[str, Entry | None] = {}
    for path in merge.conflicts:
        versions = [blobs.get(f"{side}:{path}") for side in (ours, base, theirs)]
        if None in versions or path not in entries or not entries[path].regular:
            return None
        if (text := _both(git, [version or b"" for version in versions])) is None:
            return None
        combined[path] = Entry(entries[path].mode, git("hash-object", "-w", "--stdin", stdin=text), len(text))
    return git.edit_tree(merge.tree, combined)


def _both(git: Git, versions: list[bytes]) -> bytes | None:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, str(number)) for number in range(3)]
        for file, version in zip(files, versions, strict=True):
            file.write_bytes(version)
        labels = ("-L", "ours", "-L", "base", "-L", "theirs")
        _, marked, _ = git.call("merge-file", "-p", "--diff3", f"--marker-size={_SIZE}", *labels, *map(str, files))
    hunks = _HUNK.findall(marked)
    # The same name declared twice would parse, and one side would silently lose.
    if not hunks or any(old or _names(first) & _names(second) for first, old, second in hunks):
        return None
    return _HUNK.sub(lambda hunk: hunk[1] + hunk[3], marked)


def _names(lines: bytes) -> set[bytes]:
    return {b"".join(groups) for groups in _DECLARED.findall(lines)}
