"""The Markdown report, read back by a Markdown parser."""

import random
import re

from markdown_it import MarkdownIt

from metaorch.core import events as ev
from metaorch.core.findings import Finding
from metaorch.core.plan import Task
from metaorch.ui.markdown import prose, row
from metaorch.ui.report import report
from tests.ui.scripted import Run

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = (
    *("@octocat", "Fixes #12", "GH-7", "![x](http://a.test/i.png)", "<img src=x>", "www.a.test", "a@b.test", "&amp;"),
    *(
        "`",
        "```",
        "~~~",
        "|",
        "\\|",
        "\\",
        "**b**",
        "_i_",
        "$x$",
        ":tada:",
        "<!--",
        "\n",
        "\n\n# ",
        " ",
        " ",
        "word",
        "好",
    ),
)


def test_text_comes_back_as_it_was_and_nothing_in_it_is_live():
    rng = random.Random(1)
    for _ in range(500):
        text = "x" + "".join(rng.choices(PIECES, k=rng.randint(1, 8)))
        for page in (f"- Said: {prose(text)}", f"| | |\n|-|-|\n{row('', 'Said: ' + prose(text))}"):
            (inline,) = [token for token in PARSER.parse(page) if token.children]
            assert {child.type for child in inline.children} <= {"text", "code_inline"}
            assert "".join(child.content for child in inline.children) == " ".join(["Said:", *text.split()])
            assert not any(re.search(r"[@#$]|GH-|www\.|:\S", c.content) for c in inline.children if c.type == "text")


def test_a_huge_hostile_run_fits_and_says_what_it_left_out():
    nasty = "".join(PIECES) * 40 + "😀" * 2000
    tasks = [
        Task(f"t{n}", nasty, nasty, depends_on=(f"t{n - 1}",) * (0 < n < 200), changes_tests=(nasty,))
        for n in range(300)
    ]
    run = Run(tasks, request=nasty)
    for n in range(200):
        run.record(ev.MoveStarted("a" * 40, "b" * 40, {f"t{n}": "b" * 40}, "tested", nasty)).land(f"t{n}")
    for name in (f"t{n}" for n in range(200, 300)):
        run.start(name).record(ev.AttemptFailed(name, (Finding("tests", nasty, evidence="".join(PIECES) * 40),)))
        run.record(ev.TaskFailed(name, nasty), ev.FlakeSeen((name + nasty,), ""), ev.QuestionAsked(name, None, nasty))
    run.record(ev.WorkJudged("", (nasty,) * 50), ev.RunFinished(False, nasty))

    page = report(run.state, run.entries, nasty)
    assert len(page.encode()) < 65_536
    tokens = PARSER.parse(page)
    assert sum(token.type == "heading_open" for token in tokens) == 9
    assert "html_block" not in {token.type for token in tokens}
    children = [child for token in tokens for child in token.children or ()]
    assert {child.content for child in children if child.type in ("html_inline", "image", "link_open")} == {"<br>"}
    assert page.count("did not fit on this page") == 6 and "Too large for this page" in page
