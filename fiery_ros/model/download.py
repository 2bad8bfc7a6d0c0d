"""Fetches the authors' released checkpoints into the user's cache."""

import shutil
import urllib.request
from collections.abc import Callable
from http.client import HTTPException, IncompleteRead
from pathlib import Path

from tqdm import tqdm

from fiery_ros.errors import FieryError, first_line
from fiery_ros.storage import cache_folder, staging_folder

RELEASE_URL = "https://github.com/wayveai/fiery/releases/download/v1.0/"
OFFICIAL_FILES = {
    "nuscenes": "fiery.ckpt",
    "lyft": "lyft_fiery.ckpt",
    "lss": "static_lift_splat_setting.ckpt",
    "lss-temporal": "lift_splat_setting.ckpt",
    "pon": "static_pon_setting.ckpt",
    "pon-temporal": "pon_setting.ckpt",
    "fishing": "fishing_setting.ckpt",
}
TIMEOUT_S = 20


def fetch(name: str, verify: Callable[[Path], object]) -> Path:
    """The cached file of an official checkpoint, downloaded first if need be.

    No checksums are published, so a download is kept only if `verify` raises no `FieryError`.
    """
    file_name = OFFICIAL_FILES[name]
    path, url = cache_folder("checkpoints") / file_name, RELEASE_URL + file_name
    if path.exists():
        return path
    cure = f"fetch {url} on another machine and put it at {path}."
    with staging_folder(path) as folder:
        partial = folder / file_name
        try:
            _download(url, partial)
            verify(partial)
        except (OSError, HTTPException) as error:
            cause = first_line(error)
            raise FieryError(f"Cannot download checkpoint '{name}' ({cause}): {cure}") from error
        except FieryError as error:
            raise FieryError(f"The download of '{name}' is not a checkpoint: {cure}") from error
        partial.replace(path)
    return path


def _download(url: str, path: Path) -> None:
    with urllib.request.urlopen(url, timeout=TIMEOUT_S) as response, path.open("wb") as file:
        with tqdm.wrapattr(response, "read", total=response.length, desc=path.name) as source:
            shutil.copyfileobj(source, file)
        if response.length:  # Bytes announced and never sent.
            raise IncompleteRead(b"", response.length)
