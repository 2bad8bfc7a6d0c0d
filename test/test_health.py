from fiery_ros.prediction.health import Health, Level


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
    health.matched()
    health.waiting("No mount")
    assert overall() == (Level.ERROR, "No mount")
    health.posed("tf")
    assert overall() == (Level.WARN, "Waiting for the engine.")
    health.engine = "torch"
    assert overall() == (Level.WARN, "The history is not full")
    health.added(has_history=True)
    assert overall() == (Level.OK, "Predicting.")
    health.dropped("Corrupt.")
    assert overall() == (Level.WARN, "Dropped a frame. Corrupt.")
    health.dropped("Corrupt.")
    health.dropped("Corrupt.")
    assert overall() == (Level.ERROR, "Dropped a frame. Corrupt.")
    now_s += 0.8
    assert overall() == (Level.ERROR, "/a is silent")
