import numpy as np
import torch

from fiery_ros.datasets.labels import head_targets
from fiery_ros.postprocess import grouping
from fiery_ros.postprocess.grouping import MAX_CENTRES
from fiery_ros.postprocess.instances import follow
from parity import cases


def group(is_vehicle, centreness, offset, flow):
    maps = is_vehicle, centreness, offset, offset[:0] if flow is None else flow
    sums, of_cell = grouping.group(*map(torch.from_numpy, maps))
    instances = follow(sums.numpy())
    return instances.id_of_cell(of_cell.numpy(), 1 + np.arange(instances.ids[0].max()))


def blank(steps, size):
    maps = np.zeros((steps, size, size), np.float32)
    return maps > 0, maps, np.zeros((steps, 2, size, size), np.float32)


def test_equals_the_authors_up_to_renumbering():
    stored = np.load(cases.HERE / "instances.npz")
    is_vehicle = stored["segmentation"].argmax(1) == 1

    ids = group(
        is_vehicle,
        stored["instance_center"][:, 0],
        stored["instance_offset"],
        stored["instance_flow"],
    )

    pairs = np.unique(np.stack([ids.ravel(), stored["ids"].ravel()]), axis=1)
    assert pairs.shape[1] == len(np.unique(ids)) == len(np.unique(stored["ids"])) > 30
    assert ((ids == 0) == (stored["ids"] == 0)).all()


def test_keeps_the_strongest_centres():
    is_vehicle, centreness, offset = blank(1, 68)
    centreness[0, ::4, ::4] = np.linspace(0.2, 0.9, 289).reshape(17, 17)
    is_vehicle[centreness > 0] = True

    ids = group(is_vehicle, centreness, offset, None)[0, ::4, ::4].ravel()

    assert len(set(ids[-MAX_CENTRES:])) == ids.max() == MAX_CENTRES


def test_a_full_car_park_gives_each_of_its_150_cars():
    ids = np.zeros((1, 200, 200), np.int32)
    for number, (row, column) in enumerate(np.ndindex(10, 15), 1):
        ids[0, 20 * row + 2 : 20 * row + 11, 6 * column + 2 : 6 * column + 7] = number
    targets = head_targets(ids)

    found = group(ids > 0, targets[:, 1], targets[:, 2:4], None)

    assert len({*zip(found.ravel(), ids.ravel(), strict=True)}) == len(np.unique(found)) == 151


def test_an_id_is_not_used_again_after_an_empty_step():
    is_vehicle, centreness, offset = blank(3, 8)
    is_vehicle[::2, 4, 4] = centreness[::2, 4, 4] = 1

    assert group(is_vehicle, centreness, offset, offset)[:, 4, 4].tolist() == [1, 0, 60_001]


def test_cells_without_any_centre_get_no_id():
    is_vehicle, centreness, offset = blank(1, 8)

    assert not group(~is_vehicle, centreness, offset, None).any()


def test_equal_neighbouring_maxima_are_one_vehicle():
    is_vehicle, centreness, offset = blank(1, 8)
    is_vehicle[0, 2:6, 2:6], centreness[0, 3:5, 3:5] = True, 0.75

    assert group(is_vehicle, centreness, offset, None).max() == 1
