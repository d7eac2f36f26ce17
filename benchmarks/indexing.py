"""What a first prompt needs of the index (the parses, the graph and a ranked map), timed in fresh processes.

    python -m benchmarks.indexing [django] [scale] [--runs N] [--aider PATH]

`django` is Django's source release, cold and then warm. `scale` is generated trees of 1,000 and 10,000 files. Times
include the interpreter's start, and memory is the peak of a process and its children together (sampled, on Linux).
--aider also times `aider --show-repo-map` on the same tree, with no network; that needs bubblewrap.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks import sources
from metaorch.host.git import Git

DJANGO = "5.1"
SIZES = (1_000, 10_000)
MAP_TOKENS = 3000
FIRST_PROMPT = f"""
import sys
from pathlib import Path
from metaorch.code.index import Index
from metaorch.host.git import Git
index = Index(Git(Path.cwd()), Path(sys.argv[1]), lambda path: False)
print(index.at("HEAD").map({MAP_TOKENS}, (), "Add a bulk update to query sets", index.graph("HEAD")))
"""
AIDER_OPTIONS = "--model openai/mock --yes-always --no-pretty --no-gitignore --no-show-model-warnings --show-repo-map"
AIDER_SETTINGS = {"AIDER_ANALYTICS": "false", "AIDER_CHECK_UPDATE": "false", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


def resident_mb(pid: int) -> float:
    """Of a process and all below it."""
    with suppress(OSError):
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        below = [each for task in Path(f"/proc/{pid}/task").glob("*/children") for each in task.read_text().split()]
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6 + sum(resident_mb(int(each)) for each in below)
    return 0


def measure(command: Sequence[str | Path], where: Path, env: dict[str, str]) -> Cost:
    samples, ended = [0.0], threading.Event()
    with tempfile.TemporaryFile() as out:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=where, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=out)

        def watch() -> None:
            while not ended.wait(0.05):
                samples.append(resident_mb(process.pid))

        threading.Thread(target=watch).start()
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        ended.set()
        out.seek(0)
        if status or out.read().count(b"def ") < 20:
            out.seek(0)
            raise SystemExit(f"{command[0]} printed no map:\n{out.read()[-2000:].decode()}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, max(*samples, usage.ru_maxrss * 1024 / 1e6))


def ours(repository: Path) -> tuple[Cost, Cost]:
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-P", "-c", FIRST_PROMPT, cache]
        # An installed program has its bytecode, as aider does here.
        env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        return measure(command, repository, env), measure(command, repository, env)


def aider(program: Path, repository: Path) -> tuple[Cost, Cost]:
    with tempfile.TemporaryDirectory() as home:
        known = {"openai/mock": {"max_input_tokens": 128_000, "litellm_provider": "openai", "mode": "chat"}}
        prices = Path(home, ".aider/caches/model_prices_and_context_window.json")  # it fetches them if absent
        prices.parent.mkdir(parents=True)
        prices.write_text(json.dumps(known))
        env = {"HOME": home, "PATH": os.environ["PATH"], "OPENAI_API_KEY": "none", **AIDER_SETTINGS}
        command = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", program.absolute(), *AIDER_OPTIONS.split()]
        command += ["--model-metadata-file", prices, "--map-tokens", str(MAP_TOKENS), "--map-multiplier-no-files", "1"]
        costs = measure(command, repository, env), measure(command, repository, env)
    Git(repository)("clean", "-fdxq")  # its cache
    return costs


def report(title: str, run: Callable[[], tuple[Cost, Cost]], runs: int) -> list[Cost]:
    """The medians, cold and warm."""
    found = []
    for state, costs in zip(("cold", "warm"), zip(*(run() for _ in range(runs)), strict=True), strict=True):
        found.append(cost := Cost(*map(statistics.median, zip(*costs, strict=True))))
        print(f"| {title}, {state} | {cost.wall_s:.2f} | {cost.cpu_s:.2f} | {cost.peak_mb:.0f} |", flush=True)
    return found


def ratios(title: str, ones: Sequence[Cost], others: Sequence[Cost], scale: float = 1) -> None:
    for state, one, other in zip(("cold", "warm"), ones, others, strict=True):
        cells = (f"{scale * a / b:.2f}x" for a, b in zip(one, other, strict=True))
        print(f"| {title}, {state} | {' | '.join(cells)} |", flush=True)


def committed(folder: Path) -> Path:
    git = Git(folder)
    git("init", "-q")
    git("add", "-A", "-f")
    git.move("HEAD", git.commit(git("write-tree"), None, "Add the sources"))
    git("repack", "-adq")  # as a clone is
    return folder


def generate(folder: Path, count: int) -> Path:
    """Packages of 50 modules. Each module imports up to five earlier ones, with a liking for the first."""
    rng = random.Random(0)
    for n in range(count):
        used = sorted({int(n * rng.random() ** 2) for _ in range(5)} - {n})
        lines = [f"from app.part{each // 50}.module{each} import Record{each}, load{each}" for each in used]
        lines += [f"class Record{n}:", f"    limit = {n}"]
        for at in range(8):
            lines += [f"    def update{at}(self, query, size={at}):", f"        total = len(query) * size + {n}"]
            lines += [f"        total += load{each}(Record{each}.limit, total)" for each in used[at % 2 :: 2]]
            lines += ["        return [each for each in query if each > total]"]
        lines += [f"def load{n}(key, default=None):", f"    return Record{n}().update0([key]) or default", ""]
        package = folder / f"app/part{n // 50}"
        package.mkdir(parents=True, exist_ok=True)
        (package / f"module{n}.py").write_text("\n".join(lines))
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["django", "scale"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--aider", type=Path)
    options = parser.parse_args()
    if unknown := set(options.parts) - {"django", "scale"}:
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    print("| Tree | Wall s | CPU s | Peak MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        if "django" in options.parts:
            tree = committed(shutil.copytree(sources.pypi("django", DJANGO), Path(scratch, "django")))
            own = report(f"Django {DJANGO}", lambda: ours(tree), options.runs)
            if options.aider:
                ratios("aider to metaorch", report("aider", lambda: aider(options.aider, tree), options.runs), own)
        if "scale" in options.parts:
            trees = {size: committed(generate(Path(scratch, str(size)), size)) for size in SIZES}
            few, many = (report(f"{n:,} files", lambda n=n: ours(trees[n]), options.runs) for n in SIZES)
            ratios("Growth per file", many, few, SIZES[0] / SIZES[1])


if __name__ == "__main__":
    main()
