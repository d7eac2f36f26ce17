"""Conflict markers, which in prose and data no parser or test would notice."""

import re
from collections.abc import Sequence

from metaorch.core.findings import Finding
from metaorch.host.git import Change, Git
from metaorch.llm.prompts import say

_MARKER = re.compile(rb"^(?:<{7}|>{7}) \S", re.MULTILINE)


def check(git: Git, changes: Sequence[Change]) -> list[Finding]:
    blobs = git.blobs(blob for change in changes for blob in (change.old, change.new) if blob)
    findings = []
    for change in changes:
        old, new = blobs.get(change.old or "", b""), blobs.get(change.new or "", b"")
        if b"\0" not in new and len(found := list(_MARKER.finditer(new))) > len(_MARKER.findall(old)):
            findings.append(
                Finding("markers", say("conflict_marker"), change.path, new.count(b"\n", 0, found[0].start()) + 1)
            )
    return findings
