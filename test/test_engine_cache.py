import errno
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from unittest import mock

import pytest

from fiery_ros import FieryError, Settings
from fiery_ros.cli.main import main
from fiery_ros.engines import cache, load_engine, openvino
from fiery_ros.engines.cache import CacheEntry
from fiery_ros.engines.plan import plans_for


@pytest.fixture
def settings(tiny_path):
    return Settings(tiny_path, "openvino", "fp32")


@pytest.fixture
def entry(settings):
    (plan,) = plans_for(settings)
    return lambda: CacheEntry(plan, openvino.identity(plan))


@pytest.fixture
def builds(entry, tiny_engine, monkeypatch, tmp_path):
    """An empty cache, in which a build copies the real one's files. Lists the builds."""
    source, folders = entry().folder, []

    def build(plan, folder):
        folders.append(folder)
        shutil.copytree(source, folder, dirs_exist_ok=True)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(openvino, "build", build)
    monkeypatch.setattr(
        "fiery_ros.engines._checked", lambda plan, load: load()
    )  # They have passed.
    return folders


def test_the_key_holds_all_that_goes_into_an_engine(settings, monkeypatch, tmp_path):
    (plan,) = plans_for(settings)
    other_shapes = replace(plan.checkpoint.config, image_hw=(64, 64))
    plans = [
        plan,
        replace(plan, checkpoint=replace(plan.checkpoint, sha256="other")),
        replace(plan, checkpoint=replace(plan.checkpoint, config=other_shapes)),
        replace(plan, precision="fp16"),
        replace(plan, cameras=4),
    ]
    folders = [CacheEntry(each, ("11.0", "H100")).folder for each in plans]
    folders += [CacheEntry(plan, other).folder for other in [("10.3", "H100"), ("11.0", "L4")]]
    monkeypatch.setattr(cache, "_PACKAGE", shutil.copytree(cache._PACKAGE, tmp_path / "copy"))
    assert CacheEntry(plan, ("11.0", "H100")).folder == folders[0]
    for source in ("model/splat_kernel.py", "engines/tensorrt/plugin.py"):
        (tmp_path / "copy" / source).write_text("changed")
        folders.append(CacheEntry(plan, ("11.0", "H100")).folder)

    assert len({*folders}) == len(folders)


def test_fiery_build_fills_the_cache_for_any_copy_of_the_checkpoint(
    settings, builds, tmp_path, capsys
):
    (tmp_path / "rig.yaml").write_text("fiery:\n  ros__parameters:\n    precision: fp32\n")
    flags = ["--config", str(tmp_path / "rig.yaml"), "--checkpoint", settings.checkpoint]

    assert main(["build", *flags, "--device", "cpu"]) == 0

    assert capsys.readouterr().out == "Ready: openvino in fp32 on cpu\n"
    renamed = shutil.copy(settings.checkpoint, tmp_path / "renamed.ckpt")
    load_engine(replace(settings, checkpoint=renamed), report=pytest.fail)
    assert len(builds) == 1


@pytest.mark.parametrize("damage", ["cut off", "one bit", "missing", "no checksums", "stale"])
def test_a_damaged_engine_is_built_again(settings, entry, builds, damage):
    load_engine(settings)
    folder, reports = entry().folder, []
    path = folder / {"no checksums": "checksums", "stale": "encode.xml"}.get(damage, "encode.bin")
    content = path.read_bytes()
    path.unlink()
    if damage in ("cut off", "stale"):
        path.write_bytes(content[: len(content) // 2])
    elif damage == "one bit":
        path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    if damage == "stale":  # As it was written, yet the runtime refuses it.
        (folder / "checksums").write_bytes(cache._checksums(folder))

    load_engine(settings, reports.append)

    assert (len(builds), len(reports)) == (2, 1)
    assert reports[0].startswith("Building the engine for openvino in fp32 on cpu")
    assert entry().is_whole()


BUILDER = """
import shutil, sys
from fiery_ros import Settings, engines
from fiery_ros.engines import load_engine, openvino

def build(plan, folder):
    (folder / "encode.bin").write_text("half")
    print("building", flush=True)
    sys.stdin.readline()
    shutil.copytree(sys.argv[2], folder, dirs_exist_ok=True)

openvino.build, engines._checked = build, lambda plan, load: load()
load_engine(Settings(sys.argv[1], "openvino", "fp32"))
"""


@pytest.fixture
def built_folder(entry, tiny_engine):
    return entry().folder


@pytest.mark.parametrize("fate", ["finishes", "is killed"])
def test_a_second_process_waits_for_the_first(settings, entry, built_folder, builds, fate):
    command = [sys.executable, "-c", BUILDER, settings.checkpoint, built_folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        assert first.stdout.readline() == b"building\n"
        assert not entry().folder.exists()

        load_engine(settings, lambda _: first.kill() if "killed" in fate else first.stdin.close())

    assert (first.returncode, len(builds)) == ((-signal.SIGKILL, 1) if "killed" in fate else (0, 0))
    assert {path.suffix for path in entry().folder.parent.iterdir()} == {"", ".lock"}
    assert [path for path in entry().folder.parent.iterdir() if path.is_dir()] == [entry().folder]


def test_a_full_disk_is_named_and_not_held_against_the_backend(
    settings, entry, builds, monkeypatch
):
    def build(plan, folder):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(openvino, "build", build)

    with pytest.raises(FieryError, match=r"Cannot write .*No space left"):
        load_engine(replace(settings, backend="auto", device="cpu"))
    assert not entry().failure()


@pytest.mark.parametrize(
    ("error", "cause", "is_kept"),
    [
        (RuntimeError("In core.cpp:117:\nNo such layer.\nAt 3"), "No such layer", True),
        (RuntimeError("CUDA out of memory. Tried 2 GiB"), "CUDA out of memory", False),
        (MemoryError(), "MemoryError", False),
    ],
)
def test_a_failure_is_kept_unless_it_may_pass(
    settings, entry, builds, monkeypatch, error, cause, is_kept
):
    monkeypatch.setattr(openvino, "build", mock.Mock(side_effect=error))

    with pytest.raises(FieryError, match=f"on cpu failed: {cause}"):
        load_engine(settings)
    assert bool(entry().failure()) == is_kept
