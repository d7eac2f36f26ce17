"""No token is spent on what nobody needs."""

from metaorch.agents.shown_files import excerpt
from metaorch.code import outline
from metaorch.core.text import opening, shorten
from tests.support.project import task
from tests.support.server import finish, tool, write

LONG = "import os\n" + "".join(
    f"\n\ndef step_{n}(x):\n" + f"    x += {n}\n" * 14 + "    return x\n" for n in range(150)
)


def test_a_small_class_that_the_task_names_is_shown_with_all_its_methods():
    methods = "".join(
        f"    def {name}(self):\n" + "        self.tick()\n" * 14 + "\n" for name in ("load", "dump", "bind")
    )
    text = excerpt(
        "steps.py", f"{LONG}\n\nclass Clock:\n{methods}\n{LONG.replace('step', 'stage')}", "Mend Clock.", 1500
    )
    assert all(f"def {name}(self)" in text for name in ("load", "dump", "bind"))


def test_a_changelog_is_shown_from_its_top_even_when_the_newest_release_is_long():
    newest = "".join(f"- Change number {number}, told at some length so that it takes room.\n" for number in range(80))
    text = excerpt("CHANGES.md", f"# Unreleased\n\n{newest}\n# 1.0\n\n- Old.\n", "Add a change.", 400)
    assert text.startswith("# Unreleased\n\n- Change number 0,") and "Old." not in text


def test_an_excerpt_holds_the_opening_what_is_named_and_where_the_rest_is():
    text = excerpt("steps.py", LONG, "Make step_70 subtract.", 1000)
    assert text.startswith("import os") and "def step_70(x):\n" + "    x += 70\n" * 14 in text
    assert "def step_30" not in text and "not shown: step_1 22, step_2 40" in text


def test_decorators_do_not_crowd_out_a_signature():
    options = "".join(f'@click.option("--flag-{n}", help="Does a thing (or two).")\n' for n in range(9))
    [found] = outline.definitions("a.py", f'@app.get("/a", tags=["x"])\n{options}def run(a, b): ...'.encode())
    assert found.signature == '@app.get("/a") @click.option def run(a, b)'


def test_text_is_not_cut_in_the_middle_of_a_word():
    text = "Adds the exporter. It handles commas and quotes in every field of every order. " * 9
    assert opening(text, 30) == text[:78] + " ..."
    assert set(shorten(text, 80).partition("[...")[0].split() + shorten(text, 80).partition("...]")[2].split()) <= set(
        text.split()
    )


def test_a_tasks_code_is_shown_whole_however_many_test_files_it_has(project, server):
    project.model["context_tokens"] = 128_000
    code = LONG[: LONG.index("def step_100")]
    tests = {f"tests/check_{n}.py": LONG for n in range(9)}
    project.commit({"steps.py": code, **tests})
    server.work("a", [write("b.py", ""), finish()])

    project.build(task("a", "steps.py", *tests)).expect(0)

    text = server.seen("work")[0].text
    assert f'<file path="steps.py">\n{code}</file>' in text and '<file path="tests/check_8.py" excerpt>' in text
    assert "steps.py" not in text.partition("<map>")[2].partition("</map>")[0]


def test_a_worker_is_shown_its_files_and_nobody_reads_bulk_data(project, server):
    project.config["run"]["review"] = True
    project.model["context_tokens"] = 128_000
    project.commit({"steps.py": LONG, "CHANGES.md": "Mended step_70 to subtract.\n"})
    bad_edit = tool("edit_file", path="steps.py", old="nothing like this", new="")
    generate = tool("run", command="seq 1 200000 | sed 's/$/,row/' > data.csv; yes | head -1")
    server.work(
        "a",
        [bad_edit, tool("run", command="touch ran")],
        [tool("run", command="false | tail")],
        [generate, write("b.py", ""), finish()],
    )

    result = project.build(task("a", description="Make step_70 subtract.")).expect(0)

    first, skipped, piped = server.seen("work")[:3]
    assert '<file path="steps.py" excerpt>' in first.text and "def step_70(x):\n    x += 70" in first.text
    assert "Mended step_70" not in first.text and "Not run" in skipped.last and "code 1" in piped.last
    [review] = server.seen("review")
    assert "data.csv (data, 2.1 MB), which begins:\n1,row" in review.text and len(review.text) < 6000
    assert "data.csv is large: 2.1 MB" in result.err and len(project.run("show", "a").out) < 20_000
    assert not (project.root / "ran").exists()


def test_a_null_byte_hides_none_of_a_commands_output(project, server):
    server.work("a", [tool("run", command=r"printf 'expected \0003, got 4'")], [write("a.py", "A = 1\n"), finish()])
    project.build(task("a")).expect(0)
    assert "expected \N{SYMBOL FOR NULL}3, got 4" in server.seen("work")[1].last
