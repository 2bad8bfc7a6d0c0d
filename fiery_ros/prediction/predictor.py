"""The streaming predictor: prepare, lift, remember, fuse, forecast, group."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

import numpy as np
import torch

from fiery_ros.camera import Frame
from fiery_ros.engines import Engine, load_engine
from fiery_ros.errors import FrameError
from fiery_ros.geometry import level
from fiery_ros.prediction.coverage import covered_cells
from fiery_ros.prediction.grouping import group
from fiery_ros.prediction.history import Entry, History, Lifted, PoseNames, Window, next_from_this
from fiery_ros.prediction.prepare import Views, prepare
from fiery_ros.prediction.result import UNKNOWN, Prediction
from fiery_ros.prediction.vehicles import measure_vehicles
from fiery_ros.settings import Settings

_NOT_FINITE = "The network gave values that are not finite: try precision fp32."


class Predictor:
    """Takes frames in the order of their stamps, at any rate.

    `predict` does all the work for one frame. A caller that cannot keep up with its cameras gives
    every frame to `add`, and only some of the resulting windows to `forecast`. One thread may add
    while another forecasts. A `FrameError` concerns one frame, and the predictor stays usable.
    """

    def __init__(self, settings: Settings | None = None, *, engine: Engine | None = None) -> None:
        if not isinstance(settings, Settings | None):
            raise TypeError(f"Predictor takes Settings, as in Settings(checkpoint={settings!r}).")
        self.engine = engine or load_engine(settings or Settings())
        self.config = self.engine.config
        self._history = History(self.config.frames, self.config.step_s)
        # Lasting threads: new ones would each leave freed images in another malloc arena.
        decoders = ThreadPoolExecutor(torch.get_num_threads(), "decode")
        self._prepare = partial(prepare, config=self.config, decoders=decoders)

    def predict(self, frame: Frame) -> Prediction | None:
        """The prediction for `frame`, or None while the history lacks the frames before it."""
        window = self._remember(frame, self._prepare(frame))
        return self.forecast(window) if window else None

    def add(self, frame: Frame) -> Window | None:
        """Remember `frame` without running the network, and return its window if that is full."""
        # The caller may reuse its arrays, and shrinking them now is cheaper than copying them.
        deferred = all(callable(exposure.image) for exposure in frame.exposures)
        return self._remember(frame, frame if deferred else self._prepare(frame))

    def reset(self) -> None:
        """Forget all frames. Time going back, or a pose that jumps, does the same."""
        self._history.clear()

    def forecast(self, window: Window) -> Prediction:
        started_s = time.perf_counter()
        config, present = self.config, window[-1]
        lifted = [self._lift(entry) for entry in window]
        motions = np.array([next_from_this(*pair) for pair in pairwise(window)])
        heads = self.engine.forecast(self.engine.fuse([frame.bev() for frame in lifted], motions))
        if not all(head.sum().isfinite() for head in heads if head is not None):
            raise FrameError(_NOT_FINITE)

        probability = (heads.segmentation[:, 1] - heads.segmentation[:, 0]).sigmoid().cpu().numpy()
        is_vehicle = probability > 0.5
        flow = None if heads.flow is None else heads.flow.cpu().numpy()
        ids = group(
            is_vehicle, heads.centreness[:, 0].cpu().numpy(), heads.offset.cpu().numpy(), flow
        )

        # Flow was trained on vehicle cells only, and never on the last step.
        flow_mps = np.zeros((0, 2, *config.grid.shape), np.float32)
        if flow is not None:
            cells_to_mps = np.float32(config.grid.resolution_m / config.step_s)
            flow_mps = flow[:-1] * (is_vehicle[:-1, None] * cells_to_mps)
        probability[~(is_vehicle | lifted[-1].covered)] = UNKNOWN

        odom_from_ego = level(present.odom_from_base)
        return Prediction(
            stamp_ns=present.stamp_ns,
            odom_frame=present.pose_names.odom_frame,
            odom_from_ego=odom_from_ego,
            grid=config.grid,
            step_s=config.step_s,
            probability=probability,
            instance_ids=ids,
            flow_mps=flow_mps,
            vehicles=measure_vehicles(ids, flow_mps, config.grid, odom_from_ego),
            compute_s=time.perf_counter() - started_s,
        )

    def _remember(self, frame: Frame, content: Frame | Views) -> Window | None:
        names = PoseNames(frame.odom_frame, frame.base_frame, frame.pose_source)
        return self._history.add(Entry(frame.stamp_ns, names, frame.odom_from_base, content))

    def _lift(self, entry: Entry) -> Lifted:
        content = entry.content
        if isinstance(content, Lifted):
            return content
        if content is None:
            raise FrameError("An earlier frame of this window was unusable: later ones avoid it.")
        try:
            views = self._prepare(content) if isinstance(content, Frame) else content
            calibration = map(torch.from_numpy, (views.intrinsics, views.ego_from_camera))
            bev = self.engine.lift(views.rgb, *calibration)
            if not bev.sum().isfinite():
                raise FrameError(_NOT_FINITE)
        except FrameError:
            entry.content = None
            raise
        entry.content = Lifted(bev, covered_cells(views, self.config.grid))
        return entry.content
