"""Releases' sources from Debian's archive, fetched with an apt state of their own."""

import subprocess
from pathlib import Path

SUITES = ("bookworm", "trixie")  # the older release of a package, and the newer
_ARCHIVE = "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian"


def fetch(folder: Path, package: str, suite: str = SUITES[-1]) -> Path:
    """A source package's upstream files, or the crate in a librust-*-dev package."""
    state, place = folder.resolve() / f"apt-{suite}", folder.resolve() / f"{package}-{suite}"
    settings = {"Etc::sourcelist": "sources.list", "Etc::sourceparts": "lists", "State::lists": "lists", "Cache": "."}
    apt = ["apt-get", "-qq", *(f"-oDir::{key}={state / value}" for key, value in settings.items())]
    if not any(state.glob("lists/*Packages*")):
        (state / "lists/partial").mkdir(parents=True, exist_ok=True)
        (state / "sources.list").write_text(f"deb {_ARCHIVE} {suite} main\ndeb-src {_ARCHIVE} {suite} main\n")
        subprocess.run([*apt, "update"], check=True)
    source, is_crate = place / "source", package.startswith("librust-")
    if not source.exists():
        place.mkdir(exist_ok=True)
        download = ["download"] if is_crate else ["source", "--download-only", "--only-source"]
        subprocess.run([*apt, *download, package], cwd=place, check=True, stdout=subprocess.DEVNULL)
        source.mkdir()
        unpack = ["dpkg-deb", "-x", _archive(place), "."] if is_crate else ["tar", "xf", _archive(place)]
        subprocess.run(unpack, cwd=source, check=True)
    inside = list((source / "usr/share/cargo/registry" if is_crate else source).iterdir())
    return inside[0] if len(inside) == 1 else source


def version(folder: Path, package: str, suite: str = SUITES[-1]) -> str:
    return _archive(folder / f"{package}-{suite}").name.split("_")[1].partition(".orig")[0].partition("-")[0]


def _archive(place: Path) -> Path:
    return [*place.glob("*.deb"), *place.glob("*.orig.tar.?z")][0]
