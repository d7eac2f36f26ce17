import base64
import hashlib

import pytest

from metaorch.core.plan import Task
from metaorch.gates import dropped, placeholders, secrets
from metaorch.host.git import Change, Git


@pytest.fixture(scope="module")
def git(tmp_path_factory):
    repository = Git(tmp_path_factory.mktemp("careless"))
    repository("init", "-q")
    return repository


def changes(git, old, new):
    def blob(text):
        return None if text is None else git("hash-object", "-w", "--stdin", stdin=text.encode())

    return [Change(path, blob(old.get(path)), blob(new.get(path)), "100644") for path in old | new]


@pytest.mark.parametrize(
    ("line", "refused"),
    [
        ("# ... rest of the code unchanged ...", True),
        ("    // ... existing code ...\r", True),
        ("/* rest of file */", True),
        ("<!-- The rest of the file remains the same -->", True),
        ("# (other methods omitted for brevity)", True),
        ("... rest unchanged", True),
        ("{/* ... existing content ... */}", True),
        ("# Copy the header and leave the rest unchanged.", False),
        ("# other fields are unchanged", False),
        ("# Other functions", False),
        ("def stub(): ...", False),
        ("print('... rest unchanged')", False),
    ],
)
def test_placeholders(git, line, refused):
    found = placeholders.check(git, changes(git, {"a.txt": "one\ntwo\n"}, {"a.txt": f"one\n{line}\n"}))
    assert [each.line for each in found] == [2] * refused


def test_a_placeholder_that_is_quoted_or_was_there_passes(git):
    line = "# ... existing code ...\n"
    assert not placeholders.check(git, changes(git, {}, {"guide.md": line, "tests/test_a.py": line}))
    assert not placeholders.check(git, changes(git, {"a.py": f"x = 1\n{line}"}, {"a.py": line}))
    assert placeholders.check(git, changes(git, {}, {"a.py": line}))


ADD, SUB = "def add(a, b):\n    return a + b\n", "def sub(a, b):\n    return a - b\n"
MUL, CALLER = "def mul(a, b):\n    return a * b\n", "def twice(a):\n    return add(a, a)\n"


@pytest.mark.parametrize(
    ("description", "new", "names"),
    [
        ("Add sub(a, b) to calc.py.", {"calc.py": SUB}, "add, mul"),
        ("Add a remove function to calc.py. Do not remove add.", {"calc.py": MUL + SUB}, "add"),
        ("Remove mul from calc.py, but keep add.", {"calc.py": SUB}, "add"),
        ("Add sub.", {"calc.py": MUL + CALLER}, "add"),
        ("Remove `add`.", {"calc.py": MUL}, ""),
        ("mul must be deleted.", {"calc.py": ADD}, ""),
        ("Delete the dead code.", {"calc.py": ADD}, ""),
        ("Tidy.", {"calc.py": ADD.replace("add", "plus") + MUL}, ""),
        ("Tidy.", {"calc.py": MUL, "sums.py": ADD}, ""),
        ("Tidy.", {"calc.py": "from operator import (\n    add,\n)\nmul = int.__mul__\n"}, ""),
        ("Tidy.", {}, ""),
    ],
)
def test_dropped_definitions(git, description, new, names):
    found = dropped.check(git, changes(git, {"calc.py": ADD + MUL}, new), Task("t", description))
    assert "".join(each.message.partition(" disappeared")[0] for each in found) == names


def test_a_helper_may_go_with_its_last_call_but_a_method_may_not_be_forgotten(git):
    task, inlined = Task("t", "Make it faster."), CALLER.replace("add(a, a)", "a * 2")
    assert not dropped.check(git, changes(git, {"a.py": ADD + CALLER}, {"a.py": inlined}), task)
    old = "export class Cart {\n  put(x) { return 1; }\n  total() { return 2; }\n}\n"
    new = old.replace("  total() { return 2; }\n", "")
    assert "Cart.total" in dropped.check(git, changes(git, {"a.js": old}, {"a.js": new}), task)[0].message


NOISE = base64.b32encode(hashlib.sha512(b"made up for this test").digest()).decode()
KEY = "-----BEGIN RSA PRIVATE " + f"KEY-----\n{NOISE[:64]}\n"


@pytest.mark.parametrize(
    ("path", "text", "refused"),
    [
        ("deploy/id", KEY, True),
        ("account.json", KEY.replace("\n", "\\n"), True),
        ("a.py", f"ID = 'AKIA{NOISE[:16]}'", True),
        ("a.js", f"const key = 'sk-ant-{NOISE[:60]}';", True),
        ("web/.env", f"DATABASE_URL=postgres://me:{NOISE[:12]}@db/shop\n", True),
        (".env.example", f"GITHUB=ghp_{NOISE[:36]}\n", True),
        (".env.example", "API_KEY=abc\n", False),
        (".env", "API_KEY=your-key-here\nSECRET=\n", False),
        ("a.py", "ID = 'AKIA" + "IOSFODNN7EXAMPLE'", False),
        ("a.py", f"A = 'ghp_{'0' * 36}'\nB = 'sk-abcdefghijklmnopqrstuvwxyz0123456789'", False),
        ("a.py", "HEADER = '-----BEGIN RSA PRIVATE " + "KEY-----'\n", False),
        ("tests/planned.pem", KEY, False),
    ],
)
def test_secrets(git, path, text, refused):
    found = secrets.check(git, changes(git, {}, {path: text}), Task("t", "Do.", files=("tests/planned.pem",)))
    assert len(found) == refused and NOISE[:12] not in repr(found)


def test_a_secret_that_was_already_committed_may_move(git):
    assert not secrets.check(git, changes(git, {"old.pem": KEY}, {"new.pem": KEY}), Task("t", "Do."))
