"""Landlock: the kernel refuses what the policy does not name. It needs no system package and no privilege."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import landlockpy
from landlockpy import AccessFS, AccessNet, Ruleset, Scope

from metaorch.host.process import Launch
from metaorch.host.sandbox.policy import Access, Policy

_READ = AccessFS.EXECUTE | AccessFS.READ_FILE | AccessFS.READ_DIR
_FOR_FILES = AccessFS.EXECUTE | AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE | AccessFS.IOCTL_DEV
_DEVICES = [Path("/dev", name) for name in ("null", "zero", "full", "random", "urandom", "ptmx", "shm")]
_PORT_RULES_ABI = 4


class Landlock:
    name = "landlock"
    private_tmp = False

    def __init__(self, private_network: bool) -> None:
        """A private network needs user namespaces, which some systems withhold."""
        self._private_network = private_network
        self._abi = landlockpy.abi_version()
        if private_network:
            network = ""
        elif self._abi >= _PORT_RULES_ABI:
            network = "using the network (except TCP ports below 1024), "
        else:
            network = "using the network, "
        self.limits = (
            f"Landlock does not stop a command from {network}changing the modes and times of your files, "
            "using /dev/shm or, on older kernels, reaching local Unix sockets."
        )

    @contextmanager
    def confine(self, argv: tuple[str, ...], folder: Path, policy: Policy) -> Iterator[Launch]:
        policy = policy.grant("read", [Path("/proc")]).grant("write", _DEVICES)
        with Ruleset(handled_net=AccessNet.NONE, scoped=Scope.ABSTRACT_UNIX_SOCKET | Scope.SIGNAL) as rules:
            hidden = [path for path, access in policy.changes() if access == "hidden"]
            for path, access in policy.changes():
                if access != "hidden":
                    _allow(rules, path, access, hidden)
            layers = [rules]
            if not policy.network and not self._private_network and self._abi >= _PORT_RULES_ABI:
                layers.append(self._high_ports)
            yield Launch(argv, tuple(layer.fileno() for layer in layers), self._private_network and not policy.network)

    @cached_property
    def _high_ports(self) -> Ruleset:
        """Rules know ports and not hosts, and a test must be able to reach a server of its own."""
        rules = Ruleset(handled_fs=AccessFS.REFER, handled_net=AccessNet.CONNECT_TCP)
        rules.allow_path("/", AccessFS.REFER)  # or this layer would forbid moving a file between folders
        for port in range(1024, 65536):
            rules.allow_port(port, AccessNet.CONNECT_TCP)
        return rules


def _allow(rules: Ruleset, path: Path, access: Access, hidden: list[Path]) -> None:
    """Rules only add, so a folder with something hidden in it is allowed entry by entry."""
    inside = [place for place in hidden if place.is_relative_to(path)]
    with suppress(FileNotFoundError, PermissionError):
        if not inside:
            rights = rules.handled_fs if access == "write" else _READ
            rules.allow_path(path, rights if path.is_dir() else rights & _FOR_FILES)
        elif path not in inside:
            for child in path.iterdir():
                if not child.is_symlink():
                    _allow(rules, child, access, inside)
