import pytest

from metaorch.code.outline import definitions

SAMPLES = {
    "a.py": (
        """
LIMIT = 3
@dataclass
class User(Base):
    name: str = ""
    @property
    def label(
        self,  # why
        sep: str = "#",
    ) -> str:
        def inner(): ...
try:
    async def load(): ...
except ImportError:
    pass
if __name__ == "__main__":
    args = 1
""",
        [
            ("LIMIT", "constant", None, "LIMIT = 3"),
            ("User", "class", None, "@dataclass class User(Base)"),
            ("name", "field", "User", 'name: str = ""'),
            ("label", "method", "User", '@property def label(self, sep: str = "#") -> str'),
            ("load", "function", None, "async def load()"),
        ],
    ),
    "a.js": (
        """
const fs = require("fs");
export const add = (a, b) => a + b;
export default function () { return <p/>; }
class Box { size = 1; open(key) {} }
exports.close = function (box) {};
""",
        [
            ("add", "function", None, "export const add = (a, b) =>"),
            ("default", "function", None, "export default function ()"),
            ("Box", "class", None, "class Box"),
            ("size", "field", "Box", "size = 1"),
            ("open", "method", "Box", "open(key)"),
            ("close", "function", None, "exports.close = function (box)"),
        ],
    ),
    "a.ts": (
        "export interface Shape { id: string; area(): number }\ntype Id = string;\nenum Side { Left, Right = 2 }",
        [
            ("Shape", "type", None, "export interface Shape"),
            ("id", "field", "Shape", "id: string"),
            ("area", "method", "Shape", "area(): number"),
            ("Id", "type", None, "type Id = string"),
            ("Side", "type", None, "enum Side { Left, Right }"),
        ],
    ),
    "a.tsx": (
        "export function App(props: Props) { return <p/>; }",
        [("App", "function", None, "export function App(props: Props)")],
    ),
    "a.go": (
        """package a
const ( Max = 1 )
type Set[T any] struct { items []T }
type Sizer interface { Size() int }
func (s *Set[T]) Add(item T) error { return nil }
""",
        [
            ("Max", "constant", None, "const Max = 1"),
            ("Set", "type", None, "type Set[T any] struct"),
            ("items", "field", "Set", "items []T"),
            ("Sizer", "type", None, "type Sizer interface"),
            ("Size", "method", "Sizer", "Size() int"),
            ("Add", "method", "Set", "func (s *Set[T]) Add(item T) error"),
        ],
    ),
    "a.rs": (
        """
pub struct Id(u32);
enum Op { Add(i32) }
impl<T> Show for Bag<T> { fn show(&self) -> String { todo!() } }
mod tests { fn hidden() {} }
""",
        [
            ("Id", "type", None, "pub struct Id(u32)"),
            ("Op", "type", None, "enum Op"),
            ("Add", "field", "Op", "Add(i32)"),
            ("Bag", "type", None, "impl<T> Show for Bag<T>"),
            ("show", "method", "Bag", "fn show(&self) -> String"),
            ("tests", "module", None, "mod tests"),
        ],
    ),
    "A.java": (
        "public class A { static int x = 1, y; @Override public String name(int n) { return null; } }",
        [
            ("A", "class", None, "public class A"),
            ("x", "field", "A", "static int x = 1"),
            ("y", "field", "A", "static int y"),
            ("name", "method", "A", "@Override public String name(int n)"),
        ],
    ),
}


@pytest.mark.parametrize("path", SAMPLES)
def test_definitions(path):
    source, expected = SAMPLES[path]
    found = definitions(path, source.encode())
    assert [(each.name, each.kind, each.parent, each.signature) for each in found] == expected
    assert definitions(path, source.replace("\n", "\r\n").encode("utf-8-sig")) == found


def test_an_unknown_language_differs_from_an_empty_file():
    assert definitions("a.rb", b"def a; end") is None
    assert definitions("a.py", b"") == ()


def test_a_broken_file_gives_what_parses():
    found = definitions("a.py", b"\n\ndef good(): ...\n\ndef bad(\xff:\n")
    assert (found[0].name, found[0].line) == ("good", 3)
