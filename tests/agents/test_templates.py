import ast
import json
import tomllib

import pytest
import yaml

from metaorch.agents import templates
from metaorch.core.errors import UserError

AWKWARD = """A "shop" 🛒 of 商品: it's {{ 7 * 7 }} \\ #1"""
NOTE = 'description = "A note"\n[parameters.title]\ndescription = "its name"\n'


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    return tmp_path / "repo"


def put(parent, files, name="note"):
    for path, text in ({"template.toml": NOTE} | files).items():
        file = parent / "templates" / name / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode())


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("python-package", ["name=my-shop", f"description={AWKWARD}"]),
        ("fastapi-crud", ["name=shop", f"description={AWKWARD}", "fields=order:int, price:float,sold:bool,name:str"]),
        ("typescript-package", ["name=@my/shop", f"description={AWKWARD}"]),
        ("ci-workflow", ["runtime=node", f"test={AWKWARD}"]),
    ],
)
def test_shipped_files_parse_and_text_stays_text(root, name, parameters):
    files = templates.render(templates.load(root)[name], parameters)
    readers = {"py": ast.parse, "toml": tomllib.loads, "json": json.loads, "yml": yaml.safe_load}
    parsed = [read(text) for path, text in files.items() if (read := readers.get(path.rpartition(".")[2]))]
    assert any(repr(AWKWARD) in repr(each) for each in parsed)


def test_a_containers_command_is_split_like_a_shells(root):
    files = templates.render(templates.load(root)["dockerfile"], ["runtime=node", "command=node 'a b.js'", "port=80"])
    assert files["Dockerfile"].endswith('EXPOSE 80\nCMD ["node", "a b.js"]\n')


def test_usage_is_one_line_with_parameters_and_files(root):
    usage = templates.load(root)["python-package"].usage
    assert "\n" not in usage
    assert "name (distribution name, lower case; required)" in usage
    assert "Writes in <folder>: .gitignore, README.md, pyproject.toml, src/<package>/__init__.py" in usage


@pytest.mark.parametrize(
    ("name", "parameters", "said"),
    [
        ("python-pakage", [], "did you mean 'python-package'"),
        ("python-package", [], "name is missing"),
        ("python-package", ["shop"], "not of the form name=value"),
        ("python-package", ["name=a", "pakage=b"], "did you mean 'package'"),
        ("python-package", ["name=a", "name=b"], "given twice"),
        ("python-package", ["name=My Shop"], "does not match"),
        ("python-package", ["name=class"], "cannot be a name in Python"),
        ("python-package", ["name=json"], "standard library"),
        ("python-package", ["name=a", "description=b\nc"], "one line"),
        ("python-package", ["name=a", "folder=../b"], "inside the repository"),
        ("python-package", ["name=a", "folder=/b"], "inside the repository"),
        ("python-package", ["name=a", "folder=.git"], "inside the repository"),
        ("fastapi-crud", ["name=a", "fields=id:int"], "does not match"),
        ("fastapi-crud", ["name=a", "fields=b:int,b:str"], "a name twice"),
        ("fastapi-crud", ["name=a", "fields=from:str"], "cannot be a name in Python"),
        ("fastapi-crud", ["name=a", "resource=doc"], "plural='docs' does not match"),
        ("dockerfile", ["runtime=node", "command=node 'a"], "No closing quotation"),
        ("dockerfile", ["runtime=node", "command=a", "install=b \\"], "does not match"),
        ("ci-workflow", ["runtime=node", "test=echo ${{ github.ref }}"], "does not match"),
    ],
)
def test_bad_parameters_are_named(root, name, parameters, said):
    assert said in "\n".join(templates.problems(templates.load(root), name, parameters))


def test_existing_files_are_never_replaced(root):
    found = templates.load(root)
    parameters = ["name=a", "folder=lib"]
    files = templates.render(found["python-package"], parameters, {"lib/README.md", ".gitignore"})
    assert "lib/README.md" not in files and "lib/.gitignore" in files
    with pytest.raises(UserError, match=r"lib/pyproject\.toml exists already"):
        templates.render(found["python-package"], parameters, {"lib/pyproject.toml"})


def test_the_repositorys_template_wins_over_the_users_and_the_users_over_ours(root, tmp_path):
    put(tmp_path / "config/metaorch", {"a": "user"})
    put(tmp_path / "config/metaorch", {"a": "user"}, "dockerfile")
    saved_on_windows = {"template.toml": "\ufeff" + NOTE, "{{title}}.md.jinja": "\ufeff# {{ title }}\r\n"}
    put(root / ".metaorch", saved_on_windows | {"plain": "{{ kept }}", ".DS_Store": "\0"})
    found = templates.load(root)
    assert templates.render(found["dockerfile"], ["title=x"]) == {"a": "user"}
    assert templates.render(found["note"], ["title=a=b"]) == {"a=b.md": "# a=b\n", "plain": "{{ kept }}"}


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"a.jinja": "{{ title.__class__.__name__ }}"}, "unsafe"),
        ({"a.jinja": "{% include 'template.toml' %}"}, "no loader"),
        ({"a.jinja": "{{ titel }}"}, "'titel' is undefined (in a.jinja)"),
        ({"a.jinja": "{% for _ in range(2000) %}{{ title * 1000 }}{% endfor %}"}, "grows past"),
        ({"{{title}}": "", "x": ""}, "written twice"),
        ({"{{'..'}}/a": ""}, "inside the repository"),
    ],
)
def test_a_template_that_cannot_be_rendered_is_a_problem(root, files, said):
    put(root / ".metaorch", files)
    [problem] = templates.problems(templates.load(root), "note", ["title=x"])
    assert said in problem


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"a.jinja": "\n{% if %}"}, r"a\.jinja is not valid Jinja.*line 2"),
        ({"a": "", "template.toml": NOTE + "pattern = '('"}, r"template\.toml: parameters\.title\.pattern"),
        ({"a": "", "template.toml": NOTE + "defualt = ''"}, "did you mean 'default'"),
        ({}, "has no files"),
    ],
)
def test_a_broken_template_is_named(root, files, said):
    put(root / ".metaorch", files)
    with pytest.raises(UserError, match=said):
        templates.load(root)


def test_a_repositorys_template_cannot_link_to_other_files(root, tmp_path):
    put(root / ".metaorch", {})
    (tmp_path / "private").write_text("mine")
    (root / ".metaorch/templates/note/a").symlink_to(tmp_path / "private")
    with pytest.raises(UserError, match="is a link"):
        templates.load(root)
