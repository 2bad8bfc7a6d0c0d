"""Opens a checkpoint, by name or path, without running any code stored in it."""

import hashlib
import io
import os
import warnings
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from fiery_ros import limits
from fiery_ros.errors import FieryError, first_line
from fiery_ros.model import native
from fiery_ros.model.config import ModelConfig
from fiery_ros.model.download import OFFICIAL_FILES, fetch
from fiery_ros.model.official_config import read_config
from fiery_ros.model.official_weights import translate
from fiery_ros.model.training_rig import TrainingRig
from fiery_ros.settings import DEMO_CHECKPOINT

if TYPE_CHECKING:
    from fiery_ros.model.network import Network

_DEMO_FILE = Path(__file__).with_name("demo.safetensors")
_CURE = (
    "give a .safetensors file from fiery train, a wayveai/fiery .ckpt file, "
    f"or one of {', '.join(OFFICIAL_FILES)}."
)
_ZIP_MAGIC = b"PK\x03\x04"


class _InertCallback:
    """Takes the place of the class by which Lightning 1.2 keys its `callbacks` entry."""


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    sha256: str
    config: ModelConfig
    tensors: Mapping[str, Tensor]
    rig: TrainingRig
    is_official: bool = False  # In wayveai/fiery's format

    def network(self) -> "Network":
        """The network in evaluation mode, with every tensor taken from the file."""
        # Imports timm, which costs seconds that a start from a cached engine need not spend.
        from fiery_ros.model.network import Network

        network = Network(self.config)
        to_ours = translate if self.is_official else native.checked
        try:
            network.load_state_dict(to_ours(self.tensors, network.state_dict()))
        except ValueError as error:
            raise _foreign(self.path, str(error)) from error
        return network.eval()


def load_checkpoint(name_or_path: str) -> Checkpoint:
    if name_or_path == DEMO_CHECKPOINT:
        return _read(_DEMO_FILE)
    if name_or_path in OFFICIAL_FILES:
        return _read(fetch(name_or_path, verify=_read))
    return _read(Path(os.path.expanduser(name_or_path)))  # noqa: PTH111  Path's own can raise.


def _read(path: Path) -> Checkpoint:
    try:
        if _unpacked_bytes(path) > limits.CHECKPOINT_BYTES:
            raise _foreign(path, f"it is past the limit of {limits.CHECKPOINT_BYTES / 1e9:g} GB")
        content = path.read_bytes()
    except OSError as error:
        raise FieryError(f"Cannot read checkpoint {path} ({error.strerror}): {_CURE}") from error
    sha256 = hashlib.sha256(content).hexdigest()
    if not native.is_safetensors(content):
        return Checkpoint(path, sha256, *_read_official(path, content), is_official=True)
    try:
        return Checkpoint(path, sha256, *native.read(content))
    except ValueError as error:
        raise _foreign(path, first_line(error)) from error


def _unpacked_bytes(path: Path) -> int:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())
    return path.stat().st_size


def _read_official(
    path: Path, content: bytes
) -> tuple[ModelConfig, dict[str, Tensor], TrainingRig]:
    allowed = (_InertCallback, "pytorch_lightning.callbacks.model_checkpoint.ModelCheckpoint")
    try:
        with torch.serialization.safe_globals([allowed]), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About foreign pickles, which get our error below.
            stored = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    except Exception as error:  # What the unpickler raises depends on the bytes it meets.
        if _ZIP_MAGIC.startswith(content[:4]) and isinstance(
            error, RuntimeError | OSError | EOFError | ValueError
        ):
            raise FieryError(
                f"Checkpoint {path} is cut off or damaged: delete it and fetch it again."
            ) from error
        raise _foreign(path, "it is not a PyTorch file of plain tensors and settings") from error

    if not isinstance(stored, dict) or not {"state_dict", "hyper_parameters"} <= stored.keys():
        raise _foreign(path, "it lacks a state_dict or hyper_parameters")
    try:
        tensors = {
            key.removeprefix("model."): tensor
            for key, tensor in stored["state_dict"].items()
            if key.startswith("model.") and isinstance(tensor, Tensor)
        }
        config, rig = read_config(stored["hyper_parameters"], tensors)
    except KeyError as error:
        raise _foreign(path, f"{error} is missing or not supported") from error
    except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as error:
        raise _foreign(path, first_line(error)) from error
    return config, tensors, rig


def _foreign(path: Path, cause: str) -> FieryError:
    return FieryError(f"{path} is not a usable FIERY checkpoint ({cause}): {_CURE}")
