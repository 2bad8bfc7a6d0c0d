"""A checkpoint's IoU on unseen drives, with cameras that are unlike its training rig's."""

import argparse
from dataclasses import replace

from fiery_ros import Predictor, Settings
from fiery_ros.datasets.simulated import SimulatedScene
from fiery_ros.engines import load_engine
from fiery_ros.evaluation.evaluate import evaluate
from fiery_ros.sim.drive import Drive
from fiery_ros.sim.rig import Rig, load_rig

DRIVE_S = 8


def changed(**keys: float) -> Rig:
    return tuple(replace(mounted, **keys) for mounted in load_rig())


def at_height(height_m: float) -> Rig:
    return tuple(replace(m, position_m=(*m.position_m[:2], height_m)) for m in load_rig())


RIGS = {
    "level": load_rig(),
    **{f"pitch {deg}": changed(pitch_deg=deg) for deg in (-5, 0.5, 5)},
    "roll 5": changed(roll_deg=5),
    **{f"height {height_m}": at_height(height_m) for height_m in (1.0, 1.3, 2.0, 2.5)},
    **{ring: load_rig(ring) for ring in ("4x100", "6x90", "4x190")},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rigs", nargs="*", default=[*RIGS], help=f"Of {', '.join(RIGS)}.")
    parser.add_argument("--checkpoint", default="demo")
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--scenes", type=int, default=20)
    arguments = parser.parse_args()

    engine, ious = load_engine(Settings(arguments.checkpoint)), {}
    print(f"{engine.description}\n\n| Rig | IoU | Share of the level rig's |\n|---|---|---|")
    for name in dict.fromkeys(["level", *arguments.rigs]):
        drives = (Drive(arguments.seed + n, DRIVE_S, RIGS[name]) for n in range(arguments.scenes))
        scenes = [SimulatedScene(drive, engine.config) for drive in drives]
        iou = ious[name] = evaluate(Predictor(engine=engine), scenes)["model"]["iou"]
        print(f"| {name} | {iou:.1f} | {iou / ious['level']:.0%} |", flush=True)


if __name__ == "__main__":
    main()
