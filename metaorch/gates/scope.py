"""A change may touch any file that is neither protected nor claimed by another running task."""

from collections.abc import Mapping, Sequence

from metaorch.core.config import RunConfig
from metaorch.core.findings import Finding
from metaorch.core.scheduler import holder
from metaorch.host.git import Change
from metaorch.llm.prompts import say


def check(changes: Sequence[Change], run: RunConfig, claims: Mapping[str, str]) -> list[Finding]:
    findings = []
    for change in changes:
        if run.protects(change.path) or (change.old and run.hides(change.path)):
            findings.append(Finding("scope", say("scope_protected"), change.path))
        elif other := holder(claims, change.path):
            findings.append(Finding("scope", say("scope_claimed", task=other), change.path))
    return findings
