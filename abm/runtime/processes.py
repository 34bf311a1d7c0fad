"""Worker processes, for long calls that hold the GIL. They need no main guard, and work from notebooks."""

import os
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from queue import SimpleQueue
from threading import Thread
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

_ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_ENVIRONMENT["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e18"  # or loky takes a large job for a leak, and restarts


def _serve(lifeline: Connection, module: str) -> None:
    """A worker ends the moment that its parent lets go of the lifeline, or dies."""

    def end_with_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
    Thread(target=end_with_parent, daemon=True).start()
    with suppress(ImportError):  # a script's own functions arrive by value
        import_module(module)


@contextmanager
def worker_processes(count: int, module: str) -> Iterator[Callable[[Callable[[], Any]], Future]]:
    """Gives a function that submits a call. The workers import `module` while the caller gets ready."""
    lifeline, held = Pipe(duplex=False)
    started: list[ProcessPoolExecutor] = []
    idle: SimpleQueue[ProcessPoolExecutor] = SimpleQueue()

    def start() -> ProcessPoolExecutor:
        # A pool of one each, so that a crash takes only its own call with it.
        worker = ProcessPoolExecutor(1, initializer=_serve, initargs=(lifeline, module), env=_ENVIRONMENT)
        started.append(worker)
        worker.submit(int)
        return worker

    def call_apart(call: Callable[[], Any]) -> Any:
        worker = idle.get()
        try:
            return worker.submit(call).result()
        except BrokenProcessPool:
            if not held.closed:
                worker = start()
            raise ChildProcessError("its process died, perhaps for lack of memory") from None
        finally:
            idle.put(worker)

    threads = ThreadPoolExecutor(count, "footfall")
    try:
        for _ in range(count):
            idle.put(start())
        yield lambda call: threads.submit(call_apart, call)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in started:
            worker.shutdown(kill_workers=True)
        held.close()
        threads.shutdown()
        lifeline.close()
