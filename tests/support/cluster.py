"""A real Dask scheduler and workers, each a process with folders of its own, on loopback only."""

import asyncio
import multiprocessing
import os
import sys
import tempfile

from tests.support.server import until

_FORKS = multiprocessing.get_context("forkserver")
# Dask looks for a public address of its own unless every listener is given a host.
_LOOPBACK = {"host": "127.0.0.1", "port": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0"}


def _serve(folder, env, pem, scheduler, threads):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env, XDG_CACHE_HOME=str(folder / "cache"), TMPDIR=str(folder))
    tempfile.tempdir = None
    os.dup2(os.open("log", os.O_WRONLY | os.O_CREAT), sys.stderr.fileno())
    from distributed import Scheduler, Security, Worker

    async def serve():
        roles = {f"tls_{role}_cert": pem for role in ("scheduler", "worker", "client")}
        options = _LOOPBACK | ({"protocol": "tls", "security": Security(tls_ca_file=pem, **roles)} if pem else {})
        node = Worker(scheduler, nthreads=threads, memory_limit=0, **options) if scheduler else Scheduler(**options)
        async with node:
            (folder / "address").write_text(node.address)
            await node.finished()

    asyncio.run(serve())


class Node:
    def __init__(self, folder, *args):
        self.folder = folder
        folder.mkdir()
        self._process = _FORKS.Process(target=_serve, args=(folder, *args))
        self._process.start()
        self.pid = self._process.pid

    @property
    def address(self):
        file = self.folder / "address"
        until(lambda: (file.exists() and file.read_text()) or not self._process.is_alive())
        assert file.exists(), (self.folder / "log").read_text()
        return file.read_text()

    def kill(self):
        self._process.kill()
        self._process.join()


class Cluster:
    def __init__(self, scratch, env, pem=None):
        """`pem` is one self-signed certificate with its key, for every role."""
        self._scratch, self._pem, self.workers = scratch, pem, []
        self.env = {name: value for name, value in env.items() if name not in ("TEST_KEY", "METAORCH_CONFIG")}
        self.scheduler = Node(scratch / "scheduler", self.env, pem, None, 0)

    @property
    def address(self):
        return self.scheduler.address

    def hire(self, *variables, threads=1):
        """A worker for each dict of variables."""
        for own in variables:
            folder = self._scratch / f"worker-{len(self.workers)}"
            self.workers.append(Node(folder, self.env | own, self._pem, self.address, threads))
        return [worker for worker in self.workers[-len(variables) :] if worker.address]

    def __enter__(self):
        return self

    def __exit__(self, *problem):
        for node in (*self.workers, self.scheduler):
            node.kill()
