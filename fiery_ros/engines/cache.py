"""Where a built engine lies: in a folder named by everything that went into it."""

import hashlib
from pathlib import Path

from fiery_ros.model.checkpoint import Checkpoint
from fiery_ros.storage import cache_folder

_PACKAGE = Path(__file__).parents[1]


def engine_folder(checkpoint: Checkpoint, backend: str, *versions: str) -> Path:
    key = hashlib.sha256(repr((checkpoint.sha256, checkpoint.config, versions)).encode())
    for source in sorted([*_PACKAGE.glob("model/*.py"), *_PACKAGE.glob("engines/*.py")]):
        key.update(source.read_bytes())
    return cache_folder("engines") / f"{backend}-{key.hexdigest()[:24]}"
