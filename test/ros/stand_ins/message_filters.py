"""Behaves as message_filters' `SimpleFilter` and `Subscriber` do."""


class SimpleFilter:
    def __init__(self):
        self.callbacks = {}

    def registerCallback(self, callback, *arguments):
        self.callbacks[len(self.callbacks)] = callback, arguments
        return len(self.callbacks) - 1

    def signalMessage(self, *messages):
        for callback, arguments in self.callbacks.values():
            callback(*messages, *arguments)


class Subscriber(SimpleFilter):
    def __init__(self, node, msg_type, topic, qos_profile=10):
        super().__init__()
        self.sub = node.create_subscription(msg_type, topic, self.callback, qos_profile)

    def callback(self, message):
        self.signalMessage(message)
