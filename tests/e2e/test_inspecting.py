def test_check_gates_the_working_tree_from_a_subfolder_and_leaves_the_index_alone(project):
    project.config["models"] = {}
    project.put({"base.py": "RENAMED = 1\n", "new.json": "{", ".venv/lib/x.py": "import nowhere"})
    index = (project.root / ".git/index").read_bytes()
    result = project.run("check", "--static", "--json", cwd=project.root / "tests").expect(1).json
    found = {(each["gate"], each["path"]) for each in result["findings"]}
    assert not result["ok"] and found == {("syntax", "new.json"), ("references", "tests/test_base.py")}
    assert (project.root / ".git/index").read_bytes() == index
    assert "not a commit" in project.run("check", "--base", "nothing").expect(2).err


def test_check_runs_the_tests_unless_it_is_static(project):
    project.commit({"base.py": "VALUE = 0\n"})
    assert "Nothing new" in project.run("check", "--base", "HEAD~", "--static").expect(0).out
    assert [each["gate"] for each in project.run("check", "--base", "HEAD~", "--json").expect(1).json["findings"]] == [
        "tests"
    ]
    project.put({"other.py": ""})
    assert project.run("check", "--json").expect(0).json == {"ok": True, "findings": []}


def test_deps_and_check_before_the_first_commit(folder):
    folder.git("init", "-q")
    folder.put({"p/a.py": "from . import b", "p/b.py": "from . import a\nimport p.gone", "c.py": "import p.a"})
    folder.put({"d.py": "import c"})
    whole = folder.run("deps", "--json").expect(0).json
    assert whole["files"]["c.py"] == {"imports": ["p/a.py"]} and whole["cycles"] == [["p/a.py", "p/b.py"]]
    assert [(each["path"], each["line"], each["name"]) for each in whole["unresolved"]] == [("p/b.py", 2, "p.gone")]
    text = folder.run("deps", "a.py", cwd=folder.root / "p").expect(0).out
    assert "Imported by\n  c.py\n  p/b.py\n\nA change also affects\n  d.py\n" in text
    folder.run("deps", "missing.py").expect(2)
    assert "p/b.py:2" in folder.run("check", "--static").expect(1).out
