"""The table of output topics, and the diagnostics beside them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from fiery_ros.diagnostics.health import Status
from fiery_ros.message_fields import Factory, Message, header
from fiery_ros.model.config import ModelConfig
from fiery_ros.outputs import backdrop, grids, lossless, markers
from fiery_ros.prediction.result import Prediction

DIAGNOSTICS = "/diagnostics"


@dataclass(frozen=True)
class Output:
    name: str  # Under the node's name
    message_type: str
    build: Callable[[Factory, Prediction], Message]
    is_latched: bool = False


def outputs_of(config: ModelConfig) -> list[Output]:
    """A checkpoint that predicts no future has no topics for steps, flow or paths."""
    grid, array = "nav_msgs/OccupancyGrid", "visualization_msgs/MarkerArray"
    steps = range(1, config.future_steps + 1)
    outputs = [
        Output("occupancy", grid, partial(grids.occupancy, step=0)),
        *(Output(f"future/step_{i}", grid, partial(grids.occupancy, step=i)) for i in steps),
        Output("swept", grid, grids.swept),
        Output("costmap", grid, grids.costmap, is_latched=True),  # As Nav2's static layer asks
        Output("prediction", "fiery_ros/Prediction", lossless.whole),
        Output("markers/instances", array, markers.instances),
        Output("markers/labels", array, markers.labels),
        Output("markers/ego", array, backdrop.ego),
        Output("view/shading", grid, backdrop.shading),
    ]
    if steps:
        outputs.append(Output("markers/futures", array, markers.futures))
        outputs.append(Output("markers/trajectories", array, markers.trajectories))
    if steps and config.predicts_flow:
        outputs.append(Output("flow/speed", grid, grids.speed))
        outputs.append(Output("markers/flow", array, markers.flow))
    return outputs


def diagnostics(new: Factory, node: str, stamp_ns: int, report: Sequence[Status]) -> Message:
    statuses = [
        new(
            "diagnostic_msgs/DiagnosticStatus",
            level=int(status.level),
            name=f"{node}: {status.name}",
            message=status.message,
            hardware_id=node,
            values=[
                new("diagnostic_msgs/KeyValue", key=key, value=str(value))
                for key, value in status.values.items()
            ],
        )
        for status in report
    ]
    return new("diagnostic_msgs/DiagnosticArray", header=header(new, stamp_ns), status=statuses)
