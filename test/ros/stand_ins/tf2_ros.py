"""Stands in for the part of tf2_ros that the node uses, on replay's tree."""

from fiery_ros.bags.transforms import TransformTree
from fiery_ros.bags.typestore import new
from fiery_ros.message_fields import transform

TransformException = LookupError


class Buffer(TransformTree):
    def __init__(self, cache_time):
        super().__init__()

    def set_transform(self, message, authority):
        self.add(message, static=False)

    def set_transform_static(self, message, authority):
        self.add(message, static=True)

    def lookup_transform(self, target, source, time):
        pose = self.lookup(target, source, time.nanoseconds)
        return new("geometry_msgs/TransformStamped", transform=transform(new, pose))
