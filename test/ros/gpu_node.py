"""The real node on the stand-in for CUDA. Its build ends once there is a file named `go`."""

import time
from pathlib import Path

from fiery_ros.engines import inductor
from fiery_ros.node.main import main, run_node
from support import pretend_gpu


def build(plan, folder, build=inductor.build):
    while not Path("go").exists():
        time.sleep(0.1)
    build(plan, folder)


inductor.build = build
with pretend_gpu.installed():
    status = main(run_node)
print("Threads that uploaded:", *{thread for event, thread in pretend_gpu.log if event == "upload"})
raise SystemExit(status)
