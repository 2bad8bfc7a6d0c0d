"""Engines that are denied some of their history, and scenes to compare them on."""

from dataclasses import replace
from functools import cache, partial
from types import SimpleNamespace

import torch
from scipy.spatial.transform import Rotation

from fiery_ros.datasets.simulated import SimulatedScene
from fiery_ros.geometry import make_pose

_IDENTITY = torch.tensor([1.0, 0, 0, 0, 1, 0])


def _with_fuse_inputs(engine, change):
    fuse = engine.stages["fuse"]
    return replace(engine, stages=engine.stages | {"fuse": lambda *given: fuse(*change(*given))})


def without_motion(engine):
    """The ego seems to stand still."""
    return _with_fuse_inputs(
        engine, lambda motion, affines, *bevs: (0 * motion, 0 * affines + _IDENTITY, *bevs)
    )


def without_past(engine):
    """The past frames are empty."""
    return _with_fuse_inputs(
        engine,
        lambda motion, affines, *bevs: (motion, affines, *(0 * b for b in bevs[:-1]), bevs[-1]),
    )


def pitched(drive, config, pitch_deg):
    """A scene whose ego leans forward, of which its poses and mounts say nothing."""
    scene = SimulatedScene(drive, config)
    lean = make_pose(Rotation.from_euler("y", pitch_deg, degrees=True), (0, 0, 0))
    true = [replace(c, base_from_camera=lean @ c.base_from_camera) for c in drive.cameras]

    def frame(index):
        level = scene.frame(index)
        pairs = zip(level.exposures, true, strict=True)
        exposures = [replace(e, image=partial(drive.image, c, e.stamp_ns)) for e, c in pairs]
        return replace(level, exposures=exposures)

    return SimpleNamespace(keyframes=scene.keyframes, frame=frame, instances=scene.instances)


def painted_once(scene):
    """The same scene, for several engines in turn."""

    @cache
    def frame(index):
        lazy = scene.frame(index)
        return replace(lazy, exposures=[replace(e, image=e.image()) for e in lazy.exposures])

    return SimpleNamespace(keyframes=scene.keyframes, frame=frame, instances=cache(scene.instances))
