"""A checkpoint in the official format that is small enough to stream in a test."""

import torch

from parity import cases


def tiny():
    """The baseline's weights on 32x64 images and a 32x32 m grid."""
    stored = cases.checkpoint("baseline")
    stored["hyper_parameters"]["IMAGE"].update(
        FINAL_DIM=[32, 64], RESIZE_SCALE=0.4, TOP_CROP=4, ORIGINAL_HEIGHT=90, ORIGINAL_WIDTH=160
    )
    stored["hyper_parameters"]["LIFT"].update(X_BOUND=[-16, 16, 1], Y_BOUND=[-16, 16, 1])
    tensors = stored["state_dict"]
    tensors["model.frustum"] = tensors["model.frustum"][:, :4, :8].clone()
    tensors["model.bev_dimension"] = torch.tensor([32, 32, 1])
    tensors["model.bev_resolution"] = torch.tensor([1.0, 1.0, 20.0])
    tensors["model.bev_start_position"] = torch.tensor([-15.5, -15.5, 0.0])
    return stored
