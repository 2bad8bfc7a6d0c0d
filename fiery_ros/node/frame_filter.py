"""The input pipeline as a filter of message_filters: messages in, frames out."""

from message_filters import SimpleFilter

from fiery_ros.inputs.pipeline import InputPipeline
from fiery_ros.message_fields import Message


class FrameFilter(SimpleFilter):  # type: ignore[misc]
    """Its callbacks get each `Frame`. Unlike a synchroniser, it takes new inputs while it runs."""

    def __init__(self, pipeline: InputPipeline) -> None:
        super().__init__()
        self.pipeline = pipeline

    def connectInput(self, source: SimpleFilter, topic: str) -> None:
        source.registerCallback(self.add, topic)

    def add(self, message: Message, topic: str) -> None:
        for frame in self.pipeline.take(topic, message):
            self.signalMessage(frame)
