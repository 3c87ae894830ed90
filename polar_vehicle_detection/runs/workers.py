"""Run independent jobs in this process, on a local Dask cluster, or on the user's."""

import io
import logging
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr
from dataclasses import dataclass
from importlib.util import find_spec
from logging.handlers import BufferingHandler
from typing import Any, TypeVar

import cv2
from tqdm import tqdm

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.heap import keep_freed_memory
from polar_vehicle_detection.resources import PACKAGE

logger = logging.getLogger(__name__)

WORKER_BYTES = 1_000_000_000  # a run peaks at about 400 MB; the rest is for large frames
DASK_SETTINGS = {
    "distributed.comm.timeouts.connect": "10s",
    "distributed.admin.large-graph-warning-threshold": "1 GB",
    "distributed.scheduler.allowed-failures": 0,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # A compiled call may hold a worker's interpreter for minutes. Its death is noticed anyway.
    "distributed.scheduler.worker-ttl": None,
    "distributed.worker.profile.enabled": False,
}
Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    """`count` local processes, by default one for each core; or those of a Dask `scheduler`."""

    count: int | None = None
    scheduler: str | None = None

    def run(
        self, jobs: Mapping[str, Callable[[], Result]], brief: bool = False
    ) -> Iterator[tuple[str, Result | Exception]]:
        """Yield each job's name with its result or its error, as they end.

        `brief` jobs take less time than a cluster does to start, so they get one only on request.
        """
        count = self._local_count(len(jobs), brief)
        if not jobs or (count == 1 and not self.scheduler):
            yield from ((name, _outcome(job)) for name, job in jobs.items())
            return
        with self._client(count) as client:
            lost = yield from self._spread(client, jobs)
            # Dask blames every job that a dead worker held, so each gets a turn on its own.
            for name in lost:
                if (yield from self._spread(client, {name: jobs[name]})):
                    yield name, InputError("its worker died each time; is it short of memory?")

    def _local_count(self, jobs: int, brief: bool) -> int:
        if self.count:
            return min(self.count, jobs)
        if brief or jobs < 2 or self.scheduler:
            return 1
        if not find_spec("distributed"):
            logger.warning("working in one process; `pip install distributed` to use every core")
            return 1
        from dask.system import CPU_COUNT
        from distributed.system import MEMORY_LIMIT

        return int(max(min(CPU_COUNT, MEMORY_LIMIT // WORKER_BYTES, jobs), 1))

    @contextmanager
    def _client(self, count: int) -> Iterator[Any]:
        import dask
        from distributed import Client, LocalCluster

        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # Failures are told by name.
        with ExitStack() as stack:
            stack.enter_context(dask.config.set(DASK_SETTINGS))
            cluster = self.scheduler or stack.enter_context(
                LocalCluster(
                    n_workers=count,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address=None,
                    # Dask opens an HTTP port even so, which by default is the dashboard's.
                    scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                    memory_limit=None,  # A worker that nears its limit would pause for ever.
                    silence_logs=logging.CRITICAL,
                )
            )
            try:
                client = stack.enter_context(Client(cluster, set_as_default=False))
            except (OSError, ValueError) as error:
                raise InputError(f"there is no Dask scheduler at {cluster}: {error}") from None
            if not client.nthreads():
                logger.warning("the scheduler has no workers yet; waiting for one")
            yield client

    def _spread(self, client: Any, jobs: Mapping[str, Callable[[], Any]]) -> Any:
        """Yield names and outcomes, and return the names of the jobs whose workers died."""
        from distributed import KilledWorker, as_completed

        names = {
            client.submit(_on_worker, job, not self.scheduler, pure=False): name
            for name, job in jobs.items()
        }
        lost = []
        for future in as_completed(list(names), loop=client.loop):
            name = names.pop(future)
            try:
                outcome, messages = future.result()
            except KilledWorker:
                lost.append(name)
                continue
            except Exception as error:  # as when the worker lacks this package
                outcome, messages = InputError(f"the cluster could not run it: {error!r}"), []
            for message in messages:
                logger.warning("%s: %s", name, message)
            yield name, outcome
        return lost


SERIAL = Workers(1)


def _outcome(job: Callable[[], Result]) -> Result | Exception:
    try:
        return job()
    except Exception as error:
        return error


def _on_worker(job: Callable[[], Any], shares_terminal: bool) -> tuple[Any, list[str]]:
    """Return the job's outcome, and its warnings, which the user would not see from here."""
    cv2.setNumThreads(1)  # ONNX Runtime follows it; Dask has done the same for BLAS.
    keep_freed_memory()  # Dask has asked for the opposite.
    log, thread = BufferingHandler(sys.maxsize), threading.get_ident()
    log.addFilter(lambda record: record.thread == thread)
    logging.getLogger(PACKAGE).addHandler(log)
    with ExitStack() as stack:
        stack.callback(logging.getLogger(PACKAGE).removeHandler, log)
        if shares_terminal:  # where progress bars would overwrite each other
            stack.enter_context(redirect_stderr(io.StringIO()))
            tqdm.set_lock(threading.RLock())  # Its own outlives a killed worker, with a warning.
        return _outcome(job), [record.getMessage() for record in log.buffer]
