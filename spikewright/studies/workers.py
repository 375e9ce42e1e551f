"""Running jobs in other processes, so that a job that fails or is killed loses no other."""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any, Protocol

import cloudpickle
import loky
from threadpoolctl import threadpool_limits

from spikewright.model.design import registry
from spikewright.model.errors import InputError, SpikewrightError, ToolError

_ATTEMPTS = 2
_OBJECTS_BEFORE_COLLECTING = 200_000  # by default, a quarter of building a core goes to collecting
_KILLED = ToolError("Its worker was killed, perhaps for memory.")
type Outcome[Done] = tuple[Done | None, SpikewrightError | None]  # a job's result, or why it failed


class Workers(Protocol):
    """Processes that run jobs, on this machine or on a cluster. `open_workers` gives them."""

    def run[Done](
        self, work: Callable[[Any], Done], jobs: list[Any]
    ) -> Iterator[tuple[int, Outcome[Done]]]:
        """Each job's place and outcome, as they finish."""


def _attempt[Done](
    work: Callable[[Any], Done], job: bytes, registered: dict[str, Any]
) -> Outcome[Done]:
    registry.REGISTERED.update(registered)  # before the job, whose design may name one
    try:
        with threadpool_limits(1):
            return work(cloudpickle.loads(job)), None
    except SpikewrightError as error:
        return None, error
    except OSError as error:
        return None, InputError(str(error))
    except Exception as error:
        return None, ToolError(repr(error))


def _pack(work: Callable[[Any], Any], job: Any) -> tuple[Any, ...]:
    return _attempt, work, cloudpickle.dumps(job), registry.REGISTERED


def _start_worker(parent: int) -> None:
    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker without a traceback
    gc.set_threshold(_OBJECTS_BEFORE_COLLECTING)
    threading.Thread(target=follow_parent, daemon=True).start()


class _Local:
    """One pool for each core, since a worker that dies takes down all jobs of its pool."""

    def __init__(self) -> None:
        self._size = loky.cpu_count()
        self._idle = SimpleQueue[Any]()
        self._all = list[Any]()
        for _ in range(self._size):
            self._idle.put(None)

    def _start(self) -> Any:
        one_thread = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")  # for torch
        self._all.append(
            loky.ProcessPoolExecutor(
                1, initializer=_start_worker, initargs=(os.getpid(),), env=one_thread
            )
        )
        return self._all[-1]

    def _run_one(self, call: tuple[Any, ...]) -> Outcome[Any]:
        pool = self._idle.get()
        try:
            for _ in range(_ATTEMPTS):
                try:
                    pool = pool or self._start()
                    outcome: Outcome[Any] = pool.submit(*call).result()
                    return outcome
                except BrokenExecutor:
                    pool = None
                    if not self._size:
                        break
            return None, _KILLED
        finally:
            self._idle.put(pool)

    def run[Done](
        self, work: Callable[[Any], Done], jobs: list[Any]
    ) -> Iterator[tuple[int, Outcome[Done]]]:
        threads = ThreadPoolExecutor(self._size)
        try:
            places = {
                threads.submit(self._run_one, _pack(work, job)): n for n, job in enumerate(jobs)
            }
            yield from ((places[future], future.result()) for future in as_completed(places))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def close(self) -> None:
        self._size = 0
        for pool in self._all:
            pool.shutdown(wait=False, kill_workers=True)


class _Cluster:
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError("--scheduler needs Dask. Run `pip install '.[sweep]'`.") from None
        try:
            self._client = distributed.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError, TimeoutError) as error:
            raise InputError(
                f"No Dask scheduler answers at '{address}' ({error}). Check the address."
            ) from None
        self._dask = distributed

    def run[Done](
        self, work: Callable[[Any], Done], jobs: list[Any]
    ) -> Iterator[tuple[int, Outcome[Done]]]:
        places = {
            self._client.submit(*_pack(work, job), pure=False): n for n, job in enumerate(jobs)
        }
        for future in self._dask.as_completed(places, loop=self._client.loop):
            outcome = future.result() if future.status == "finished" else (None, _KILLED)
            yield places[future], outcome

    def close(self) -> None:
        self._client.close()


@contextmanager
def open_workers(scheduler: str | None = None) -> Iterator[Workers]:
    """Every local core, or the Dask cluster at an address."""
    workers = _Cluster(scheduler) if scheduler else _Local()
    try:
        yield workers
    finally:
        workers.close()
