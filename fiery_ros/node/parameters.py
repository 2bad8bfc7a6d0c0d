"""Declares the settings as the node's parameters."""

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.validate_topic_name import validate_topic_name

from fiery_ros.errors import FieryError, first_line
from fiery_ros.settings import RULES, Settings


def declare_settings(node: Node) -> Settings:
    # rclpy's public way to the overrides is to declare them all, which fails on an empty list.
    # As typed, they let `Settings` take `1` for `1.0` and name a misspelt key.
    given = {name: parameter.value for name, parameter in node._parameter_overrides.items()}
    settings = Settings.from_parameters(given)
    for name, rule in RULES.items():
        descriptor = ParameterDescriptor(description=rule.description, read_only=True)
        if rule.choices:
            descriptor.additional_constraints = f"One of {', '.join(rule.choices)}."
        value = getattr(settings, name)
        if rule.limits:
            bounds = dict(zip(("from_value", "to_value"), rule.limits, strict=True))
            if isinstance(value, int):
                descriptor.integer_range = [IntegerRange(**bounds)]
            else:
                descriptor.floating_point_range = [FloatingPointRange(**bounds)]
        # In three steps, because rclpy would take an empty default for a list of bytes.
        kind = Parameter.Type.from_parameter_value([""] if value == () else value)
        node.declare_parameter(name, kind, ignore_override=True)
        node.set_parameters(
            [Parameter(name, kind, [*value] if isinstance(value, tuple) else value)]
        )
        descriptor.type = kind.value
        node.set_descriptor(name, descriptor)

    def resolve(topic: str) -> str:
        try:
            validate_topic_name(topic)
        except InvalidTopicNameException as error:
            raise FieryError(f"{topic!r} is no topic name ({first_line(error)}).") from error
        return str(node.resolve_topic_name(topic))

    return settings.resolve_topics(resolve)
