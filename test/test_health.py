from types import SimpleNamespace

from fiery_ros.diagnostics.health import Health, Level


def test_the_overall_status_names_the_first_thing_to_cure():
    now_s = 0.0
    health = Health(lambda: now_s)

    def overall():
        status = health.report(lambda: "Skewed.")[-1]
        return status.level, status.message.split(":")[0]

    assert overall() == (Level.ERROR, "No cameras")
    health.watch(["/a", "/b"])
    health.heard("/a")
    assert overall() == (Level.ERROR, "/b is silent")
    health.heard("/b")
    assert overall() == (Level.ERROR, "Skewed.")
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
    assert overall() == (Level.OK, "Predicting.")
    health.predicted(SimpleNamespace(compute_s=0.9), latency_s=1.0)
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
