from types import SimpleNamespace

from fiery_ros.diagnostics.health import Health, Level


def test_the_overall_status_names_the_first_thing_to_cure():
    now_s = 0.0
    health = Health(lambda: now_s)

    def overall():
        status = health.report()[-1]
        return status.level, status.message.split(":")[0]

    assert overall() == (Level.ERROR, "No cameras")
    health.watch(["/a", "/b"])
    now_s += 9
    assert {status.level for status in health.report()} == {Level.WARN}
    now_s += 2
    health.heard("/a")
    assert overall() == (Level.ERROR, "/b is silent")
    health.heard("/b")
    health.suspect("/b", "/b is frozen")
    assert overall() == (Level.ERROR, "/b is frozen")
    health.matched(["/a", "/b"])
    health.waiting("No mount")
    assert overall() == (Level.ERROR, "No mount")
    health.posed("tf")
    assert overall() == (Level.WARN, "Waiting for the engine. Loading.")
    health.building("Building.")
    assert overall() == (Level.WARN, "Waiting for the engine. Building.")
    health.loaded("torch")
    assert overall() == (Level.WARN, "The history is not full")
    health.added(has_history=True)
    assert overall() == (Level.WARN, "Waiting for the first prediction.")
    health.predicted(SimpleNamespace(compute_s=0.1, treatments={}))
    assert overall() == (Level.OK, "Predicting.")
    health.predicted(SimpleNamespace(compute_s=0.9, treatments={}), latency_s=1.0)
    assert overall() == (
        Level.WARN,
        "The machine is too slow, at 0.9 s a prediction, and skips frames",
    )
    health.unreadable("/b", ValueError("Bad JPEG."))
    assert overall() == (
        Level.WARN,
        "1 of 2 cameras are out, and their bearings unknown. Bad JPEG.",
    )
    health.dropped("Corrupt.")
    assert overall() == (Level.WARN, "Dropped a frame. Corrupt.")
    health.dropped("Corrupt.")
    health.dropped("Corrupt.")
    assert overall() == (Level.ERROR, "Dropped a frame. Corrupt.")
    now_s += 0.8
    assert overall() == (Level.ERROR, "/a is silent")


def test_the_engine_status_says_why_a_better_backend_is_not_running():
    health = Health(lambda: 0.0)

    health.loaded("torch", ["tensorrt failed: no."])

    engine = health.report()[-2]
    assert (engine.name, engine.level) == ("engine", Level.WARN)
    assert engine.message == "torch. tensorrt failed: no."


def predicting(health):
    health.loaded("torch")
    health.watch(["/a"])
    health.heard("/a")
    health.matched(["/a"])
    health.posed("tf")
    health.added(has_history=True)
    health.predicted(SimpleNamespace(compute_s=0.1, treatments={}), latency_s=0.2)


def test_a_bag_that_has_not_started_is_paused_or_has_ended_is_not_silent():
    wall_s, simulated_s = 100.0, 0.0
    health = Health(lambda: wall_s, lambda: simulated_s)

    def after(wall_step_s, simulated_step_s):
        nonlocal wall_s, simulated_s
        wall_s, simulated_s = wall_s + wall_step_s, simulated_s + simulated_step_s
        report = health.report()
        return max(status.level for status in report), report[-1].message.split(":")[0]

    assert after(60, 0) == (Level.WARN, "Waiting for the engine. Loading.")
    health.loaded("torch")
    assert after(60, 0) == (Level.WARN, "Simulated time has not started")
    health.watch(["/a"])
    assert after(1, 1.7e9) == after(60, 0) == (Level.WARN, "Simulated time has not started")
    predicting(health)
    assert after(5, 0.5) == (Level.OK, "Predicting.")
    assert after(60, 0) == (Level.WARN, "Simulated time stands still")
    assert after(0.1, -30) == (Level.OK, "Predicting.")
    assert after(3, 0.3) == (Level.ERROR, "/a is silent")


def test_a_forecast_that_hangs_is_an_error_while_frames_keep_coming():
    now_s = 0.0
    health = Health(lambda: now_s)
    predicting(health)

    with health.forecasting():
        now_s = 3.0
        health.heard("/a")
        health.matched(["/a"])
        health.posed("tf")
        hanging = health.report()[-1]

    assert (hanging.level, hanging.values["age_s"]) == (Level.ERROR, 3)
    assert "a forecast has been running for 3 s" in hanging.message
    assert health.report()[-1].level == Level.OK


def test_the_first_forecast_may_take_longer():
    now_s, hangs = 0.0, []
    health = Health(lambda: now_s)

    with health.forecasting():
        for now_s in 4.0, 11.0:  # noqa: B007
            hangs.append("has been running" in health.report()[-1].message)

    assert hangs == [False, True]


def test_a_bag_that_had_no_cameras_still_says_so_when_it_has_ended():
    wall_s, simulated_s = 0.0, 5.0
    health = Health(lambda: wall_s, lambda: simulated_s)
    health.loaded("torch")
    health.report()
    simulated_s = 6.0
    health.report()
    wall_s = 60.0

    assert health.report()[-1].message.startswith("No cameras")
