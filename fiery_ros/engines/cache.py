"""Keeps built engines, each in a folder named by everything that went into it."""

import fcntl
import hashlib
import re
import shutil
import traceback
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fiery_ros.engines.plan import Plan
from fiery_ros.errors import EngineError
from fiery_ros.storage import PARTIAL, cache_folder, staging_folder, writing

_PACKAGE = Path(__file__).parents[1]
_CHECKSUMS = "checksums"
_MAY_PASS = re.compile("out ?of ?memory|MemoryError|bad_alloc", re.IGNORECASE)


class CacheEntry:
    def __init__(self, plan: Plan, identity: tuple[object, ...]) -> None:
        checkpoint = plan.checkpoint
        facts = checkpoint.sha256, checkpoint.config, plan.cameras, plan.futures, identity
        key = hashlib.sha256(repr(facts).encode())
        for source in sorted([*_PACKAGE.glob("model/*.py"), *_PACKAGE.glob("engines/**/*.py")]):
            key.update(source.read_bytes())
        name = f"{plan.backend}-{plan.precision}-{key.hexdigest()[:24]}"
        self.folder = cache_folder("engines") / name
        self._failure = self.folder.with_suffix(".failed")

    def is_whole(self) -> bool:
        """Whether the files are, byte for byte, the ones that passed the accuracy check."""
        with suppress(OSError):
            return (self.folder / _CHECKSUMS).read_bytes() == _checksums(self.folder)
        return False

    def failure(self) -> str:
        """Why the last build failed, if it did, and where to read more."""
        with suppress(OSError):
            cause = self._failure.read_text(errors="replace").partition("\n")[0]
            return f"{cause} (noted in {self._failure}; fiery build tries again)"
        return ""

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Waits for any other builder. The kernel frees the lock of one that was killed."""
        with writing(self.folder):
            lock = self.folder.with_suffix(".lock").open("a")
        with lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    @contextmanager
    def rewritten(self) -> Iterator[Path]:
        """An empty folder that becomes the entry if the block succeeds. Call it while locked."""
        for abandoned in self.folder.parent.glob(f"{PARTIAL}{self.folder.name}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        with staging_folder(self.folder) as staging:
            folder = staging / self.folder.name
            folder.mkdir()
            try:
                yield folder
            except EngineError as error:
                if _MAY_PASS.search(str(error)):
                    raise
                self._failure.write_text(f"{error}\n\n{traceback.format_exc()}")
                raise EngineError(self.failure()) from error
            (folder / _CHECKSUMS).write_bytes(_checksums(folder))
            shutil.rmtree(self.folder, ignore_errors=True)
            folder.rename(self.folder)
            self._failure.unlink(missing_ok=True)


def _checksums(folder: Path) -> bytes:
    files = sorted(path for path in folder.iterdir() if path.name != _CHECKSUMS)
    return "".join(f"{zlib.crc32(path.read_bytes()):08x} {path.name}\n" for path in files).encode()
