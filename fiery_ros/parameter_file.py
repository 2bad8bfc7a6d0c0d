"""Reads the node's ROS 2 parameter file without ROS."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from fiery_ros.errors import FieryError
from fiery_ros.settings import NODE_NAME

_SECTION = "ros__parameters"


def read_parameters(path: Path) -> dict[str, Any]:
    """The values under `fiery`, in any namespace, and under wildcards. Later sections win."""
    try:  # Unlike PyYAML, this reads 1e-2 as a number, as ROS 2 does, and refuses a repeated key.
        document = YAML(typ="safe").load(path.read_bytes())
    except OSError as error:
        raise FieryError(f"Cannot read {path} ({error.strerror}): check the path.") from error
    except YAMLError as error:
        raise FieryError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error

    sections = dict(_sections(document, ""))
    named = [node for node in sections if node.rpartition("/")[2] == NODE_NAME]
    ours = [node for node in sections if node in named or node.endswith("*")]
    if not ours or not all(isinstance(sections[node], Mapping | None) for node in ours):
        raise FieryError(
            f"{path} has no parameters for this node: put them under `{NODE_NAME}:`, "
            f"then `{_SECTION}:`, as `name: value`."
        )
    if len(named) > 1:
        raise FieryError(f"{path} configures both {named[0]} and {named[1]}: keep one.")
    return {str(name): value for node in ours for name, value in (sections[node] or {}).items()}


def _sections(tree: Any, node: str) -> Iterator[tuple[str, Any]]:
    """Namespaces may be nested keys, or parts of one key."""
    if isinstance(tree, Mapping):
        for key, branch in tree.items():
            if key == _SECTION:
                yield node, branch
            else:
                yield from _sections(branch, f"{node}/{str(key).strip('/')}")
