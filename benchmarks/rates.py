"""Moving vehicles' speeds against the true ones, on unseen drives at several frame rates."""

import argparse
from collections.abc import Iterator

import numpy as np

from fiery_ros import Predictor, Settings
from fiery_ros.engines import Engine, load_engine
from fiery_ros.evaluation.tracking import MATCH_M, MOVING_MPS
from fiery_ros.geometry import NS_PER_S
from fiery_ros.sim.drive import START_NS, Drive
from fiery_ros.sim.rig import load_rig

DRIVE_S, RATES_HZ = 15, (10, 5, 3, 2.5)
_SPAN_NS = NS_PER_S // 10  # Over which a true speed is taken


def speeds_mps(engine: Engine, drive: Drive, rate_hz: float) -> Iterator[tuple[float, float]]:
    """Ours and the true one, for each moving vehicle that is found in each prediction."""
    predictor = Predictor(engine=engine)
    for stamp_ns in range(START_NS, START_NS + DRIVE_S * NS_PER_S, round(NS_PER_S / rate_hz)):
        if not (prediction := predictor.predict(drive.frame(stamp_ns))):
            continue
        before, now = (
            dict(zip(boxes.ids, boxes.odom_from_box[:, :2, 3], strict=True))
            for boxes in map(drive.boxes, (stamp_ns - _SPAN_NS, stamp_ns))
        )
        for one in now.keys() & before.keys():
            true_mps = np.linalg.norm(now[one] - before[one]) * NS_PER_S / _SPAN_NS
            for ours in prediction.vehicles if true_mps > MOVING_MPS else ():
                if np.linalg.norm(ours.position_m[:2] - now[one]) < MATCH_M:
                    yield np.linalg.norm(ours.velocity_mps), true_mps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", default="demo")
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--scenes", type=int, default=8)
    arguments = parser.parse_args()

    engine, ratios = load_engine(Settings(arguments.checkpoint)), []
    drives = [Drive(arguments.seed + n, DRIVE_S, load_rig()) for n in range(arguments.scenes)]
    print("| Rate | Sightings | Over the true speed | Over that at 10 Hz |\n|---|---|---|---|")
    for rate_hz in RATES_HZ:
        pairs = np.array([pair for drive in drives for pair in speeds_mps(engine, drive, rate_hz)])
        ratios.append(np.divide(*pairs.sum(0)))
        shares = f"{ratios[-1]:.3f} | {ratios[-1] / ratios[0]:.3f}"
        print(f"| {rate_hz:g} Hz | {len(pairs)} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
