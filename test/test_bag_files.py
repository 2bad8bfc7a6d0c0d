"""Every valid way to store the same messages gives the same frames."""

import shlex

import pytest
from mcap.writer import CompressionType, IndexType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from fiery_ros import FieryError, Settings
from fiery_ros.bags.reader import open_bag
from fiery_ros.bags.recording import Recording
from fiery_ros.bags.typestore import typestore
from support import drive, recorded

STAMPS_NS = drive.stamps(3)
RECORDS = recorded.records(STAMPS_NS)


def assert_whole(path):
    with open_bag(path) as bag:
        frames = [*Recording(bag, Settings()).frames()]
        assert not bag.damage
    assert [[e.stamp_ns for e in frame.exposures] for frame in frames] == STAMPS_NS.tolist()


def write_mcap(path, profile="ros2", encoding="cdr", **options):
    with path.open("wb") as file:
        writer, channels = McapWriter(file, chunk_size=50_000, **options), {}
        writer.start(profile)
        for topic, schema, data in [
            ("/notes", writer.register_schema("Note", "jsonschema", b"{}"), "json"),
            ("/proto", writer.register_schema("a.B", "protobuf", b"\xff\x00"), "protobuf"),
            ("/bare", 0, "json"),
        ]:
            writer.add_message(writer.register_channel(topic, data, schema), 1, b"{}", 1)
        for record in RECORDS:
            kind, time_ns = record.message.__msgtype__, record.logged_ns
            if record.topic not in channels:
                schema = writer.register_schema(kind, "ros2msg", b"")
                channels[record.topic] = writer.register_channel(record.topic, encoding, schema)
            data = bytes(typestore().serialize_cdr(record.message, kind))
            writer.add_message(channels[record.topic], time_ns, data, time_ns)
        writer.finish()
    return path


def write_rosbag2(path, storage, mode=None, empty=()):
    writer, connections = Writer(path, version=8, storage_plugin=storage), {}
    if mode:
        writer.set_compression(mode, CompressionFormat.ZSTD)
    with writer:
        for record in RECORDS:
            kind, topic = record.message.__msgtype__, record.topic
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=typestore())
            if not any(part in topic for part in empty):
                data = typestore().serialize_cdr(record.message, kind)
                writer.write(connections[topic], record.logged_ns, data)
    return path


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"profile": ""},
        {"index_types": IndexType.CHUNK},
        {"index_types": IndexType.NONE},
        {"use_chunking": False},
        {"use_statistics": False},
        {"repeat_channels": False},
        {"repeat_schemas": False},
        {"compression": CompressionType.LZ4},
    ],
    ids=str,
)
def test_any_valid_mcap_opens_also_with_channels_that_are_not_of_ros(tmp_path, options):
    assert_whole(write_mcap(tmp_path / "drive.mcap", **options))


@pytest.mark.parametrize("has_metadata", [True, False])
@pytest.mark.parametrize("mode", [None, CompressionMode.FILE, CompressionMode.MESSAGE])
@pytest.mark.parametrize("storage", [StoragePlugin.MCAP, StoragePlugin.SQLITE3])
def test_a_closed_bag_opens_under_any_name_and_without_its_metadata(
    tmp_path, storage, mode, has_metadata
):
    bag = write_rosbag2(tmp_path / "drive", storage, mode).rename(tmp_path / "run #2 [50%]?")
    if not has_metadata:
        (bag / "metadata.yaml").unlink()

    assert_whole(bag)
    assert_whole(*bag.glob("drive*"))


def test_a_split_that_is_missing_is_damage(tmp_path):
    metadata = write_rosbag2(tmp_path / "drive", StoragePlugin.MCAP) / "metadata.yaml"
    text = metadata.read_text()
    metadata.write_text(text.replace("  - drive.mcap\n", "  - drive.mcap\n  - gone.mcap\n"))

    with open_bag(metadata.parent) as bag:
        assert "gone.mcap" in bag.damage


def test_foxgloves_files_are_pointed_to_convert(tmp_path):
    with pytest.raises(FieryError, match=r"messages are json, protobuf: .*fiery convert"):
        assert_whole(write_mcap(tmp_path / "drive.mcap", "", "protobuf"))


@pytest.mark.parametrize("is_in_a_folder", [False, True])
def test_a_ros_1_bag_is_refused_with_the_command_that_converts_it(tmp_path, is_in_a_folder):
    path = tmp_path / "it's a $drive.bag"
    with rosbag1.Writer(path):
        pass

    with pytest.raises(FieryError, match="is a ROS 1 bag") as refusal:
        assert_whole(tmp_path if is_in_a_folder else path)

    command = shlex.split(str(refusal.value).split("`")[1])
    assert command[:3] == ["rosbags-convert", "--src", str(path)]


@pytest.mark.parametrize("storage", [StoragePlugin.MCAP, StoragePlugin.SQLITE3])
@pytest.mark.parametrize("empty", ["/image_raw", "/camera_info"])
def test_camera_topics_with_no_message_are_named(tmp_path, storage, empty):
    with pytest.raises(FieryError, match=f"no message on /cam_0{empty}.*record again.*QoS"):
        assert_whole(write_rosbag2(tmp_path / "drive", storage, empty=[empty]))
