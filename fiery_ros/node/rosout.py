"""Sends the library's log through the node's, and so to /rosout."""

import logging

from rclpy.node import Node


class _NodeHandler(logging.Handler):
    def __init__(self, node: Node) -> None:
        super().__init__()
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        # A line for each level, because rclpy refuses a second severity from one line of code.
        if record.levelno >= logging.ERROR:
            self._logger.error(self.format(record))
        elif record.levelno >= logging.WARNING:
            self._logger.warning(self.format(record))
        else:
            self._logger.info(self.format(record))


def forward_logging(node: Node) -> None:
    library = logging.getLogger("fiery_ros")
    library.handlers, library.propagate = [_NodeHandler(node)], False
    library.setLevel(logging.INFO)
