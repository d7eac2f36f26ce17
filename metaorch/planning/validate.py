"""What is wrong with a plan, in words for the planner and the user alike."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from metaorch.core import paths
from metaorch.core.config import RunConfig
from metaorch.core.plan import Plan, Task
from metaorch.host.documents import nearest

MAX_TASKS = 5000
# An id goes into ref names, headers and commit trailers.
_ID = re.compile(r"[A-Za-z0-9_](?:[A-Za-z0-9_-]|\.(?!\.|lock$|$)){0,79}")
_ENDINGS = (
    "py|pyi|js|jsx|mjs|cjs|ts|tsx|go|rs|java|kt|rb|php|c|h|cpp|cs|swift|sh|sql|html|css|vue|md|rst|txt|toml|ya?ml|json"
)
_FILE_NAME = re.compile(rf"(?<![\w./:@-])(?:\./)?((?:[\w.-]+/)*[\w-][\w.-]*\.(?:{_ENDINGS}))(?![\w(/]|\.\w)", re.ASCII)
_PRODUCT = re.compile(r"(?:node|next|nuxt|vue|react|express|nest|three|d3|chart|alpine|angular)\.js", re.IGNORECASE)


def tidy(plan: Plan) -> Plan:
    """One spelling for each path, so that claims on the same file meet."""

    def normal(path: str) -> str:
        return inside + "/" * path.endswith("/") if (inside := paths.inside(path.strip())) else path

    def tidied(task: Task) -> Task:
        files, needs = dict.fromkeys(map(normal, task.files)), dict.fromkeys(task.depends_on)
        return replace(task, files=tuple(files), depends_on=tuple(needs), role=task.role or "coder")

    return replace(plan, tasks=tuple(map(tidied, plan.tasks)))


def problems(
    tasks: Sequence[Task], roles: Collection[str], run: RunConfig, existing: Collection[str] = ()
) -> list[str]:
    """`existing` are the ids of the graph that these tasks would join."""
    if not 0 < len(tasks) <= MAX_TASKS:
        return [f"a plan needs between 1 and {MAX_TASKS} tasks, and this has {len(tasks)}"]
    ids = {*existing, *(task.id for task in tasks)}
    counts = Counter(name.lower() for name in (*existing, *(task.id for task in tasks)))
    found = [f"duplicate task id {name!r}" for name, count in counts.items() if count > 1]
    for task in tasks:
        found += (f"task {task.id!r}: {problem}" for problem in _task_problems(task, ids, roles, run))
    if loop := cycle(tasks):
        found.append(f"dependency cycle: {' -> '.join(loop)}")
    return found


def cycle(tasks: Sequence[Task]) -> list[str] | None:
    import networkx as nx

    graph: nx.DiGraph[str] = nx.DiGraph((task.id, other) for task in tasks for other in task.depends_on)
    if nx.is_directed_acyclic_graph(graph):
        return None
    edges = nx.find_cycle(graph)
    return [edges[0][0], *(edge[1] for edge in edges)]


def named_files(request: str) -> list[str]:
    return [name for name in dict.fromkeys(_FILE_NAME.findall(request)) if not _PRODUCT.fullmatch(name)]


def dropped(plan: Plan, request: str, existing: Collection[str]) -> list[str]:
    """Files that the request names, and that the plan neither changes nor accounts for."""

    def among(name: str, candidates: Collection[str]) -> bool:
        return any(
            f"/{path}".endswith(f"/{name}") or (path.endswith("/") and name.startswith(path)) for path in candidates
        )

    def covered(name: str) -> bool:
        return any(name in assumption for assumption in plan.assumptions) or any(
            among(name, task.files) or (name in task.description and (not task.files or among(name, existing)))
            for task in plan.tasks
        )

    return [name for name in named_files(request) if not covered(name)]


def _task_problems(task: Task, ids: set[str], roles: Collection[str], run: RunConfig) -> Iterator[str]:
    if not _ID.fullmatch(task.id):
        yield "an id must be up to 80 ASCII letters, digits, hyphens, underscores and inner dots"
    if not task.description.strip():
        yield "the description is empty"
    if task.role not in roles:
        yield f"unknown role {task.role!r}{nearest(task.role, roles)}; the roles are {', '.join(sorted(roles))}"
    for other in task.depends_on:
        if other not in ids:
            yield f"depends on the unknown task {other!r}{nearest(other, ids)}"
    for path in task.files:
        if paths.inside(path) in (None, "."):
            yield f"unsafe path {path!r}; paths are relative to the repository's root and stay inside it"
        elif run.protects(path):
            yield f"{path} is protected"
