"""Stands in for the part of message_filters that the node uses, on replay's synchroniser."""

from functools import partial

from fiery_ros.bags.synchroniser import StampSynchroniser


class SimpleFilter:
    def registerCallback(self, callback):
        self.signalMessage = callback


class ApproximateTimeSynchronizer(SimpleFilter):
    def __init__(self, filters, queue_size, slop):
        self._synchroniser = StampSynchroniser(len(filters))
        self.queues = self._synchroniser.queues
        for index, source in enumerate(filters):
            source.registerCallback(partial(self._add, index))

    def _add(self, index, message):
        if messages := self._synchroniser.add(index, message, self.slop.nanoseconds):
            self.signalMessage(*messages)
