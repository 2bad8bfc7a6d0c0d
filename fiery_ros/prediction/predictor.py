"""The streaming predictor: prepare, lift, remember, fuse, forecast, group, track."""

import logging
import time
from concurrent.futures import Future
from threading import Lock

import numpy as np
from torch import Tensor

from fiery_ros.camera import Calibration, Camera, Frame, ImageSource
from fiery_ros.engines import Engine, load_engine
from fiery_ros.errors import FrameError, ImageError
from fiery_ros.geometry import level
from fiery_ros.model.training_rig import TrainingRig
from fiery_ros.mounts import parse_footprint
from fiery_ros.postprocess.ego import outline_of
from fiery_ros.postprocess.footprints import measure, vehicles_of
from fiery_ros.postprocess.futures import standard_noise
from fiery_ros.postprocess.instances import follow
from fiery_ros.postprocess.readout import read_out, rows_of_futures
from fiery_ros.postprocess.tracks import Tracker
from fiery_ros.prediction.history import Entry, History, PoseNames, Window, spacing_s
from fiery_ros.prediction.lifted import Lifted, LiftedStore
from fiery_ros.prediction.motion import jumps_within, motions
from fiery_ros.prediction.result import Prediction
from fiery_ros.preprocess.coverage import covered_cells
from fiery_ros.preprocess.prepare import OnUnreadable, Preparer, Views
from fiery_ros.settings import Settings
from fiery_ros.transfer import download, upload

_log = logging.getLogger(__name__)


class Predictor:
    """Takes frames in the order of their stamps, at any rate.

    `predict` does all the work for one frame. A caller that cannot keep up with its cameras gives
    every frame to `add`, and only some of the resulting windows to `forecast`. One thread may add
    while another forecasts. A `FrameError` concerns one frame, and the predictor stays usable.

    An image that cannot be read is left out of its frame, and `on_unreadable` hears of it.
    """

    def __init__(self, settings: Settings | None = None, *, engine: Engine | None = None) -> None:
        if not isinstance(settings, Settings | None):
            raise TypeError(f"Predictor takes Settings, as in Settings(checkpoint={settings!r}).")
        settings = settings or Settings()
        self.engine = engine or load_engine(settings)
        self.config = config = self.engine.config
        config.check_samples(settings.samples)
        self.on_unreadable: OnUnreadable = _warn
        self._history, self._tracker = History(config.frames, config.step_s), Tracker()
        self._latest: tuple[int, Prediction | None] = 0, None
        samples = settings.samples
        self._noise = standard_noise(samples, config.latent_channels) if samples > 1 else None
        self._preparer = _preparer_for(self.engine, settings.resample)
        self._footprint_m = tuple(parse_footprint(settings.ego_footprint))
        self._cameras: list[Camera] = []  # Of the newest frame
        self._forecasting, self._store = Lock(), LiftedStore(config.frames)

    @property
    def latest(self) -> Prediction | None:
        """The last prediction, unless time or the pose has jumped since."""
        run, prediction = self._latest
        return prediction if run == self._history.run else None

    def receive(self, name: str, calibration: Calibration, image: ImageSource) -> ImageSource:
        """Start on one camera's image before its frame is whole. Put the result in its exposure."""
        if self._forecasting.locked() and self.engine.device.type == "cpu":
            return image  # Its frame may be skipped, and the forecast needs the cores.
        return self._preparer.receive(name, calibration, image)

    def predict(self, frame: Frame) -> Prediction | None:
        """The prediction for `frame`, or None while the history lacks the frames before it."""
        window = self._remember(frame, self._prepare(frame))
        return self.forecast(window) if window else None

    def add(self, frame: Frame) -> Window | None:
        """Remember `frame` without running the network, and return its window if that is full."""
        # The caller may reuse its arrays, and shrinking them now is cheaper than copying them.
        deferred = all(
            callable(e.image) or isinstance(e.image, Future | bytes) for e in frame.exposures
        )
        return self._remember(frame, frame if deferred else self._prepare(frame))

    def reset(self) -> None:
        """Forget all frames and tracks. Time going back, or a pose that jumps, does the same."""
        self._history.clear()

    def state_of(self, window: Window) -> Tensor:
        """What the network makes of the window's frames, before it looks ahead."""
        return self.engine.fuse([self._lift(entry).bev() for entry in window], motions(window))

    def forecast(self, window: Window) -> Prediction:
        with self._forecasting:
            prediction = self._forecast(window)
        self._latest = window[-1].run, prediction
        return prediction

    def _forecast(self, window: Window) -> Prediction:
        started_s = time.perf_counter()
        config, present = self.config, window[-1]
        step_s = spacing_s(window) or config.step_s  # The network carries on at its frames' pace.
        mps_per_flow = config.grid.resolution_m / step_s
        lifted = [self._lift(entry) for entry in window]
        heads = self.engine.forecast(self.state_of(window), self._noise)
        maps = read_out(heads, lifted[-1].covered, mps_per_flow)

        # The only wait for a GPU. Until here, the host has just queued work.
        on_host = download([*maps, *(frame.is_finite for frame in lifted)])
        sums, probability, flow_mps, group_of_cell, heads_are_finite, *frames_are_finite = on_host
        for entry, is_finite in zip(window, frames_are_finite, strict=True):
            if not is_finite:
                entry.content = None
        if not all([heads_are_finite, *frames_are_finite]):
            raise FrameError("The network gave values that are not finite: try precision fp32.")

        rows = rows_of_futures(len(sums), config.future_steps)
        ego = outline_of(self._footprint_m, self._cameras, config.grid)
        futures = [follow(sums[steps], 1 / mps_per_flow) for steps in rows]  # The mean first
        if (is_ego := ego.groups(futures[0], group_of_cell)).any():
            erased = np.array([*map(np.take, is_ego, group_of_cell[rows[0]])])
            probability[erased] = 0
            flow_mps *= ~erased[: len(flow_mps), None]
            for steps, future in zip(rows, futures, strict=True):
                sums[steps] *= ~ego.groups(future, group_of_cell)[..., None]
            futures = [follow(sums[steps], 1 / mps_per_flow) for steps in rows]
        odom_from_ego = level(present.odom_from_base)
        seen = measure(futures[0], len(flow_mps) > 0, config.grid, odom_from_ego)
        track_ids, footprints = self._tracker.follow(seen, present.stamp_ns, present.run)
        pairs = zip(futures, rows, strict=True)
        ids = np.stack([one.id_of_cell(group_of_cell[steps], track_ids) for one, steps in pairs])
        x, y = ego.cells
        probability[0, x, y] = ids[:, 0, x, y] = flow_mps[:1, :, x, y] = 0
        drawn = slice(1 if len(futures) > 1 else 0, None)
        return Prediction(
            stamp_ns=present.stamp_ns,
            odom_frame=present.pose_names.odom_frame,
            odom_from_ego=odom_from_ego,
            grid=config.grid,
            step_s=step_s,
            probability=probability,
            instance_ids=ids[0],
            sampled_ids=ids[drawn],
            flow_mps=flow_mps,
            vehicles=vehicles_of(track_ids, footprints, futures[drawn], config.grid, odom_from_ego),
            compute_s=time.perf_counter() - started_s,
            base_frame=present.pose_names.base_frame,
            treatments=dict(self._preparer.treatments),
        )

    def _prepare(self, frame: Frame) -> Views:
        return self._preparer.prepare(frame, self.on_unreadable)

    def _remember(self, frame: Frame, content: Frame | Views) -> Window | None:
        if jumps_within(frame):
            self.reset()
            raise FrameError(
                "The pose jumped between the exposures of one frame: check its source."
            )
        self._cameras = [exposure.camera for exposure in frame.exposures]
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
        except FrameError:
            entry.content = None
            raise
        bev = self.engine.lift(views.rgb, views.intrinsics, views.ego_from_camera)
        covered = upload(covered_cells(views, self.config.grid), bev.device)
        entry.content = self._store.keep(bev, covered)
        return entry.content


def _preparer_for(engine: Engine, resample: bool) -> Preparer:
    rig = engine.rig if resample else TrainingRig()
    if engine.device.type != "cuda":
        return Preparer(engine.config, rig)
    from fiery_ros.preprocess.gpu_prepare import GpuPreparer  # Imports torchvision, slowly.

    return GpuPreparer(engine.config, rig, engine.device)


def _warn(_: str, error: ImageError) -> None:
    _log.warning(f"{error} Its bearings are unknown in this frame.")
