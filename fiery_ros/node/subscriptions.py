"""Follows the graph: finds the rig on it, and subscribes as its publishers offer."""

from collections.abc import Callable

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from fiery_ros.inputs import topics
from fiery_ros.inputs.pipeline import InputPipeline
from fiery_ros.message_fields import Message
from fiery_ros.node.adapters import message_class
from fiery_ros.settings import Settings

_DEPTHS = {topics.IMAGE: 5, topics.COMPRESSED_IMAGE: 5, topics.CAMERA_INFO: 5, topics.ODOMETRY: 100}
# As tf2_ros' listener has them.
_TF_QOS = {
    topics.TF: QoSProfile(depth=100),
    topics.TF_STATIC: QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL),
}


class Subscriptions:
    def __init__(
        self,
        node: Node,
        settings: Settings,
        pipeline: InputPipeline,
        take: Callable[[str, Message], None],
    ) -> None:
        self._node, self._settings, self._pipeline, self._take = node, settings, pipeline, take
        self._types: dict[str, str] = {}
        self._description = ""
        self._open: dict[str, Subscription] = {}
        for topic, qos in _TF_QOS.items():
            self._subscribe(topic, topics.TF_MESSAGE, qos)

    def refresh(self) -> None:
        """A topic once seen stays known, so that a camera whose driver has died is missed."""
        node = self._node
        for topic, kinds in node.get_topic_names_and_types():
            if topic not in self._types and node.count_publishers(topic):
                self._types[topic] = kinds[0]

        rig = topics.find_rig(self._types, self._settings)
        if rig != self._pipeline.rig:
            self._pipeline.use(rig)
        description = _describe(rig)
        if description != self._description and (rig.cameras or rig.unused):
            self._description = description
            node.get_logger().info(description)

        wanted = [topic for topic in self._pipeline.topics if self._types.get(topic) in _DEPTHS]
        for topic in self._open.keys() - wanted:
            node.destroy_subscription(self._open.pop(topic))
        for topic in wanted:
            self._follow(topic)

    def _follow(self, topic: str) -> None:
        offers = [info.qos_profile for info in self._node.get_publishers_info_by_topic(topic)]
        if not offers:
            return
        kind = self._types[topic]
        qos = QoSProfile(depth=_DEPTHS[kind])
        # Best effort loses most raw images, but is all that connects to a best-effort publisher.
        if not all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers):
            qos.reliability = ReliabilityPolicy.BEST_EFFORT
        if all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers):
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        if topic in self._open:
            if self._open[topic].qos_profile == qos:
                return
            self._node.destroy_subscription(self._open[topic])
        self._open[topic] = self._subscribe(topic, kind, qos)

    def _subscribe(self, topic: str, kind: str, qos: QoSProfile) -> Subscription:
        def take_all(message: Message) -> None:
            """An executor takes one message of each topic in turn, and poses would fall behind."""
            self._take(topic, message)
            for _ in range(0 if kind in topics.IMAGES else qos.depth):
                with subscription.handle:
                    taken = subscription.handle.take_message(subscription.msg_type, False)
                if not taken:
                    break
                self._take(topic, taken[0])

        subscription = self._node.create_subscription(message_class(kind), topic, take_all, qos)
        return subscription


def _describe(rig: topics.Rig) -> str:
    cameras = ", ".join(camera.image for camera in rig.cameras)
    unused = f" Not used: {', '.join(rig.unused)}." if rig.unused else ""
    return f"Cameras: {cameras or 'none'}. Odometry: {rig.odometry or 'none'}.{unused}"
