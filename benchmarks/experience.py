"""How long it takes to find similar tasks and lessons among 10,000 stored ones.

The tasks are generated: words follow Zipf's law over a vocabulary of 5,000, and vectors are random.
"""

import argparse
import itertools
import random
import statistics
import string
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from metaorch.core.findings import Finding
from metaorch.core.learning_config import LearningConfig
from metaorch.core.plan import Task
from metaorch.learning import lessons
from metaorch.learning.experience import Experience, about
from metaorch.learning.items import Item
from metaorch.learning.memory import Memory
from metaorch.learning.store import Store

RANDOM = random.Random(7)
WORDS = ["".join(RANDOM.choices(string.ascii_lowercase, k=RANDOM.randint(4, 9))) for _ in range(5000)]
WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def prose(length: int) -> str:
    return " ".join(RANDOM.choices(WORDS, cum_weights=WEIGHTS, k=length))


def task(number: int) -> Task:
    return Task(f"t{number}", prose(60), prose(6), files=(f"src/{prose(1)}/{prose(1)}.py", f"tests/test_{prose(1)}.py"))


def embed(texts: Sequence[str]) -> list[list[float]]:
    return [[RANDOM.random() - 0.5 for _ in range(384)] for _ in texts]


def fill(store: Store, count: int) -> None:
    for run in range(count // 5):
        failures = ((Finding("tests", prose(8), evidence=prose(80)),),)
        tasks = [
            Experience(f"r{run}", task(n), run, prose(40), f"{run}", True, 1 + (not n), failures=() if n else failures)
            for n in range(5)
        ]
        store.put_run(f"r{run}", run, tasks)
    for _ in range(200):
        store.add(Item("lesson", "", prose(25), origin="repair", about=prose(50), paths=(f"src/{prose(1)}/",)))
    waiting = store.without_vectors("random", count)
    store.put_vectors("random", ((number, embed([""])[0]) for number in waiting))


def measure(name: str, memory: Memory, query: Callable[[], Task]) -> None:
    wall, cpu = [], []
    for _ in range(200):
        wanted, began, used = query(), time.perf_counter(), time.process_time()
        memory.similar(about(wanted))
        lessons.relevant(memory.live(), about(wanted), wanted.files, 1000)
        wall.append((time.perf_counter() - began) * 1000)
        cpu.append((time.process_time() - used) * 1000)
    figures = (
        f"median {statistics.median(ms):.1f}, 95th {sorted(ms)[189]:.1f}, most {max(ms):.1f}" for ms in (wall, cpu)
    )
    print("{}: wall {} ms; CPU {} ms".format(name, *figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=10_000)
    with tempfile.TemporaryDirectory() as folder:
        fill(Store(Path(folder)), parser.parse_args().tasks)
        store, config = Store(Path(folder)), LearningConfig()
        measure("text", Memory(store, config), lambda: task(0))
        measure("text, only the commonest words", Memory(store, config), lambda: Task("t", " ".join(WORDS[:12])))
        measure("text and vectors", Memory(store, config, embed, "random"), lambda: task(0))


if __name__ == "__main__":
    main()
