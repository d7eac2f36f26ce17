"""The settings of a cluster, and of standing agents."""

from typing import Annotated, Literal

from pydantic import AfterValidator, PositiveFloat

from metaorch.core.section import Section


class ClusterConfig(Section):
    address: str | None = None
    tls_ca: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None  # None where the certificate's file also holds the key
    wait_s: PositiveFloat = 60  # for a worker, before the run pauses
    send_included: bool | None = None  # the files that .worktreeinclude names; if there are any, it has no default


def _shell_line(line: str) -> str:
    if not line.strip() or "\0" in line:
        raise ValueError("it should be a shell line")
    return line


class WatchConfig(Section):
    command: Annotated[str, AfterValidator(_shell_line)]
    request: str = ""
    on: Literal["failure", "line"] = "failure"
    every_minutes: PositiveFloat = 60
    timeout_s: PositiveFloat = 600
    budget_usd: PositiveFloat | None = None  # of each run; None is run.budget_usd
