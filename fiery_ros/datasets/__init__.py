"""Labelled scenes to train and to measure on: simulated, or in nuScenes' or Lyft's layout."""

from dataclasses import dataclass

from fiery_ros.sim import DEFAULT_RIG

SIM = "sim"


@dataclass(frozen=True)
class Source:
    data: str  # `SIM`, or a dataset's folder
    rig: str = DEFAULT_RIG  # The simulator's
    keep_hidden: bool = False  # Whether to label what nuScenes marks as less than 40% visible
