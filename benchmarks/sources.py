"""Real projects' sources, fetched at run time from PyPI, npm and Debian, and kept for the next run."""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

DOWNLOADS = Path(tempfile.gettempdir(), "metaorch-sources").resolve()
SUITES = ("bookworm", "trixie")  # Debian's older release of a package, and its newer
_ARCHIVE = "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian"


def pypi(package: str, version: str) -> Path:
    place = DOWNLOADS / f"{package}-{version}"
    if not (place / "source").exists():
        pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary", package, "-d", str(place)]
        subprocess.run([*pip, f"{package}=={version}"], check=True)
        with tarfile.open(next(place.glob("*.tar.gz"))) as archive:
            archive.extractall(place / "source", filter="data")
    return next((place / "source").iterdir())


def npm(package: str, version: str) -> Path:
    """Without compiled output, which a repository would not hold."""
    place = DOWNLOADS / f"{package.replace('/', '-')}-{version}"
    if not place.exists():
        DOWNLOADS.mkdir(exist_ok=True)
        command = ["npm", "pack", "--silent", f"{package}@{version}"]
        name = subprocess.run(command, cwd=DOWNLOADS, check=True, capture_output=True, text=True).stdout.strip()
        with tarfile.open(DOWNLOADS / name) as archive:
            kept = [each for each in archive if not each.name.startswith("package/dist/")]
            archive.extractall(place, kept, filter="data")
    return place / "package"


def apt(suite: str, where: Path, *words: str) -> None:
    """With a state of its own, so that the machine's stays as it is."""
    state = DOWNLOADS / f"apt-{suite}"
    settings = {"Etc::sourcelist": "sources.list", "Etc::sourceparts": "lists", "State::lists": "lists", "Cache": "."}
    command = ["apt-get", "-qq", *(f"-oDir::{key}={state / value}" for key, value in settings.items())]
    if not any(state.glob("lists/*Packages*")):
        (state / "lists/partial").mkdir(parents=True, exist_ok=True)
        (state / "sources.list").write_text(f"deb {_ARCHIVE} {suite} main\ndeb-src {_ARCHIVE} {suite} main\n")
        subprocess.run([*command, "update"], check=True)
    where.mkdir(exist_ok=True)
    subprocess.run([*command, *words], cwd=where, check=True, stdout=subprocess.DEVNULL)


def debian(package: str, suite: str = SUITES[-1]) -> Path:
    """A source package's upstream files, or the crate in a librust-*-dev package."""
    place, is_crate = DOWNLOADS / f"{package}-{suite}", package.startswith("librust-")
    source = place / "source"
    if not source.exists():
        apt(suite, place, *(["download"] if is_crate else ["source", "--download-only", "--only-source"]), package)
        source.mkdir()
        unpack = ["dpkg-deb", "-x", _archive(place), "."] if is_crate else ["tar", "xf", _archive(place)]
        subprocess.run(unpack, cwd=source, check=True)
    inside = list((source / "usr/share/cargo/registry" if is_crate else source).iterdir())
    return inside[0] if len(inside) == 1 else source


def debian_title(package: str, *suites: str) -> str:
    """The package and its fetched versions."""
    names = (_archive(DOWNLOADS / f"{package}-{suite}").name for suite in suites or SUITES[-1:])
    return f"{package} " + " to ".join(name.split("_")[1].partition(".orig")[0].partition("-")[0] for name in names)


def _archive(place: Path) -> Path:
    return [*place.glob("*.deb"), *place.glob("*.orig.tar.?z")][0]
