"""Worker processes, for long calls that hold the GIL. They need no main guard, and work from notebooks."""

import os
import pickle
import signal
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from multiprocessing import current_process
from multiprocessing.connection import Connection, Pipe
from threading import Lock, Thread, local
from time import monotonic
from typing import Any

from abm.runtime.registry import users_classes

START_SECONDS = 1.0  # about what a process takes to start
MOST_JOINING = 7  # each holds its own copy of the libraries and the market, about 0.3 GB
_ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_ENVIRONMENT["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e18"  # or loky takes a large job for a leak, and restarts

_shared: Any = None  # in a worker: what its calls share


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


def _run(call: Callable[[Any], Any], pickled: bytes | None) -> Any:
    global _shared
    if pickled:
        _shared = pickle.loads(pickled)
    return call(_shared)


class Processes:
    """Up to `count` workers, which start as calls arrive and first import the module `preload`.

    Each is a loky pool of one, fed by a thread of its own, so that a crash takes only its own call with it.
    A call can be cancelled until a worker that has finished starting takes it.
    """

    def __init__(self, count: int, preload: str) -> None:
        self._preload = preload
        self._lifeline, self._held = Pipe(duplex=False)
        self._started: list[Any] = []
        self._starting = Lock()
        self._shared: object = None
        self._pickled = pickle.dumps(None)
        self._own = local()  # a thread's worker, and what that was last sent
        self._threads = ThreadPoolExecutor(count, "footfall", initializer=self._start)

    def submit(self, call: Callable[[Any], Any], shared: object = None) -> Future:
        """`call(shared)`. A worker is sent `shared` only when it differs from that of its last call."""
        if shared is not self._shared:  # pickled on this thread, which may go on to fill its caches
            self._shared, self._pickled = shared, pickle.dumps(shared)
        return self._threads.submit(self._call, call, self._pickled)

    def _start(self) -> None:
        from loky import ProcessPoolExecutor

        with suppress(Exception):  # its first call then fails
            with self._starting:
                if self._held.closed:
                    return
                arguments = self._lifeline, self._preload
                worker = ProcessPoolExecutor(1, initializer=_serve, initargs=arguments, env=_ENVIRONMENT)
                self._started.append(worker)
                self._own.worker, self._own.sent = worker, None
                ready = worker.submit(int)
            ready.result()

    def _call(self, call: Callable[[Any], Any], pickled: bytes) -> Any:
        own = self._own
        news = None if own.sent is pickled else pickled
        own.sent = None  # until it is known to have arrived
        try:
            result = own.worker.submit(_run, call, news).result()
        except BrokenExecutor:
            self._start()
            raise ChildProcessError("its process died, perhaps for lack of memory") from None
        own.sent = pickled
        return result

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._starting:
            for worker in self._started:
                worker.shutdown(kill_workers=True)
            self._held.close()
        self._threads.shutdown()
        self._lifeline.close()


class WorkSharing:
    """Lets processes join in on the caller's work, once that has lasted long enough to repay their start.

    The caller never waits for one to start, and does again whatever one of them fails at.
    """

    def __init__(self, most: int) -> None:
        # A daemon may have no children, and a user's class might read state that only this process has.
        self._most = 0 if current_process().daemon or users_classes() else min(most, MOST_JOINING)
        self._joining_at = monotonic() + START_SECONDS
        self._processes: Processes | None = None

    def share(self, here: Callable, there: Callable, shared: object, items: list, preload: str) -> Generator:
        """Yield each item's result in order, from `here(item)` or from a worker's `there(item)(shared)`."""
        todo = deque(items)
        while len(todo) == 1 or (todo and not (self._most and monotonic() >= self._joining_at)):
            yield here(todo.popleft())
        if not todo:
            return
        self._processes = processes = self._processes or Processes(self._most, preload)
        items = list(todo)
        futures = [Future[Any](), *(processes.submit(there(item), shared) for item in items[1:])]
        unclaimed = (place for place, future in enumerate(futures) if future.cancel())
        done_here = {}
        try:
            for place, future in enumerate(futures):
                while not future.done() and (spare := next(unclaimed, None)) is not None:
                    with suppress(Exception):  # it fails again in its turn, after any earlier item's error
                        done_here[spare] = here(items[spare])
                if future.cancelled():
                    yield done_here.pop(place) if place in done_here else here(items[place])
                elif future.exception():
                    self._most = 0
                    deque(unclaimed, maxlen=0)  # takes back the rest
                    yield here(items[place])
                else:
                    yield future.result()
        finally:
            deque(unclaimed, maxlen=0)

    def close(self) -> None:
        if self._processes:
            self._processes.close()
