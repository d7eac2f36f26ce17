import asyncio
import shutil

import pytest

FILES = {"a.py": "a = 1\n", "pkg/b.py": "b = 1\n", ".gitignore": "*.log\n"}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".git")
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def test_slots_are_exclusive_reused_and_kept_apart_by_kind(repo):
    start = repo.commit(FILES)

    async def scenario():
        async with repo.pool.lease(start) as first, repo.pool.lease(start) as second:
            assert first.path != second.path
            assert repo.pool.remove_idle() == 0
            repo.write(first.path, {"a.py": "a = 2\n", "new/c.py": "", "x.log": ""})
            shutil.rmtree(first.path / "pkg")
        async with repo.pool.lease(start) as again, repo.pool.lease("HEAD", "check") as check:
            assert again.path == first.path
            assert check.path not in (first.path, second.path)
            assert contents(again.path) == contents(check.path) == FILES

    asyncio.run(scenario())
    assert repo.pool.remove_idle() == 3
    assert len(repo.sh("git worktree list").splitlines()) == 1
    assert repo.sh("git status --porcelain") == ""


@pytest.mark.parametrize(
    "damage",
    ["rm -rf tree", "rm -rf git", "touch git/index.lock", "echo junk > git/index", "rm tree/.git; git init -q tree"],
)
def test_a_damaged_slot_is_rebuilt(repo, damage):
    start = repo.commit(FILES)

    async def scenario():
        async with repo.pool.lease(start) as worktree:
            repo.sh(damage, worktree.slot)
        async with repo.pool.lease(start) as worktree:
            assert contents(worktree.path) == FILES
            assert await worktree.snapshot() == repo.git.tree(start)

    asyncio.run(scenario())


def test_a_sparse_checkout_does_not_reach_slots(repo):
    start = repo.commit(FILES)
    repo.sh("git sparse-checkout set --sparse-index other")

    async def scenario():
        async with repo.pool.lease(start) as worktree:
            assert contents(worktree.path) == FILES

    asyncio.run(scenario())
    assert not (repo.root / "pkg").exists()


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("echo 'a = 2' > a.py; rm pkg/b.py; touch 'é *.py'", {"a.py", "pkg/b.py", "é *.py"}),
        (
            "mkdir -p pkg/__pycache__ .venv x.egg-info; touch pkg/__pycache__/b .venv/v x.egg-info/P .coverage x.log",
            set(),
        ),
        ("git init -q sub; touch sub/c.py; git init -q empty", {"sub/c.py"}),
        ("echo 'gitdir: /nowhere' > .git; touch c.py", {"c.py"}),
        ("rm a.py; mkdir a.py; touch a.py/c", {"a.py", "a.py/c"}),
        ("rm -r pkg; touch pkg", {"pkg", "pkg/b.py"}),
        ("mv pkg lib; ln -s lib pkg", {"pkg", "pkg/b.py", "lib/b.py"}),
        ("chmod +x a.py", {"a.py"}),
    ],
)
def test_a_snapshot_holds_the_work_and_no_litter(repo, change, expected):
    start = repo.commit(FILES)

    async def scenario():
        async with repo.pool.lease(start) as worktree:
            repo.sh(change, worktree.path)
            assert {change.path for change in repo.git.changes(start, await worktree.snapshot())} == expected
            await worktree.reset(start)
            assert contents(worktree.path) == FILES

    asyncio.run(scenario())


def test_ignored_agrees_with_snapshots(repo):
    start = repo.commit(FILES | {"kept.log": "", "node_modules/kept.js": ""})

    async def scenario():
        async with repo.pool.lease(start) as worktree:
            names = [
                "x.log",
                "node_modules/x.js",
                "pkg/__pycache__/b",
                "c.py",
                ":odd",
                "kept.log",
                "node_modules/kept.js",
            ]
            ignored = {name for name in names if not await worktree.admit(name)}
            assert ignored == set(names[:3])
            repo.write(worktree.path, dict.fromkeys(names, "new"))
            assert {change.path for change in repo.git.changes(start, await worktree.snapshot())} == set(names[3:])

    asyncio.run(scenario())
