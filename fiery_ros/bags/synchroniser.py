"""Approximate-time matching for replay, where message_filters is not installed."""

from collections.abc import Sequence

from fiery_ros.inputs.cadence import QUEUE_IMAGES
from fiery_ros.message_fields import Message, stamp_ns_of


class StampSynchroniser:
    """Completes a set as soon as it can, with the images nearest in time to the one just added."""

    def __init__(self, cameras: int) -> None:
        self.queues: list[dict[int, Message]] = [{} for _ in range(cameras)]

    def add(self, camera: int, image: Message, max_skew_ns: int) -> Sequence[Message] | None:
        added_ns, own = stamp_ns_of(image), self.queues[camera]
        own[added_ns] = image
        if len(own) > QUEUE_IMAGES:
            del own[min(own)]

        starts_ns = {s for queue in self.queues for s in queue if 0 <= added_ns - s < max_skew_ns}
        for start_ns in sorted(starts_ns, reverse=True):
            inside = [
                [s for s in queue if 0 <= s - start_ns < max_skew_ns] for queue in self.queues
            ]
            if all(inside):
                chosen = [min(stamps, key=lambda s: abs(s - added_ns)) for stamps in inside]
                return [queue.pop(s) for queue, s in zip(self.queues, chosen, strict=True)]
        return None
