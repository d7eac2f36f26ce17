"""A file tree that fits a budget."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

_SAMPLE = 8  # entries shown of a folder that is too long to list


def size(text: str) -> int:
    return len(text.encode(errors="replace"))


def shown(path: str) -> str:
    """A name may hold a line break, or bytes that are not text."""
    return path if path.isprintable() else ascii(path)


@dataclass
class _Folder:
    depth: int
    count: int = 0
    folders: dict[str, "_Folder"] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    listed: int = 0  # how many of its entries are shown; none while it is folded

    def lines(self, limit: int, deep: bool = False) -> list[str]:
        indent, lines = "  " * self.depth, []
        for name, folder in list(self.folders.items())[:limit]:
            if deep and folder.listed:
                lines += [f"{indent}{shown(name)}/\n", *folder.lines(folder.listed, deep)]
            else:
                lines.append(f"{indent}{shown(name)}/{folder.label}\n")
        lines += (f"{indent}{shown(name)}\n" for name in self.files[: max(0, limit - len(self.folders))])
        return [*lines, f"{indent}... {self.entries - limit} more\n"] if limit < self.entries else lines

    @property
    def entries(self) -> int:
        return len(self.folders) + len(self.files)

    @property
    def label(self) -> str:
        return f" ({self.count} file{'s' * (self.count != 1)})"

    def cost(self, limit: int) -> int:
        """The bytes that showing this many entries adds. An open folder loses its count."""
        now = size("".join(self.lines(self.listed))) if self.listed else len(self.label) if self.depth else 0
        return size("".join(self.lines(limit))) - now


def tree(paths: Sequence[str], room: int) -> str:
    """At most `room` bytes. Shallow folders open first, and long ones are completed last."""
    root = _Folder(0)
    for path in paths:
        *above, name = path.split("/")
        folder = root
        for part in above:
            folder = folder.folders.get(part) or folder.folders.setdefault(part, _Folder(folder.depth + 1))
            folder.count += 1
        folder.files.append(name)
    if root.cost(root.entries) > room:
        fitting = (limit for limit in range(min(root.entries, room // 2), 0, -1) if root.cost(limit) <= room)
        return "".join(root.lines(limit)).rstrip() if (limit := next(fitting, 0)) else ""
    pending, unfinished = deque([root]), []
    while pending:
        folder = pending.popleft()
        long = folder is not root and len(folder.files) > _SAMPLE and folder.cost(folder.entries) > room // 4
        limit = len(folder.folders) + _SAMPLE if long else folder.entries
        if (cost := folder.cost(limit)) <= room:
            folder.listed, room = limit, room - cost
            pending += folder.folders.values()
            unfinished += [folder] if long else []
    for folder in sorted(unfinished, key=lambda each: each.entries):
        if (cost := folder.cost(folder.entries)) <= room:
            folder.listed, room = folder.entries, room - cost
    return "".join(root.lines(root.listed, deep=True)).rstrip()
