import pytest

from metaorch.gates import syntax
from metaorch.host.git import Change, Git


@pytest.fixture(scope="module")
def git(tmp_path_factory):
    repository = Git(tmp_path_factory.mktemp("syntax"))
    repository("init", "-q")
    return repository


def change(git, path, new, old=None, mode="100644"):
    def blob(text):
        return None if text is None else git("hash-object", "-w", "--stdin", stdin=text.encode())

    return Change(path, blob(old), blob(new), mode)


BROKEN = [
    ("a.py", "x = 1\ndef f(:\n    pass\n", 2),
    ("a.py", "def f():\nreturn 1\n", 2),
    ("a.py", "x = 1\nprint 'a'\n", 2),
    ("a.py", "def f[\n  T,\n](x): ...\nf(a=1, a=2)\n", 4),
    ("a.py", "x = 1\ny = f'{x'\n", 2),
    ("tests/test_errors.py", "def f(:\n", 1),
    ("a.js", "let a;\nconst b = ;\n", 2),
    ("a.ts", "let a: number;\nfunction f( {\n", 2),
    ("a.tsx", "let a;\nconst b = <p>;\n", 2),
    ("a.go", "package a\nfunc f() { x := }\n", 2),
    ("a.rs", "fn f() {\n    let x = ;\n}\n", 2),
    ("A.java", "class A {\n  int x = 1\n}\n", 2),
    ("package.json", '{\n"a": "${b} {{c}}",}', 2),
    ("tsconfig.json", '{ // fine\n"a" 1}', 2),
    ("a.toml", "a = 1\nb = = 2\n", 2),
    ("a.yaml", "a: 1\nb: c: d\n", 2),
    (".github/workflows/ci.yml", "a: ${{ b }}\nc: d: e\n", 2),
    ("compose.yml", "a: ${B}\nc: d: e\n", 2),
    ("a.sh", "if true; then\n  echo\n", 2),
    ("bin/run", "#!/usr/bin/env bash\necho 'a\n", 2),
]
VALID = [
    ("a.py", ""),
    ("a.py", "type A[T = int] = list[T]\nclass B[T: (int, str), *Ts]:\n    def f[**P](self): ...\n"),
    ("a.py", 'x = f"{d["a"]} {\n1}" "b"\ny = t"{x!r}"\n'),
    ("a.py", "try:\n    pass\nexcept A, b.B:\n    pass\n"),
    ("a.py", "x = '\\d'\nx is 1\nawait x\n"),
    ("{{cookiecutter.name}}/a.py", "import {{ cookiecutter.name }}\n"),
    ("a.js", "export default () => <a href='?a=1&b=2'>Q&A, this & that</a>;\n"),
    ("a.js", "// @flow\nopaque type A = {| a: ?string |};\n"),
    ("a.js", "import type { A } from 'a';\nexport type B = {| +a: ?A |};\n"),
    ("a.mjs", "export { default } from './a.json' with { type: 'json' };\n"),
    ("a.ts", "export type * from 'a';\ninterface A<in out T> {}\ntype B = import('a').B<1>[];\n"),
    ("a.ts", "const f = () =>\n<T, U>(a: T) => a\ninterface A {\n  <T>(a: T): T\n  <T>(a: T, b: T): T\n}\n"),
    ("a.ts", "expect<<T extends number>(a: T) => T>(f)\n"),
    ("a.ts", "interface A {\n  <T>(a: T): T\n  <T>(a: T, b: T): T\n}\n"),
    ("a.ts", "function* f() { const a = yield* sql<{ id: Uint8Array }>`a ${b}`.pipe(c) }\n"),
    ("a.go", "package a\nvar p = new(1 + 2)"),
    ("a.rs", 'unsafe extern "C" { pub safe fn f(); }\n#[unsafe(no_mangle)]\nfn g() {}\n'),
    ("A.java", "class A { boolean f(Object o) { return o instanceof B.C(int x); } }\n"),
    ("a.json", ""),
    ("a.json", '{"a": 1}\n{"a": 2}\n'),
    ("tsconfig.app.json", '{ /* a */ "a": "http://b/*", // c\n}'),
    (".vscode/mcp.json", "// a\n{}"),
    ("a.jsonc", "[1,]"),
    ("a.toml", "a = {\n  b = 1,\n}\n"),
    ("chart/templates/a.yaml", "{{- if .Values.a }}\na: {{ .Values.a | quote }}\n{{- end }}\n"),
    ("stack.yaml", "a: !Ref B\nc: !GetAtt [d, e]\n---\nf: *elsewhere\n"),
    ("a.sh", "case $1 in @(a|b)) echo $((10#$2));; esac\n"),
    ("a.sh", "#!/bin/zsh\nfor a (1 2) echo $a\n"),
    ("LICENSE", "it's (not a script\n"),
    ("tests/fixtures/a.py", "def f(:\n"),
    ("pkg/testdata/a.go", "func {\n"),
    ("tests/invalid_config.json", "{"),
]


@pytest.mark.parametrize(("path", "source", "line"), BROKEN)
def test_a_new_error_is_found_at_its_line(git, path, source, line):
    for saved in (source, "\ufeff" + source.replace("\n", "\r\n")):
        [finding] = syntax.check(git, [change(git, path, saved)])
        assert (finding.gate, finding.path, finding.line) == ("syntax", path, line)


@pytest.mark.parametrize(("path", "source"), VALID)
def test_valid_files_pass_in_silence(git, path, source, recwarn):
    saved = (source, "\ufeff" + source.replace("\n", "\r\n"))
    assert syntax.check(git, [change(git, path, each) for each in saved]) == []
    assert not recwarn.list


def test_only_a_file_that_parsed_before_is_blamed(git):
    changes = [
        change(git, "broke.py", "x = (", old="x = 1"),
        change(git, "was_broken.py", "x = (\ny = (", old="x = ("),
        change(git, "old/a.py", None, old="z = ("),
        change(git, "renamed.py", "z = ("),
        change(git, "new/a.py", "import b\nz = ("),
        change(git, "link.py", "../a.py", mode="120000"),
    ]
    assert [finding.path for finding in syntax.check(git, changes)] == ["broke.py"]


def test_a_script_is_not_run(git, tmp_path):
    assert syntax.check(git, [change(git, "a.sh", f"touch {tmp_path}/a\necho $(touch {tmp_path}/b)\n")]) == []
    assert not list(tmp_path.iterdir())
