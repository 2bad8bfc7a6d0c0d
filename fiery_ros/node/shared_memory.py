"""Gives Fast DDS room for images. The launch file imports this, so it needs nothing from pip."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
# Each of these may be how a user has confined DDS.
_USERS_VARIABLES = PROFILE_VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS"
_USERS_FILES = "DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml"
_SHARED_MEMORY = Path("/dev/shm")
# A container has 64 MB in all, and a launch starts two processes with this profile.
_SHARE_OF_FREE = 0.25


def large_segment_variables(
    profile: Path, folder: Path, environment: Mapping[str, str]
) -> dict[str, str]:
    """What to add to `environment`, with a copy of `profile` in `folder` that fits the machine."""
    is_users = any(map(environment.get, _USERS_VARIABLES)) or any(
        Path(name).exists() for name in _USERS_FILES
    )
    if is_users or not _SHARED_MEMORY.is_dir():
        return {}
    room = int(shutil.disk_usage(_SHARED_MEMORY).free * _SHARE_OF_FREE)
    fitted = re.sub(
        r"(?<=<segment_size>)\d+", lambda size: str(min(int(size[0]), room)), profile.read_text()
    )
    (folder / profile.name).write_text(fitted)
    return {PROFILE_VARIABLE: str(folder / profile.name)}
