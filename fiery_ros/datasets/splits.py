"""Which scenes are for training, and which are held out."""

import json
from itertools import chain

from fiery_ros.datasets.tables import LYFT_TABLES, Tables
from fiery_ros.errors import FieryError, first_line

# The numbers of nuScenes' 150 `val` scenes, as runs from first to last, and its `mini_val`.
_NUSCENES_VAL_RUNS = (
    *((3, 3), (12, 18), (35, 36), (38, 39), (92, 110), (221, 221), (268, 278), (329, 332)),
    *((344, 346), (519, 524), (552, 565), (625, 627), (629, 630), (632, 638), (770, 771)),
    *((775, 775), (777, 778), (780, 784), (794, 800), (802, 802), (904, 917), (919, 931)),
    *((962, 963), (966, 969), (971, 972), (1059, 1073)),
)
_NUSCENES_MINI_VAL = 103, 916
# Lyft has no labelled split. These are the rows of scene.json that FIERY's authors held out.
_LYFT_VAL = (
    *(0, 2, 4, 13, 22, 25, 26, 34, 38, 40, 42, 54, 57, 58, 61, 64, 66, 67, 77, 80, 85, 90, 91, 92),
    *(94, 96, 100, 101, 102, 105, 106, 112, 120, 123, 125, 126, 129, 133, 140, 141, 142, 145),
    *(155, 160, 163, 164, 168, 169, 170),
)


def scene_names(tables: Tables, split: str) -> list[str]:
    """Of `train` or `val`. A splits.json among the tables, as the devkit reads it, comes first."""
    names, own = tables.scene_names, tables.folder / "splits.json"
    if own.exists():
        try:
            chosen = [*json.loads(own.read_bytes())[split]]
            if unknown := set(chosen) - set(names):
                raise ValueError(f"there is no scene {min(unknown)}")
        except (KeyError, TypeError, ValueError) as error:
            raise FieryError(
                f"{own} gives no list of scenes for {split!r} ({first_line(error)}): correct it."
            ) from error
        return chosen

    if tables.folder.name == LYFT_TABLES:
        held_out = {name for row, name in enumerate(names) if row in _LYFT_VAL}
    else:
        val = chain(*(range(first, last + 1) for first, last in _NUSCENES_VAL_RUNS))
        numbers = _NUSCENES_MINI_VAL if tables.folder.name == "v1.0-mini" else val
        held_out = {f"scene-{number:04}" for number in numbers}
    return [name for name in names if (name in held_out) == (split == "val")]
