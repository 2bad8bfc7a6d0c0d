"""The real node on the planted engine, slowed by as many seconds as the argument says."""

import sys
import time
from dataclasses import replace

from fiery_ros.node.main import main
from fiery_ros.prediction import predictor
from support import planted


def load_engine(_):
    engine = planted.engine()

    def forecast(*inputs):
        time.sleep(float(sys.argv[1]))
        return engine.stages["forecast"](*inputs)

    return replace(engine, stages=engine.stages | {"forecast": forecast})


predictor.load_engine = load_engine
raise SystemExit(main())
