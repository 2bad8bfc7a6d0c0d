"""Follows the graph: finds the rig on it, and subscribes as its publishers offer."""

from dataclasses import replace
from typing import NamedTuple

from message_filters import Subscriber
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from fiery_ros.inputs import topics
from fiery_ros.inputs.selection import CameraSelection
from fiery_ros.message_fields import Message
from fiery_ros.node.adapters import message_class
from fiery_ros.node.frame_filter import FrameFilter
from fiery_ros.settings import Settings

# A packet of video that is lost costs all pictures up to a keyframe. Raw images are too large.
_DEPTHS = dict.fromkeys(topics.IMAGES, 30) | {topics.IMAGE: 5}
_DEPTHS |= dict.fromkeys([*topics.POSES, topics.TF_MESSAGE, topics.CAMERA_INFO], 100)


class _Wanted(NamedTuple):
    topic: str
    kind: str
    is_reliable: bool
    is_latched: bool


class Subscriptions:
    def __init__(self, node: Node, settings: Settings, frames: FrameFilter) -> None:
        self._node, self._settings, self._frames = node, settings, frames
        self._types: dict[str, str] = {}
        self._unreadable: dict[str, str] = {}  # The reason, by topic
        self._description = ""
        self._open: dict[_Wanted, Subscriber] = {}
        self._connect()

    def refresh(self) -> None:
        """A topic once seen stays known, so that a camera whose driver has died is missed."""
        node = self._node
        for topic, kinds in node.get_topic_names_and_types():
            is_new = topic not in self._types and topic not in self._unreadable
            if is_new and node.count_publishers(topic):
                self._add_topic(topic, kinds[0])

        pipeline = self._frames.pipeline
        rig = topics.find_rig(self._types, self._settings, pipeline.odometry_in_use)
        if any(node.resolve_topic_name(tf) != tf for tf in (topics.TF, topics.TF_STATIC)):
            rig = replace(rig, tf=topics.TF, tf_static=topics.TF_STATIC)  # A remapping decides.
        pipeline.use(replace(rig, unused=rig.unused | self._unreadable))
        description = _describe(pipeline.selection)
        if description != self._description and (rig.cameras or pipeline.selection.unused):
            self._description = description
            node.get_logger().info(description)
        self._connect()

    def _add_topic(self, topic: str, kind: str) -> None:
        try:
            if kind in topics.IMAGES:
                message_class(kind)
        except (ImportError, AttributeError):
            package = kind.partition("/")[0]
            self._unreadable[topic] = f"is {kind}: install the ROS 2 package {package}"
        else:
            self._types[topic] = kind

    def _connect(self) -> None:
        wanted = [one for topic in self._frames.pipeline.topics for one in self._wanted(topic)]
        for stale in self._open.keys() - wanted:
            self._node.destroy_subscription(self._open.pop(stale).sub)
        for one in wanted:
            if one not in self._open:
                self._open[one] = self._subscribe(one)

    def _wanted(self, topic: str) -> list[_Wanted]:
        rig = self._frames.pipeline.rig
        offers = [info.qos_profile for info in self._node.get_publishers_info_by_topic(topic)]
        # Best effort loses most raw images, but is all that connects to a best-effort publisher.
        is_reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
        if topic == rig.tf_static:
            # Both at all times: a volatile publisher sends once, maybe before the graph shows it.
            kind = topics.TF_MESSAGE
            return [_Wanted(topic, kind, True, True), _Wanted(topic, kind, is_reliable, False)]
        if topic == rig.tf:
            return [_Wanted(topic, topics.TF_MESSAGE, is_reliable, False)]
        if not offers or self._types.get(topic) not in _DEPTHS:
            return [one for one in self._open if one.topic == topic]
        is_latched = all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
        return [_Wanted(topic, self._types[topic], is_reliable, is_latched)]

    def _subscribe(self, wanted: _Wanted) -> Subscriber:
        qos = QoSProfile(depth=_DEPTHS[wanted.kind])
        if not wanted.is_reliable:
            qos.reliability = ReliabilityPolicy.BEST_EFFORT
        if wanted.is_latched:
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        source = Subscriber if wanted.kind in topics.IMAGES else _DrainingSubscriber
        subscriber = source(self._node, message_class(wanted.kind), wanted.topic, qos_profile=qos)
        self._frames.connectInput(subscriber, wanted.topic)
        return subscriber


class _DrainingSubscriber(Subscriber):  # type: ignore[misc]
    """An executor takes one message of each topic in turn, so poses would fall behind images."""

    def callback(self, message: Message) -> None:
        self.signalMessage(message)
        for _ in range(self.sub.qos_profile.depth):
            with self.sub.handle:  # rclpy has no public way to take a message that is waiting.
                taken = self.sub.handle.take_message(self.sub.msg_type, False)
            if not taken:
                break
            self.signalMessage(taken[0])


def _describe(selection: CameraSelection) -> str:
    cameras, odometry = ", ".join(selection.cameras), selection.rig.odometry
    unused = "".join(f" Not used: {topic} {why}." for topic, why in selection.unused.items())
    return f"Cameras: {cameras or 'none'}. Odometry: {odometry or 'none'}.{unused}"
