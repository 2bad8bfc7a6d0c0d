"""Runs the node, or the demo's publisher, until Ctrl-C or SIGTERM."""

import os
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.signals import SignalHandlerOptions

from fiery_ros.errors import FieryError, first_line
from fiery_ros.interrupts import STOP_SIGNALS
from fiery_ros.settings import NODE_NAME


def main(run: Callable[[], None]) -> int:
    for number in STOP_SIGNALS:
        signal.signal(number, _interrupt_once)
    # Before PyTorch loads. Its idle threads spin just long enough to bridge two small operations,
    # and then leave the cores to the engine and to DDS.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    try:
        _init_ros()
        run()
    except FieryError as error:
        get_logger(NODE_NAME).error(str(error))
        return 1
    except KeyboardInterrupt:
        pass
    finally:
        rclpy.try_shutdown()
    return 0


def _init_ros() -> None:
    try:  # rclpy's own handlers would take the context away from under a prediction.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise FieryError(f"ROS 2 did not start ({first_line(error)}): check --ros-args.") from error


def run_demo() -> None:
    from fiery_ros.node.demo import publish_drive

    publish_drive()


def run_bag_start() -> None:
    from fiery_ros.node.bag_start import resume_when_ready

    resume_when_ready()


def run_node() -> None:
    from fiery_ros.node.node import FieryNode  # Slow, so only once Ctrl-C is handled.

    node, executor = FieryNode(), SingleThreadedExecutor()
    executor.add_node(node)
    stopped = False

    def spin() -> None:
        while not stopped:  # The node's timer ends each wait.
            executor.spin_once()

    # The main thread is the one that a signal interrupts, so it gets the long work.
    with ThreadPoolExecutor(1, "executor") as thread:
        spinning = thread.submit(spin)
        try:
            node.run(keep_going=lambda: not spinning.done())
        finally:
            stopped = True
            node.view.close()
    spinning.result()


def _interrupt_once(*_: object) -> None:
    # Under ros2 launch, one Ctrl-C arrives twice: from the terminal, and from launch.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
