"""Reads a rosbag2 recording: a folder, or a bare .mcap or .db3 file."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
import zstandard

from fiery_ros.bags.files import McapFile, SqliteFile, Topic
from fiery_ros.bags.typestore import typestore
from fiery_ros.errors import FieryError, first_line
from fiery_ros.geometry import NS_PER_S
from fiery_ros.message_fields import Message

FOREIGN_CURE = "for nuScenes or Lyft, make a ROS 2 bag with fiery convert"
_STORAGE_FILE = re.compile(r".*\.(mcap|db3)(\.zstd)?")
_File = McapFile | SqliteFile


class Bag:
    """What cannot be read is left out, without an error. `damage` tells of it."""

    def __init__(self, path: Path, files: Sequence[_File], listed: list[Topic], fault: str) -> None:
        self.path, self._files, self._fault = path, files, fault
        self._counts = sum((file.counts for file in files), Counter[Topic]())
        self.types = {topic.name: topic.kind for topic in self._counts if topic.encoding == "cdr"}
        self.encodings = {topic.encoding for topic in self._counts}
        known = [*listed, *(topic for file in files for topic in file.counts)]
        filled = {topic.name for topic in self._counts}
        self.empty = {topic.name: topic.kind for topic in known if topic.name not in filled}
        self._logged_ns: set[int] = set()  # The first and the last that were read

    def count(self, topics: Collection[str]) -> int:
        return sum(count for topic, count in self._counts.items() if topic.name in topics)

    @property
    def damage(self) -> str:
        if not self._fault:
            return ""
        first_ns, last_ns = min(self._logged_ns, default=0), max(self._logged_ns, default=0)
        return (
            f"{self.path} is cut off or damaged ({self._fault}). It was read for "
            f"{(last_ns - first_ns) / NS_PER_S:.1f} s, to log time {last_ns / NS_PER_S:.3f}."
        )

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, int, Message]]:
        """Topic, log time in nanoseconds and message, in the order of recording."""
        for file in self._files if self.count(topics) else ():
            with self._noting_damage():
                for topic, logged_ns, data in file.records(topics):
                    message = None
                    with self._noting_damage():
                        message = typestore().deserialize_cdr(_unpacked(data), self.types[topic])
                    if message:
                        seen_ns = logged_ns, *self._logged_ns
                        self._logged_ns = {min(seen_ns), max(seen_ns)}
                        yield topic, logged_ns, message

    @contextmanager
    def _noting_damage(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Each storage and codec has errors of its own.
            self._fault = self._fault or first_line(error)


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    """metadata.yaml only names the files, so a bag whose files are whole can do without it."""
    with ExitStack() as opened:
        paths, listed = _metadata(path)
        files, faults = [], []
        for file in paths or _storage_files(path):
            try:
                files.append(_open(file, opened))
                faults.append(files[-1].fault)
            except Exception as error:  # Each storage and codec has errors of its own.
                faults.append(first_line(error))
            else:
                if not (paths or file == path or file.suffix == ".zstd" or files[-1].is_closed):
                    faults.append("it has no metadata.yaml")
        fault = next(filter(None, faults), "" if files else "it has no storage file")
        bag = Bag(path, files, listed, fault)
        if not bag.types and (fault or bag.encodings):
            raise _refusal(bag, fault)
        yield bag


def _metadata(path: Path) -> tuple[list[Path], list[Topic]]:
    """Its files and topics. Both are empty if there is no readable metadata.yaml."""
    with suppress(OSError, yaml.YAMLError, LookupError, TypeError, ValueError):
        stored = yaml.safe_load((path / "metadata.yaml").read_bytes())[
            "rosbag2_bagfile_information"
        ]
        topics = (entry["topic_metadata"] for entry in stored["topics_with_message_count"])
        paths = [path / Path(name).name for name in stored["relative_file_paths"]]
        listed = [Topic(topic["name"], topic["type"], "cdr") for topic in topics]
        return paths, listed
    return [], []


def _storage_files(path: Path) -> list[Path]:
    """In the order of their splits, whose numbers have no leading zeros."""
    files = {f for f in [path, *path.glob("*")] if _STORAGE_FILE.fullmatch(f.name) and f.is_file()}
    # A recorder that stopped while it compressed a file leaves both, and the plain one is whole.
    files -= {file.with_name(f"{file.name}.zstd") for file in files}
    return sorted(files, key=lambda file: (len(name := file.name.removesuffix(".zstd")), name))


def _open(path: Path, opened: ExitStack) -> _File:
    if path.suffix == ".zstd":
        plain = Path(opened.enter_context(TemporaryDirectory()), path.stem)
        with path.open("rb") as source, plain.open("wb") as target:
            zstandard.ZstdDecompressor().copy_stream(source, target)
        path = plain
    return SqliteFile(path, opened) if path.suffix == ".db3" else McapFile(path, opened)


def _unpacked(data: bytes) -> bytes:
    """rosbag2 can compress each message. CDR starts with a zero, so it is never taken for that."""
    if data.startswith(zstandard.FRAME_HEADER):
        return zstandard.ZstdDecompressor().decompressobj().decompress(data)
    return data


def _refusal(bag: Bag, fault: str) -> FieryError:
    path = bag.path
    if ros_1 := next(filter(_is_ros_1, [path, *sorted(path.glob("*.bag"))]), None):
        command = f"rosbags-convert --src {shlex.quote(str(ros_1))} --dst NEW_FOLDER"
        return FieryError(f"{ros_1} is a ROS 1 bag: make a ROS 2 bag of it with `{command}`.")
    if bag.encodings:
        encodings = ", ".join(sorted(bag.encodings))
        return FieryError(
            f"{path} is no ROS 2 bag, as its messages are {encodings}: {FOREIGN_CURE}."
        )
    return FieryError(
        f"{path} is no readable ROS 2 bag ({fault if path.exists() else 'it does not exist'}): "
        "give a folder with a metadata.yaml, or a .mcap or .db3 file."
    )


def _is_ros_1(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(9) == b"#ROSBAG V"
    return False
