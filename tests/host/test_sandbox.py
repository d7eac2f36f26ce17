import asyncio
import fcntl
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time

import pytest

from metaorch.core.config import SandboxConfig
from metaorch.core.errors import Pause, UserError
from metaorch.host import process, sandbox

CONFINED = pytest.mark.parametrize("level", ["bubblewrap", "landlock"])
EVERY = pytest.mark.parametrize("level", ["bubblewrap", "landlock", "none"])
# A daemon in a session of its own, which holds a lock for as long as it lives.
DAEMON = "setsid flock held sh -c 'touch up; exec sleep 60' & while [ ! -e up ]; do sleep 0.01; done"


def run(repo, box, *commands, timeout_s=30, **options):
    async def scenario():
        async with repo.pool.lease("HEAD") as worktree:
            return [await box.run(command, worktree, timeout_s=timeout_s, **options) for command in commands]

    return asyncio.run(scenario())


def tree(repo):
    return repo.folders.cache / "slots/work-0/tree"


def daemon_alive(repo):
    assert (tree(repo) / "up").exists()
    with (tree(repo) / "held").open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@CONFINED
def test_only_the_worktree_and_the_programs_on_path_are_there(repo, level, tmp_path, monkeypatch):
    repo.commit({"a.py": "a = 1\n"})
    home = tmp_path / "home"
    repo.write(home, {"notes": "private", "bin/mine": "#!/bin/sh\necho mine"})
    repo.write(repo.root, {"draft": "private", "bin/ours": "#!/bin/sh\necho ours"})
    repo.write(repo.folders.state, {"journal": "private"})
    repo.sh(f"chmod +x bin/ours {home}/bin/mine; git config my.note private")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("MY_KEY", "private")
    monkeypatch.setenv("PATH", f"{home}/bin:{home}:{repo.root}/bin:{repo.root}:{os.environ['PATH']}")
    hidden = [home / "notes", repo.root / "draft", repo.folders.state / "journal", repo.folders.common / "config"]
    planted = [home / "new", home / "bin/new", repo.root / "new", repo.folders.common / "objects/new"]
    looked, _, allowed = run(
        repo,
        repo.sandbox(level=level),
        f"cat {shlex.join(map(str, hidden))}; env; git config --list",
        f"touch {shlex.join(map(str, planted))}",
        'mine && ours && echo x >> a.py && touch ~/x "$TMPDIR/x" && git status -s && git log --format=%s && git diff',
    )
    assert "private" not in looked.output.replace(str(tmp_path), "")
    assert not any(path.exists() for path in planted)
    assert allowed.code == 0
    assert allowed.output.startswith("mine\nours\n M a.py\nsubject\n") and "\n+x\n" in allowed.output


@CONFINED
def test_the_config_widens_it_but_not_to_gits_folder(repo, level, tmp_path, monkeypatch):
    repo.commit({"data": "shown\n"})
    (out := tmp_path / "out").mkdir()
    monkeypatch.setenv("DATABASE", "url")
    box = repo.sandbox(level=level, read=(".",), write=(str(out),), env=("DATABASE",))
    root = shlex.quote(str(repo.root))
    granted, config, write = run(
        repo, box, f"cat {root}/data; echo $DATABASE > {out}/x", f"cat {root}/.git/config", f"echo x > {root}/data"
    )
    assert (granted.output, (out / "x").read_text()) == ("shown\n", "url\n")
    assert config.code and write.code


@CONFINED
def test_the_only_network_is_a_loopback_of_its_own(repo, level):
    repo.commit({})
    box = repo.sandbox(level=level)
    own = "import socket as s; server = s.create_server(('127.0.0.1', 0)); s.create_connection(server.getsockname())"
    assert run(repo, box, ["python", "-c", own])[0].code == 0
    with socket.create_server(("127.0.0.1", 0)) as server:
        ours = ["python", "-c", f"import socket; socket.create_connection({server.getsockname()})"]
        assert run(repo, box, ours, network=True)[0].code == 0
        assert run(repo, box, ours)[0].code != 0 or "network" in box.limits


def test_landlock_without_namespaces_keeps_loopback_servers_working(repo, monkeypatch):
    repo.commit({})
    repo.sandbox(level="landlock")
    from metaorch.host.sandbox.landlock import Landlock

    monkeypatch.setattr(sandbox, "_levels", lambda _: [("Landlock", Landlock(private_network=False))])
    box = repo.sandbox()
    own = "import socket as s; server = s.create_server(('127.0.0.1', 0)); s.create_connection(server.getsockname())"
    move = "import os; os.makedirs('a/b'); os.rename('a/b', 'b')"
    served, moved, hidden = run(repo, box, ["python", "-c", own], ["python", "-c", move], ["ls", str(repo.root)])
    assert (served.code, moved.code, bool(hidden.code)) == (0, 0, True)
    assert "network" in box.limits


@EVERY
def test_no_process_outlives_its_command(repo, level):
    repo.commit({})
    box = repo.sandbox(level=level)
    [done] = run(repo, box, f"{DAEMON}; echo out; echo err >&2; cat; pwd; exit 3")
    assert (done.code, done.output, done.timed_out) == (3, "out\nerr\n.\n", False)
    assert not daemon_alive(repo)

    async def cancelled():
        async with repo.pool.lease("HEAD") as worktree:
            task = asyncio.create_task(box.run(f"{DAEMON}; sleep 60", worktree, timeout_s=60))
            await asyncio.to_thread(eventually, (worktree.path / "up").exists)
            assert daemon_alive(repo)
            task.cancel()
            await asyncio.wait([task])
            assert not daemon_alive(repo)
            return await box.run("echo begun; sleep 60", worktree, timeout_s=0.2)

    done = asyncio.run(cancelled())
    assert done.timed_out and done.code


@EVERY
def test_no_process_outlives_us(repo, level):
    repo.commit({})
    repo.sandbox(level=level)
    script = f"""
import asyncio, pathlib
from metaorch.core.config import SandboxConfig
from metaorch.host import folders, sandbox, worktrees
async def main(found):
    async with worktrees.Pool(found).lease("HEAD") as worktree:
        box = sandbox.choose(SandboxConfig(level={level!r}), found)
        await box.run({DAEMON + "; sleep 60"!r}, worktree, timeout_s=60)
asyncio.run(main(folders.require(pathlib.Path({str(repo.root)!r}))))
"""
    with subprocess.Popen([sys.executable, "-c", script]) as owner:
        try:
            eventually((tree(repo) / "up").exists)
        finally:
            owner.kill()
    eventually(lambda: not daemon_alive(repo))
    assert repo.pool.remove_idle() == 1


def test_odd_commands_and_endless_output_give_a_result(repo):
    repo.commit({})
    flood, missing, nul, long, binary = run(
        repo,
        repo.sandbox(),
        "echo first; yes | head -c 20000000; echo last",
        ["no-such-program"],
        "echo \0",
        ": " + "x" * 3_000_000,
        r"printf '\377\033[31mred'",
    )
    assert flood.output.startswith("first\n") and flood.output.endswith("last\n")
    assert len(flood.output) < 2 * process.KEPT_BYTES + 100
    assert (missing.code, nul.code, long.code) == (127, 126, 126)
    assert binary.output == "\ufffdred"


def test_a_sandbox_that_stops_working_is_no_verdict(repo, tmp_path, monkeypatch):
    repo.commit({})
    repo.sandbox(level="bubblewrap")
    repo.write(tmp_path, {"bin/bwrap": f'#!/bin/sh\nexec {shutil.which("bwrap")} "$@"'})
    (tmp_path / "bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    box = repo.sandbox()
    repo.write(tmp_path, {"bin/bwrap": "#!/bin/sh\necho 'bwrap: no namespaces'; exit 1"})
    with pytest.raises(Pause, match="no namespaces"):
        run(repo, box, "true")
    with pytest.raises(UserError, match="no namespaces") as refusal:
        sandbox.choose(SandboxConfig(level="bubblewrap"), repo.folders)
    assert "--no-sandbox" in refusal.value.hint
    assert repo.sandbox().level == "landlock"
