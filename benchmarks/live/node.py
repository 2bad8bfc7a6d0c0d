"""The real node, which notes its moments for each frame and prints them at its end."""

import json
import sys
from collections import Counter, defaultdict
from time import monotonic

from fiery_ros.node.main import main, run_node

frames: dict[int, dict[str, float]] = defaultdict(dict)


def run() -> None:
    from timing import timed_engine  # Only now, because `main` sets PyTorch's threads up.

    from fiery_ros.message_fields import stamp_ns_of
    from fiery_ros.node import node

    load, take, forecast = node.load_engine, node.FrameFilter.add, node.Predictor.forecast
    report, engine_s = node.Health.predicted, Counter()

    def noting_take(self, message, topic):
        if hasattr(message, "data"):
            frames[stamp_ns_of(message)]["taken"] = monotonic()
        take(self, message, topic)

    def noting_forecast(self, window):
        engine_s.clear()
        started_s, prediction = monotonic(), forecast(self, window)
        moments = {"started": started_s, "predicted": monotonic(), "engine": engine_s.total()}
        frames[prediction.stamp_ns] |= moments
        return prediction

    def noting_report(self, prediction, latency_s):
        frames[prediction.stamp_ns]["published"] = monotonic()
        report(self, prediction, latency_s)

    node.load_engine = lambda *given: timed_engine(engine_s, load(*given), int(sys.argv[1]))
    node.FrameFilter.add, node.Predictor.forecast = noting_take, noting_forecast
    node.Health.predicted = noting_report
    run_node()


main(run)
print(json.dumps({stamp: moments for stamp, moments in frames.items() if "published" in moments}))
