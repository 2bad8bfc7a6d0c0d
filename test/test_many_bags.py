"""`fiery replay` on many bags: on processes, and on a real Dask cluster on loopback."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

from fiery_ros import FieryError, Settings
from fiery_ros.cli.main import main
from fiery_ros.replay import job
from fiery_ros.replay.batch import replay_all
from fiery_ros.replay.run import replay
from support import drive, outputs, recorded

FIERY = Path(sys.executable).with_name("fiery")
FRAMES = {"day1/bag": 14, "day2/bag": 15, "it's long": 16}
PREDICTIONS = {"day1_bag": 12, "day2_bag": 13, "it's long": 14}


@pytest.fixture(scope="module")
def bags(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    for name, frames in FRAMES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        recorded.write_bag(folder / name, recorded.records(drive.stamps(frames)))
    return [folder / name for name in FRAMES]


@pytest.fixture
def command(bags, tiny_path, tiny_engine, tmp_path):
    flags = "--out", tmp_path / "out", "--checkpoint", tiny_path, "--precision", "fp32"
    return [*map(str, ["replay", *bags, *flags])]


def summary(out):
    return json.loads((out / "summary.json").read_text())


def assert_all_there(out):
    assert {row["out"]: row["predictions"] for row in summary(out)["bags"]} == PREDICTIONS
    assert summary(out)["complete"]
    assert {path.name for path in out.iterdir()} == {*PREDICTIONS, "summary.json"}
    for name, count in PREDICTIONS.items():
        assert len(outputs.read(out / name)["/fiery/prediction"]) == count


def writer_in(out, processes):
    """Waits until one of `processes()` is in the middle of a bag."""
    deadline_s = time.monotonic() + 120
    while time.monotonic() < deadline_s:
        for process in processes():
            if any(
                f.path.startswith(f"{out}/.partial") and ".mcap" in f.path
                for f in process.open_files()
            ):
                return process
        time.sleep(0.02)
    raise TimeoutError


def here(jobs):
    yield from ((one, job.run(one)) for one in jobs)


def test_a_cluster_that_loses_a_worker_gives_every_bag(command, tmp_path):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, memory_limit=0, **options) as cluster,
        Client(cluster) as client,
        ThreadPoolExecutor() as thread,
    ):
        workers = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
        running = thread.submit(
            subprocess.run, [FIERY, *command, "--scheduler", cluster.scheduler_address]
        )
        writer_in(tmp_path / "out", lambda: workers).kill()

        assert running.result().returncode == 0
    assert_all_there(tmp_path / "out")


def test_processes_outlast_a_kill_and_equal_a_single_replay(command, bags, tiny_path, tmp_path):
    with psutil.Popen([FIERY, *command, "--jobs", "2"]) as process:
        writer_in(tmp_path / "out", process.children).kill()

    assert process.returncode == 0
    assert_all_there(tmp_path / "out")
    replay(bags[2], tmp_path / "alone", Settings(tiny_path, precision="fp32"))
    ours, alone = (outputs.percent(outputs.read(tmp_path / n)) for n in ("out/it's long", "alone"))
    assert np.abs(ours - alone).max() <= 1


def test_a_run_that_is_stopped_ends_its_workers_and_resumes(command, tmp_path):
    out = tmp_path / "out"
    with psutil.Popen([FIERY, *command]) as process:
        while not (out / "day1_bag").exists():
            worker = writer_in(out, process.children)
        process.send_signal(signal.SIGTERM)

    assert (process.returncode, worker.is_running()) == (130, False)
    assert not [*out.glob(".partial*")]
    assert [row["complete"] for row in summary(out)["bags"]][::2] == [True, False]
    written_ns = (out / "day1_bag/summary.json").stat().st_mtime_ns
    assert main([*command, "--resume"]) == 0
    assert_all_there(out)
    assert (out / "day1_bag/summary.json").stat().st_mtime_ns == written_ns


def test_bad_bags_cost_no_other_and_are_done_once_mended(bags, tiny_path, tiny_engine, tmp_path):
    (whole,), out = bags[0].glob("*.mcap"), tmp_path / "out"
    cut, missing = tmp_path / "cut.mcap", tmp_path / "summary.json"
    cut.write_bytes(whole.read_bytes()[: whole.stat().st_size * 2 // 3])
    settings, loads = Settings(tiny_path, precision="fp32"), job._engine.cache_info().misses

    rows = replay_all([cut, missing, bags[1], bags[1]], out, settings, here, with_video=True)

    assert job._engine.cache_info().misses == loads + 1
    assert [row["complete"] for row in rows] == [False, False, True]
    assert f"{out / 'cut'} has the {rows[0]['predictions']} predictions" in rows[0]["error"]
    assert "does not exist" in rows[1]["error"]
    assert (out / "bag/video.mp4").stat().st_size > 1000

    shutil.copy(whole, cut)
    (out / "cut/notes.txt").touch()
    heard = []
    given = {"with_video": True, "resume": True, "report": heard.append}
    replay_all([bags[0], bags[1], cut], out, settings, here, **given)

    assert [(row["out"], row["predictions"]) for row in heard] == [("day1_bag", 12), ("cut", 12)]
    assert [row["complete"] for row in summary(out)["bags"]] == [True, False, True, True]
    assert len(outputs.read(out / "cut")["/fiery/prediction"]) == 12
    assert (out / "cut/notes.txt").exists()


def test_a_link_keeps_its_name_and_a_folder_that_is_there_is_left_alone(
    bags, tiny_path, tiny_engine, tmp_path
):
    out, settings = tmp_path / "out", Settings(tiny_path, precision="fp32")
    shutil.copy(next(bags[0].glob("*.mcap")), tmp_path / "3fa9c1")
    (tmp_path / "drive.mcap").symlink_to("3fa9c1")
    (tmp_path / "loop").symlink_to("loop")
    replay_all([tmp_path / "loop"], out, settings, here)
    replay(bags[1], out / "drive", settings)

    (row,) = replay_all([tmp_path / "drive.mcap"], out, settings, here, resume=True)

    assert (row["out"], row["predictions"]) == (f"{tmp_path.name}_drive", 12)
    assert summary(out / "drive")["predictions"] == 13


def test_only_the_living_run_writes_to_its_folder(bags, tiny_path, tiny_engine, tmp_path):
    out, settings, orphans = tmp_path / "out", Settings(tiny_path, precision="fp32"), []

    def interrupted(jobs):
        with pytest.raises(FieryError, match="Another run is writing"):
            replay_all(bags, out, settings, here, resume=True)
        orphans.extend(jobs)
        raise KeyboardInterrupt
        yield

    with pytest.raises(KeyboardInterrupt):
        replay_all(bags, out, settings, interrupted)
    job.run(orphans[0])

    assert not [*out.iterdir()]


def test_a_folder_is_resumed_only_when_asked_and_with_its_settings(
    command, tiny_path, tmp_path, capsys
):
    replay_all([tmp_path / "no bag"], tmp_path / "out", Settings(tiny_path, precision="fp32"), here)
    before = summary(tmp_path / "out")

    assert main(command) == main([*command, "--resume", "--samples", "2"]) == 1

    printed = capsys.readouterr().err
    assert "holds an earlier run: give --resume" in printed
    assert "was replayed with samples 1, not 2" in printed
    assert summary(tmp_path / "out") == before


def test_a_bad_checkpoint_ends_the_run_and_leaves_nothing(command, tmp_path, capsys):
    assert main([*command, "--checkpoint", "no.ckpt"]) == 1

    (line,) = capsys.readouterr().err.splitlines()
    assert "Cannot read checkpoint" in line
    assert not [*(tmp_path / "out").iterdir()]
