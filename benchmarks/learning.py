"""Five similar requests in a repository whose checks enforce an unwritten convention, with learning on or off.

`FOLDER on 1` to `FOLDER on 5`, and the same with `off`, run one request each; `FOLDER report` prints the table.
"""

import argparse
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import tomlkit

from metaorch.core import events as ev
from metaorch.host.journal import Journal

REQUESTS = (
    "Add parse_duration(text) in units/duration.py: '1h30m', '45s' or '2d 4h' to seconds.",
    "Add parse_size(text) in units/size.py: '10kB', '1.5 MiB' or '300' to a number of bytes.",
    "Add parse_colour(text) in units/colour.py: '#fa0', '#ffaa00' or 'rgb(255, 170, 0)' to a tuple of three ints.",
    "Add parse_angle(text) in units/angle.py: '45deg', '1.5 rad' or '12d 30m 15s' to degrees.",
    "Add parse_length(text) in units/length.py: '12cm', '1.5 km' or '5ft 11in' to metres.",
)
FILES = {
    "README.md": "# units\n\nSmall parsers for quantities that people type.\n",
    "units/__init__.py": "",
    "units/percent.py": 'def parse_percent(text):\n    """\'12.5%\' to 0.125."""\n'
    '    return float(text.strip().removesuffix("%")) / 100\n',
    "tests/__init__.py": "",
    "tests/test_percent.py": "import unittest\n\nfrom units.percent import parse_percent\n\n\n"
    "class Percent(unittest.TestCase):\n    def test_it(self):\n        self.assertEqual(parse_percent('50%'), 0.5)\n",
}
# Two rules forbid something, so the code that has landed does not show them. The third can be copied from it.
GATE = """import ast, pathlib, sys
found = []
for path in sorted(pathlib.Path("units").glob("*.py")):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom) and "re" in ast.unparse(node).replace(",", " ").split():
            found.append(f"{path}:{node.lineno}: error: the re module is not allowed")
        if isinstance(node, ast.JoinedStr):
            found.append(f"{path}:{node.lineno}: error: f-strings are not allowed")
        if isinstance(node, ast.Raise) and node.exc and f"[{path.stem}] " not in ast.unparse(node.exc):
            found.append(f"{path}:{node.lineno}: error: an error's message must start with '[{path.stem}] '")
sys.exit("\\n".join(found) or None)
"""


def build(folder: Path, mode: str, number: int, model: dict[str, object]) -> int:
    root, gate = folder / mode, folder / "house" / "style.py"
    if not root.exists():
        for path, text in ({root / name: text for name, text in FILES.items()} | {gate: GATE}).items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        for command in ("init -q", "config user.name Trial", "config user.email trial@example.test", "add ."):
            subprocess.run(["git", *command.split()], cwd=root, check=True)
        subprocess.run(["git", "commit", "-qm", "Parse percentages"], cwd=root, check=True)
    config = {
        "models": {"default": model},
        "run": {"review": False},
        "checks": {"setup": "", "test": "python3 -m unittest -q", "gates": {"style": f"python3 {gate}"}},
        "sandbox": {"read": [str(gate.parent)]},
        "learning": {"enabled": mode == "on"},
    }
    (settings := folder / f"{mode}.toml").write_text(tomlkit.dumps(config))
    request = f"{REQUESTS[number - 1]} Bad input raises ValueError that quotes it. Add a few tests."
    command = [sys.executable, "-m", "metaorch", "build", request, "--yes", "--no-cache"]
    return subprocess.run(command, cwd=root, env=os.environ | {"METAORCH_CONFIG": str(settings)}).returncode


def report(folder: Path) -> None:
    print("| Learning | Request | Outcome | Attempts | Calls | Tokens | Of which for learning |\n" + "|---" * 7 + "|")
    for mode in ("off", "on"):
        journal, total = Journal(folder / mode / ".git" / "metaorch"), Counter[str]()
        for number, run in enumerate(journal.runs(), 1):
            state = journal.load(run)
            calls = [each.event for each in journal.entries(run) if isinstance(each.event, ev.CallAnswered)]
            row = {
                "attempts": sum(task.attempts for task in state.tasks.values()),
                "calls": len(calls),
                "tokens": sum(call.input_tokens + call.output_tokens for call in calls),
                "own": sum(call.input_tokens + call.output_tokens for call in calls if call.call.startswith("learn/")),
            }
            total.update(row)
            print(f"| {mode} | {number} | {state.status} |", *(f"{value:,} |" for value in row.values()))
        print(f"| **{mode}** | all | |", *(f"**{value:,}** |" for value in total.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("mode", choices=("on", "off", "report"))
    parser.add_argument("number", type=int, nargs="?", default=1, choices=range(1, len(REQUESTS) + 1))
    parser.add_argument("--model", type=json.loads, help='[models.default] as JSON: {"name": "..."}')
    args = parser.parse_args()
    if args.mode == "report":
        report(args.folder)
    elif not args.model:
        parser.error("--model is needed")
    else:
        sys.exit(build(args.folder.resolve(), args.mode, args.number, args.model))


if __name__ == "__main__":
    main()
