"""Changes that need the user's word, whatever the checks say."""

from collections.abc import Sequence

from metaorch.core.config import Approval
from metaorch.core.paths import matches
from metaorch.host.git import Change

MASS_DELETION = 10
_FILES: dict[Approval, tuple[str, tuple[str, ...]]] = {
    "migrations": ("changes migrations", ("migrations/", "**/db/migrate/", "**/alembic/versions/", "**/db/migration/")),
    "ci": (
        "changes CI",
        (".github/workflows/", ".gitlab-ci.yml", ".circleci/", ".ci/", "Jenkinsfile", "azure-pipelines.yml"),
    ),
    "dependencies": (
        "changes what the project depends on",
        (
            *("pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "package.json", "go.mod", "Cargo.toml"),
            *("pom.xml", "build.gradle", "build.gradle.kts", "Gemfile"),
        ),
    ),
}


def needed(changes: Sequence[Change], kinds: Sequence[Approval]) -> list[str]:
    """One phrase for each thing to approve."""
    kept = {change.new for change in changes if not change.old}
    deleted = [change.path for change in changes if not change.new and change.old not in kept]
    found = (
        [_phrase(f"deletes {len(deleted)} files", deleted)]
        if "deletions" in kinds and len(deleted) >= MASS_DELETION
        else []
    )
    for kind, (what, globs) in _FILES.items():
        if kind in kinds and (paths := [change.path for change in changes if matches(change.path, globs)]):
            found.append(_phrase(what, paths))
    return found


def _phrase(what: str, paths: list[str]) -> str:
    return f"{what} ({', '.join(paths[:8])}{', ...' if len(paths) > 8 else ''})"
