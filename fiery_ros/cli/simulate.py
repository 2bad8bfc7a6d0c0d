"""Simulate a drive, and write it as a rig would have recorded it, with ground truth."""

from pathlib import Path

from fiery_ros.cli import options
from fiery_ros.errors import FieryError
from fiery_ros.sim import RATE_HZ
from fiery_ros.storage import check_destination


def configure(command: options.Parser) -> None:
    options.add_out(command)
    default = "Default: %(default)s."
    command.add_argument("--seed", type=options.SEED, default=0, help=f"Decides all. {default}")
    seconds, hertz = options.number(float, 0.1, 3600), options.number(float, 0.1, 60)
    command.add_argument("--seconds", type=seconds, default=20, help=default)
    command.add_argument("--rate", type=hertz, default=RATE_HZ, help=f"In Hz. {default}")
    options.add_rig(command)
    command.add_argument("--device", default="cpu", help=f"What paints the images. {default}")


def run(arguments: options.Arguments) -> None:
    a = arguments
    simulate(a.out, a.seed, a.seconds, a.rate, a.rig, a.device)
    print(f"Wrote {a.seconds:g} s of drive {a.seed} to {a.out}")


def simulate(
    out: Path, seed: int, duration_s: float, rate_hz: float, rig: str, device: str = "cpu"
) -> None:
    check_destination(out)
    import torch
    from tqdm import tqdm

    from fiery_ros.bags.recorder import record
    from fiery_ros.engines.plan import fault_of
    from fiery_ros.sim.drive import Drive
    from fiery_ros.sim.rig import load_rig
    from fiery_ros.sim.sensors import readings

    if fault := fault_of(device):
        raise FieryError(f"device {device!r} is not usable ({fault}): try cpu.")
    drive = Drive(seed, duration_s, load_rig(rig), torch.device(device))
    progress = tqdm(
        readings(drive, rate_hz), "Simulating", unit=" readings", disable=None, leave=False
    )
    record(out, drive.cameras, progress)
