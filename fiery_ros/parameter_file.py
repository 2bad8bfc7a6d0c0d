"""Reads the node's ROS 2 parameter file without ROS.

The launch file imports this on ROS 2's own Python, which has PyYAML but nothing from pip.
"""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from fiery_ros.errors import FieryError
from fiery_ros.settings import NODE_NAME

_SECTION = "ros__parameters"


class UniqueKeyLoader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in names[:index]:
                raise ValueError(f"duplicate key {key.value} in line {key.start_mark.line + 1}")
        return super().construct_mapping(node, deep)


def read_parameters(path: Path) -> dict[str, Any]:
    """The values under `fiery`, in any namespace, and wildcards that match it. Later ones win."""
    try:
        with path.open("rb") as file:
            sections = dict(_sections(yaml.load(file, UniqueKeyLoader), ""))
    except OSError as error:
        raise FieryError(f"Cannot read {path} ({error.strerror}): check the path.") from error
    except (yaml.YAMLError, ValueError) as error:
        raise FieryError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error

    named = [key for key in sections if key.endswith(f"/{NODE_NAME}") and "*" not in key]
    ours = [key for key in sections if _matches(key, named[0] if named else f"/{NODE_NAME}")]
    if not ours or not all(isinstance(sections[key], Mapping | None) for key in ours):
        raise FieryError(
            f"{path} has no parameters for this node: put them under `{NODE_NAME}:`, "
            f"then `{_SECTION}:`, as `name: value`."
        )
    if len(named) > 1:
        raise FieryError(f"{path} configures both {named[0]} and {named[1]}: keep one.")
    return {str(name): value for node in ours for name, value in (sections[node] or {}).items()}


def _matches(key: str, node: str) -> bool:
    wildcards = {"*": "/[^/]+", "**": "(/[^/]+)*"}
    parts = (wildcards.get(part, f"/{re.escape(part)}") for part in key.split("/")[1:])
    return bool(re.fullmatch("".join(parts), node))


def _sections(tree: Any, node: str) -> Iterator[tuple[str, Any]]:
    """Namespaces may be nested keys, or parts of one key."""
    if isinstance(tree, Mapping):
        for key, branch in tree.items():
            if key == _SECTION:
                yield node, branch
            else:
                yield from _sections(branch, f"{node}/{str(key).strip('/')}")
