from pathlib import Path

import pytest

from fiery_ros import FieryError, Settings
from fiery_ros.parameter_file import read_parameters
from fiery_ros.settings import RULES

ROOT = Path(__file__).parents[1]


@pytest.fixture
def load(tmp_path):
    def settings(text):
        (tmp_path / "fiery.yaml").write_bytes(text.encode())
        return Settings.from_parameters(read_parameters(tmp_path / "fiery.yaml"))

    return settings


def test_the_shipped_file_holds_the_defaults(load):
    assert load((ROOT / "config/fiery.yaml").read_text()) == Settings()


@pytest.mark.parametrize("name", RULES)
def test_the_docs_describe_each_setting_as_the_code_does(name):
    lines = (ROOT / "docs/settings.md").read_text().replace("`", "").splitlines()

    (row,) = (line for line in lines if line.startswith(f"| {name} |"))
    assert RULES[name].description in row


@pytest.mark.parametrize(
    "text",
    [
        "fiery:\n  ros__parameters:\n    pose_timeout_s: 2\n    use_sim_time: true\n",
        "\ufeff/**:\r\n  ros__parameters:\r\n    pose_timeout_s: 2.0\r\n    odom_frame:\r\n",
        "/car/fiery: {ros__parameters: {pose_timeout_s: 2e0}}",
        "/**/fiery: {ros__parameters: {pose_timeout_s: 2}}\n/planner/*: {ros__parameters: {x: 1}}",
        "car: {fiery: {ros__parameters: {pose_timeout_s: 2}}}\nother: {ros__parameters: {x: 1}}",
    ],
)
def test_files_as_people_type_them(load, text):
    assert load(text) == Settings(pose_timeout_s=2.0)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("max_skew: 0.1", "no setting 'max_skew': did you mean max_skew_s"),
        ("max_skew_s: 60", "max_skew_s is 60: it must be a number from 0.001 to 0.5"),
        ("max_skew_s: .nan", "max_skew_s is nan"),
        ("samples: 2.5", "samples is 2.5: it must be a whole number from 1 to 64"),
        ("samples: .inf", "samples is inf"),
        ("resample: 3", "resample is 3: it must be true or false"),
        ("backend: onnx", "backend is 'onnx': it must be one of auto, tensorrt, torch, openvino"),
        ("cameras: /front", "cameras is '/front': it must be a list"),
        ("cameras: [/a, /a]", "each topic once"),
        ("camera_infos: [/a]", "give one for each camera"),
        ("odom_frame: 3", "odom_frame is 3: it must be text"),
        ("checkpoint:", "checkpoint has no value"),
        ("odom_frame: 2020-13-45", "not valid YAML"),
        ("cameras: [", "not valid YAML"),
        ("backend: torch\n    backend: openvino", "duplicate key"),
    ],
)
def test_a_wrong_value_is_named(load, line, words):
    with pytest.raises(FieryError, match=words):
        load(f"fiery:\n  ros__parameters:\n    {line}\n")


@pytest.mark.parametrize(
    "text", ["", "backend: torch", "firey: {ros__parameters: {backend: torch}}"]
)
def test_a_file_that_would_change_nothing_is_refused(load, text):
    with pytest.raises(FieryError, match="no parameters for this node"):
        load(text)
