"""What the network's forecast meets in a recording, from which `int8` takes its ranges."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import Tensor
from tqdm import tqdm

from fiery_ros.bags.reader import open_bag
from fiery_ros.bags.recording import Recording
from fiery_ros.engines.plan import HELD_OUT_EVERY, Example
from fiery_ros.errors import FieryError, FrameError
from fiery_ros.geometry import NS_PER_S
from fiery_ros.prediction.predictor import Predictor
from fiery_ros.settings import Settings

MOMENTS = 24


def examples_from(source: Path, settings: Settings) -> list[Example]:
    """Moments spread over the bag, no closer than about a step. Every third draws its future."""
    states, last_ns = list[Tensor](), 0
    with open_bag(source) as bag:
        recording = Recording(bag, settings)
        total, frames = recording.most_frames, recording.frames()
        predictor = Predictor(replace(settings, precision="auto", device="cpu"))
        config = predictor.config
        least_gap_ns = 0.9 * config.step_s * NS_PER_S
        for count, frame in enumerate(tqdm(frames, total=total, unit="frame", disable=None)):
            is_due = count >= len(states) * total / MOMENTS
            is_due &= not (states and 0 <= frame.stamp_ns - last_ns < least_gap_ns)
            try:
                if (window := predictor.add(frame)) and is_due:
                    state = predictor.state_of(window)
                    states += [state] if state.isfinite().all() else []
                    last_ns = frame.stamp_ns
            except FrameError as error:
                recording.health.dropped(str(error))
    if len(states) < HELD_OUT_EVERY:
        raise FieryError(
            f"{source} gives {len(states)} predictions {config.step_s:g} s apart, and int8 needs "
            f"at least {HELD_OUT_EVERY}: record for longer or faster. "
            f"{recording.health.last_drop} {bag.damage}".strip()
        )
    noise = np.random.default_rng(0).normal(size=(len(states), config.latent_channels))
    noise[np.arange(len(noise)) % 3 > 0] = 0
    return [(s, predictor.engine.latent(s, one)) for s, one in zip(states, noise, strict=True)]
