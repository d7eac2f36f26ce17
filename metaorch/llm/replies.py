"""The reply cache: an identical request in a later run is not bought again, unless what came of it was unwanted."""

import hashlib
import json
import secrets

import msgspec

from metaorch.core import events as ev
from metaorch.host import keys
from metaorch.host.cache import Cache
from metaorch.host.folders import Folders


class ReplyCache:
    def __init__(self, folders: Folders) -> None:
        self._cache = Cache(folders.cache / "replies")

    def get(self, request: bytes, run: str) -> ev.ReplyReceived | None:
        stored = self._cache.get(self._key(request))
        # A run that asks the same thing twice did not like the first answer.
        return msgspec.convert(json.loads(stored[1]), ev.ReplyReceived) if stored and stored[0] != run else None

    def put(self, request: bytes, run: str, reply: ev.ReplyReceived) -> None:
        if not reply.cut_off:
            self._cache.set(self._key(request), [run, keys.scrub(json.dumps(msgspec.to_builtins(reply)))])

    def forget(self) -> None:
        """Every key holds the epoch, so a new epoch makes all earlier replies unreachable."""
        self._cache.set("epoch", secrets.token_hex(8))

    def forget_after_failure(self, entry: ev.Entry) -> None:
        match entry.event:
            case ev.TaskFailed() | ev.TaskCancelled() | ev.RunFinished(succeeded=False) | ev.RunPaused(kind="plan"):
                self.forget()

    def _key(self, request: bytes) -> str:
        if not self._cache.get("epoch"):
            self.forget()
        return f"{self._cache.get('epoch')}/{hashlib.sha256(request).hexdigest()}"
