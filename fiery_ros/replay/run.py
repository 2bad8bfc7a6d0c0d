"""Runs a recording through the predictor, and writes what the node would have published."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fiery_ros import message_fields as fields
from fiery_ros.bags.reader import Bag, open_bag
from fiery_ros.bags.recording import Recording
from fiery_ros.bags.typestore import new
from fiery_ros.bags.writer import BagWriter, create_bag
from fiery_ros.camera import Frame
from fiery_ros.diagnostics.health import Health
from fiery_ros.engines import Engine
from fiery_ros.errors import FieryError, FrameError
from fiery_ros.heap import releasing_regularly
from fiery_ros.inputs.topics import TF
from fiery_ros.interrupts import uninterrupted
from fiery_ros.outputs.table import DIAGNOSTICS, diagnostics, outputs_of
from fiery_ros.prediction.predictor import Predictor
from fiery_ros.prediction.result import Prediction
from fiery_ros.settings import NODE_NAME, Settings
from fiery_ros.storage import SUMMARY, check_destination

SUMMARY_VERSION = 1


def replay(
    source: Path,
    out: Path,
    settings: Settings,
    watch: Callable[[Frame, Prediction], None] = lambda *_: None,
    *,
    engine: Engine | None = None,
    is_quiet: bool = False,
) -> dict[str, Any]:
    """Write `out` and return its summary. A run that fails before a prediction writes nothing.

    `watch` sees each prediction once it is written.
    """
    check_destination(out)
    with open_bag(source) as bag:
        recording = Recording(bag, settings)
        health, frames = recording.health, recording.frames()
        predictor = Predictor(settings, engine=engine)
        predictor.on_unreadable = health.unreadable
        health.loaded(predictor.engine.description, predictor.engine.passed_over)

        total = recording.most_frames
        with tqdm(frames, total=total, unit="frame", disable=is_quiet or None) as progress:
            results = _predict(predictor, progress, health)
            first = next(results, None)
            if first is None:
                raise _no_prediction(bag, predictor, health)
            complete = False
            with create_bag(out) as writer:
                try:
                    for frame, prediction in chain([first], results):
                        with uninterrupted():
                            health.predicted(prediction)
                            _write(writer, predictor, frame, prediction, health)
                            watch(frame, prediction)
                    if bag.damage:
                        count = health.frames["predicted"]
                        raise FieryError(
                            f"{bag.damage} {out} has the {count} predictions up to there."
                        )
                    complete = True
                finally:
                    summary = _summary(source, settings, predictor, recording, complete)
                    with uninterrupted(), (out / SUMMARY).open("x") as file:
                        json.dump(summary, file, indent=2)
    return summary


def _predict(
    predictor: Predictor, frames: Iterable[Frame], health: Health
) -> Iterator[tuple[Frame, Prediction]]:
    release_if_due = releasing_regularly()
    for frame in frames:
        try:
            prediction = predictor.predict(frame)
        except FrameError as error:
            health.dropped(str(error))
            continue
        health.added(has_history=prediction is not None)
        if prediction:
            yield frame, prediction
            release_if_due()


def _write(
    writer: BagWriter, predictor: Predictor, frame: Frame, prediction: Prediction, health: Health
) -> None:
    stamp_ns = frame.stamp_ns
    ego = frame.odom_frame, frame.base_frame, frame.odom_from_base
    writer.write(TF, stamp_ns, fields.transforms(new, stamp_ns, [ego]))
    for output in outputs_of(predictor.config):
        message = output.build(new, prediction)
        writer.write(f"/{NODE_NAME}/{output.name}", stamp_ns, message, output.is_latched)
    writer.write(DIAGNOSTICS, stamp_ns, diagnostics(new, NODE_NAME, stamp_ns, health.report()))


def _no_prediction(bag: Bag, predictor: Predictor, health: Health) -> FieryError:
    config = predictor.config
    cause = health.last_drop or (
        f"The checkpoint needs {config.frames} frames {config.step_s:g} s apart, and the bag's "
        f"{health.frames['without_history']} have no such run: record for longer or faster."
    )
    return FieryError(f"{bag.path} gives no prediction. {cause} {bag.damage}".strip())


def _summary(
    source: Path, settings: Settings, predictor: Predictor, recording: Recording, complete: bool
) -> dict[str, Any]:
    health = recording.health
    return {
        "version": SUMMARY_VERSION,
        "bag": str(source),
        "complete": complete,
        "predictions": health.frames["predicted"],
        "frames_without_history": health.frames["without_history"],
        "frames_dropped": health.frames["dropped"],
        "frames_incomplete": health.frames["incomplete"],
        "last_drop": health.last_drop,
        "cameras": {topic: camera.counts for topic, camera in health.cameras.items()},
        "camera_problems": {t: c.last_problem for t, c in health.cameras.items() if c.last_problem},
        "camera_treatments": {topic: one.words for topic, one in health.treatments.items()},
        "unused_topics": [*health.unused],
        "unused_reasons": health.unused,
        "poses": health.pose_source,
        "backend": predictor.engine.backend,
        "precision": predictor.engine.precision,
        "settings": asdict(settings),
    }
