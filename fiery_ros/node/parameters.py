"""Declares the settings as the node's parameters."""

from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.validate_topic_name import validate_topic_name

from fiery_ros.errors import FieryError, first_line
from fiery_ros.settings import RULES, Settings


class SettingsNode(Node):  # type: ignore[misc]
    """Takes whatever parameters it is given, so that `Settings` can name a misspelt one."""

    def __init__(self, name: str) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)

    def declare_parameters(self, namespace: str, parameters: Any, *args: Any, **kwargs: Any) -> Any:
        # An empty list comes without a value or a type, which rclpy would refuse.
        untyped = ParameterDescriptor(dynamic_typing=True)
        parameters = [(*p[:2], untyped) if p[1] is None else p for p in parameters]
        return super().declare_parameters(namespace, parameters, *args, **kwargs)

    def declare_settings(self) -> Settings:
        given = {name: one.value for name, one in self.get_parameters_by_prefix("").items()}
        for name in given.keys() & RULES.keys():
            self.undeclare_parameter(name)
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
            self.declare_parameter(name, kind, ignore_override=True)
            self.set_parameters(
                [Parameter(name, kind, [*value] if isinstance(value, tuple) else value)]
            )
            descriptor.type = kind.value
            self.set_descriptor(name, descriptor)

        def resolve(topic: str) -> str:
            try:
                validate_topic_name(topic)
            except InvalidTopicNameException as error:
                raise FieryError(f"{topic!r} is no topic name ({first_line(error)}).") from error
            return str(self.resolve_topic_name(topic))

        return settings.resolve_topics(resolve)
