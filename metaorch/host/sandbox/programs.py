"""The folders and variables that the programs on PATH need in order to run."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys", "/nix/store", "/snap"),
    "/etc/resolv.conf",  # often a link into /run
)
_PACKAGED = {Path(folder) for folder in ("/usr/bin", "/usr/sbin", "/bin", "/sbin")}
_BESIDE_BIN = ("lib", "lib64", "libexec", "include", "share", "ssl", "conda-meta")
_WHOLE_INSTALLS = ("pkg/tool", "lib/jvm.cfg", "bin/m2.conf")  # Go, a JDK and Maven need all that is beside their bin


def variables() -> dict[str, str]:
    """Where version managers keep their installs: they would look under HOME, which a command does not share."""
    homes = {"PYENV_ROOT": ".pyenv", "RUSTUP_HOME": ".rustup", "ASDF_DATA_DIR": ".asdf", "PYTHONUSERBASE": ".local"}
    places = {name: os.environ.get(name) or str(Path.home() / default) for name, default in homes.items()}
    places["JAVA_HOME"] = os.environ.get("JAVA_HOME", "")
    return {name: place for name, place in places.items() if os.path.isdir(place)}


def system_keys() -> list[Path]:
    """Those that this user could read, which is mostly when it is root."""
    patterns = ("*shadow*", "ssh/*_key", "ssl/private")
    return [path for pattern in patterns for path in Path("/etc").glob(pattern) if os.access(path, os.R_OK)]


def readable(checkout: Path) -> list[Path]:
    found = [*map(Path, SYSTEM), Path(sys.prefix), Path(sys.base_prefix), Path(sys.executable)]
    java = os.path.join(os.environ.get("JAVA_HOME", ""), "bin")
    folders = {Path(entry) for entry in (*os.get_exec_path(), java) if os.path.isabs(entry)} - _PACKAGED
    programs = [program for folder in sorted(folders) for program in _linked(folder)]
    folders |= {target.parent for program in programs if (target := _first_hop(program)).parent.name == "bin"}
    folders |= {target.parent for program in programs if (target := program.resolve()).parent.name == "bin"}
    for folder in sorted(folders - _PACKAGED):
        with suppress(OSError):
            found += _install(folder, checkout)
    return list(dict.fromkeys([*found, *programs]))


def behind(program: Path, checkout: Path) -> Iterator[Path]:
    """What one program needs, wherever it is: itself, its install, and the same for a script's interpreter."""
    for file in (program, *_interpreter(program)):
        yield file
        with suppress(OSError):
            for place in {file, _first_hop(file) if file.is_symlink() else file, file.resolve()}:
                if place.parent.name == "bin" and place.parent not in _PACKAGED:
                    yield from _install(place.parent, checkout)
                yield from (folder for folder in place.parents if folder.name == "node_modules")


def _interpreter(script: Path) -> list[Path]:
    """Those that its first line names by their full paths. What `env` finds on PATH is readable anyway."""
    try:
        with script.open("rb") as file:
            line = file.readline(4096)
    except OSError:
        return []
    words = os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []
    return [Path(word) for word in words if os.path.isabs(word) and os.path.isfile(word)]


def _linked(folder: Path) -> list[Path]:
    try:
        return [
            path for path in folder.iterdir() if path.is_symlink() and os.path.isfile(path) and os.access(path, os.X_OK)
        ]
    except OSError:
        return []


def _first_hop(link: Path) -> Path:
    return Path(os.path.normpath(link.parent / os.readlink(link)))


def _install(folder: Path, checkout: Path) -> Iterator[Path]:
    """A folder of programs, with as little of what is around it as they need."""
    prefix, home = folder.parent, Path.home().resolve()
    real = prefix.resolve()
    yield folder
    if (folder / "rustup").exists() and (rustup := variables().get("RUSTUP_HOME")):
        yield Path(rustup)
    if (prefix / "pyvenv.cfg").exists():
        yield prefix
        yield (python := folder / "python")
        base = python.resolve()
        if base.parent == folder.resolve():  # a copy, not a link
            lines = (line.partition("=") for line in (prefix / "pyvenv.cfg").read_text(errors="replace").splitlines())
            base = next((Path(value.strip(), "python") for key, _, value in lines if key.strip() == "home"), base)
        yield from (base.parent, *(base.parent.parent / name for name in _BESIDE_BIN if name != "share"))
    elif real == home / ".local":
        yield prefix / "lib"
    elif folder.name == ".bin" and prefix.name == "node_modules":
        yield prefix
    elif home.is_relative_to(real) or real.is_relative_to(checkout):
        return
    elif folder.name == "shims" or any((prefix / name).exists() for name in _WHOLE_INSTALLS):
        yield prefix
    elif folder.name == "bin":
        yield from (prefix / name for name in _BESIDE_BIN)
