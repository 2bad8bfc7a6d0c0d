from unittest import mock

import pytest
import torch

from fiery_ros.model.warp import warp

AFFINES = {
    "standing": [1, 0, 0, 0, 1, 0],
    "turning": [0.9, -0.4, 0.13, 0.4, 0.9, -0.31],
    "off the grid": [1, 0, 1e9, 0, 1, -3],
}


@pytest.mark.parametrize("name", AFFINES)
def test_the_cpu_warps_a_batch_as_a_compiler_does(name):
    bev = torch.randn(2, 5, 24, 16, generator=torch.Generator().manual_seed(0))
    affines = torch.tensor([AFFINES[name], [0, -1, 0.2, 1, 0, 0]])

    ours = warp(bev, affines)

    with mock.patch.object(torch.compiler, "is_compiling", return_value=True):
        torch.testing.assert_close(ours, warp(bev, affines), atol=1e-4, rtol=0)
