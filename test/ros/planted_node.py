"""The real node on the planted engine, slowed by as many seconds as the argument says."""

import sys
import time
from dataclasses import replace

from fiery_ros.node import node
from fiery_ros.node.main import main, run_node
from support import planted


def load_engine(settings, report):
    engine = planted.engine()

    def forecast(*inputs):
        time.sleep(float(sys.argv[1]))
        return engine.stages["forecast"](*inputs)

    return replace(engine, stages=engine.stages | {"forecast": forecast})


node.load_engine = load_engine
raise SystemExit(main(run_node))
