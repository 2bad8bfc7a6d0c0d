"""Runs jobs on this machine's processes or on a Dask cluster, and gives each one's problem."""

import logging
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from typing import Any

from fiery_ros.errors import EngineError, FieryError, first_line
from fiery_ros.replay.job import Job, run

CONNECT_TIMEOUT_S = 10
_KILLED = "Its worker died each time, as when memory runs out: give fewer --jobs."
_log = logging.getLogger(__name__)

Results = Generator[tuple[Job, str], None, None]
Workers = Callable[[Sequence[Job]], Results]


def on_processes(jobs: Sequence[Job], count: int) -> Results:
    """A pool fails as a whole when one process dies, so each worker is a pool of its own."""
    waiting, retried, count = deque(jobs), set[Job](), min(count, len(jobs))
    cores = sorted(os.sched_getaffinity(0))
    shares = [cores[index % len(cores) :: count] for index in range(count)]
    pools = [*map(_pool, shares)]
    running: dict[Future[str], tuple[int, Job]] = {}
    others = set(multiprocessing.active_children())
    try:
        while waiting or running:
            for index in set(range(count)) - {index for index, _ in running.values()}:
                if waiting:
                    job = waiting.popleft()
                    running[_submit(pools[index], job)] = index, job
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                index, job = running.pop(future)
                if not isinstance(future.exception(), BrokenProcessPool):
                    yield job, _problem(future)
                    continue
                pools[index] = _pool(shares[index])
                if job in retried:
                    yield job, _KILLED
                else:
                    retried.add(job)
                    waiting.append(job)
    finally:
        for process in set(multiprocessing.active_children()) - others if running else ():
            process.kill()
        for pool in pools:
            pool.shutdown()


def on_cluster(jobs: Sequence[Job], address: str) -> Results:
    """Dask itself gives a dead worker's job to another."""
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        raise FieryError("--scheduler needs Dask: pip install 'fiery_ros[cluster]'.") from error
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # Its tracebacks repeat our errors.
    with ExitStack() as stack:
        try:
            client = stack.enter_context(Client(address, timeout=CONNECT_TIMEOUT_S))
        except (OSError, ValueError) as error:
            raise FieryError(f"No Dask scheduler at {address} ({first_line(error)}).") from error
        if not client.nthreads():
            _log.warning(f"Waiting for workers: the scheduler at {address} has none.")
        futures = dict(zip(client.map(run, jobs, pure=False), jobs, strict=True))
        try:
            for future in as_completed(futures):
                yield futures[future], _problem(future)
        except CancelledError as error:
            raise FieryError(f"The scheduler at {address} has gone: give --resume.") from error


def _problem(future: Any) -> str:
    try:
        return str(future.result())
    except (CancelledError, EngineError):
        raise
    except Exception as error:  # Whatever a bag has caused must not cost the others.
        return f"{type(error).__name__}: {first_line(error)}."


def _submit(pool: ProcessPoolExecutor, job: Job) -> Future[str]:
    try:
        return pool.submit(run, job)
    except BrokenProcessPool as error:  # It died while idle.
        failed = Future[str]()
        failed.set_exception(error)
        return failed


def _pool(cores: list[int]) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start, (cores,))


def _start(cores: list[int]) -> None:
    """Before PyTorch and OpenVINO count the cores."""
    os.sched_setaffinity(0, cores)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends its workers.
    logging.basicConfig(format="fiery: %(message)s")

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
