"""Namespaces through bubblewrap: only what the policy names exists."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from metaorch.host.process import Launch
from metaorch.host.sandbox.policy import Policy

# Not the cgroup one: its paths would not match those under /sys, and the JVM then crashes on reading its memory limit.
_NAMESPACES = ("--unshare-user-try", "--unshare-ipc", "--unshare-pid", "--unshare-uts")


class Bubblewrap:
    name = "bubblewrap"
    limits = ""
    private_tmp = True

    def __init__(self, program: str) -> None:
        self._program = program

    @contextmanager
    def confine(self, argv: tuple[str, ...], folder: Path, policy: Policy) -> Iterator[Launch]:
        # With capabilities, root could mount a read-only folder again as writable.
        words = [self._program, *_NAMESPACES, "--die-with-parent", "--cap-drop", "ALL", "--tmpfs", "/tmp"]
        if not policy.network:
            words.append("--unshare-net")
        for path, access in policy.changes():
            if access != "hidden":
                words += ["--bind" if access == "write" else "--ro-bind", str(path), str(path)]
            else:
                words += ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", "/dev/null", str(path)]
        for link, target in policy.links.items():
            if policy.access(link) == "hidden":
                words += ["--symlink", target, str(link)]
        words += ["--proc", "/proc", "--dev", "/dev"]
        if Path("/") not in policy.paths:
            words += ["--remount-ro", "/"]
        yield Launch((*words, "--chdir", str(folder), "--", *argv))
