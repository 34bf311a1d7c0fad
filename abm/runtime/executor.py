"""Where work runs: on local threads or processes, or on a Dask cluster. Results never depend on which."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Lock, Thread
from typing import TYPE_CHECKING, Any, TypeVar

from abm.runtime.errors import InputError
from abm.runtime.progress import Listener, Progress, listening, report_progress
from abm.runtime.registry import Parcel

if TYPE_CHECKING:
    from abm.runtime.cluster import Cluster
    from abm.runtime.processes import WorkSharing

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_WORKERS = 1024
QUEUED_ON_CLUSTER = 64  # long calls beyond its threads, so that an adaptive cluster sees a reason to grow


@dataclass(frozen=True)
class _Executor:
    threads: int
    cluster: "Cluster | None" = None
    sharing: "WorkSharing | None" = None


_SERIAL = _Executor(1)  # what work inside a worker sees
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_DEFAULT = _Executor(_CORES)
_current = ContextVar("executor", default=_DEFAULT)


@contextmanager
def _running_on(executor: _Executor) -> Iterator[None]:
    token = _current.set(executor)
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def using(workers: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Run the enclosed work on `workers` threads or a Dask `scheduler`. None keeps the current setting."""
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"workers is {workers}. Give a number from 1 to {MAX_WORKERS}.")
    if scheduler == "":
        raise InputError("The scheduler's address is empty. Give the one that `dask scheduler` prints.")
    executor = _current.get()
    with ExitStack() as stack:
        if executor is not _SERIAL:
            cluster = executor.cluster
            if scheduler and not (cluster and cluster.address == scheduler):
                cluster = stack.enter_context(_connect(scheduler))
            stack.enter_context(_running_on(_Executor(workers or executor.threads, cluster)))
        yield


@contextmanager
def holding_the_gil() -> Iterator[None]:
    """For work that threads would only slow. If it lasts, `spread` shares it with other processes."""
    from abm.runtime.processes import WorkSharing

    executor = _current.get()
    if executor.threads == 1:
        yield
        return
    with (
        closing(WorkSharing(executor.threads - 1)) as sharing,
        _running_on(_Executor(1, executor.cluster, sharing)),
    ):
        yield


def _connect(address: str) -> AbstractContextManager["Cluster"]:
    if not find_spec("distributed"):
        raise InputError("A scheduler needs Dask: pip install 'footfall[cluster]'.")
    from abm.runtime.cluster import connected_to

    return connected_to(address)


def thread_count() -> int:
    """How many local threads the work at hand may use."""
    return _current.get().threads


def saving_to(folder: Path | None, work: Callable[[Path | None], Result]) -> Callable[[], Result]:
    """`work(folder)` as a call for `in_processes`, whose files reach `folder` even from another machine."""
    cluster = _current.get().cluster
    return cluster.saving_to(folder, work) if cluster and folder else partial(work, folder)


def spread(
    function: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item], task: str | None = None
) -> Iterator[Result]:
    """Yield `function(shared, item)` for each item, in order, and report progress under `task`.

    A cluster receives `shared` once, so leave it unchanged between calls. The progress of inner work is
    silent, except for a single item without a `task`, which is a plain call.
    """
    executor, work = _current.get(), list(items)
    if len(work) <= 1 and not task:
        return (function(shared, item) for item in work)

    def here(item: Item) -> Result:
        with _silenced(executor):
            return function(shared, item)

    def there(item: Item) -> Callable[[Shared], Result]:
        # A partial also keeps Dask from reading an item's tuples and strings as parts of its graph.
        return partial(_serially, function, item)

    if len(work) > 1 and executor.cluster:
        results = executor.cluster.run([there(item) for item in work], shared)
    elif len(work) > 1 and executor.threads > 1:
        results = _in_background([partial(there(item), shared) for item in work], executor)
    elif executor.sharing:
        results = executor.sharing.share(here, there, shared, work, preload=function.__module__)
    else:
        results = (here(item) for item in work)
    return _reporting(results, task, len(work)) if task else results


def in_processes(
    calls: Iterable[tuple[Item, Callable[[], Result]]], count: int, preload: str = __name__
) -> Generator[tuple[Item, Result | Exception]]:
    """For long calls that hold the GIL: make each in another process, here or on a cluster.

    `calls` gives about `count` pairs of a label and a call, and is read as workers come free. Meanwhile they
    import the module `preload`. A label comes back when its call ends, with the result or the exception.
    """
    executor = _current.get()
    cluster, workers = executor.cluster, min(executor.threads, count)
    if cluster:
        room = sum(cluster.client.nthreads().values()) + QUEUED_ON_CLUSTER
        for label, result in _as_finished(lambda call: cluster.submit(call, None), calls, room):
            failed = isinstance(result, Exception)
            if isinstance(result, CancelledError) or (failed and not cluster.is_connected()):
                raise cluster.dropped()
            yield label, result
    elif workers > 1:
        from abm.runtime.processes import Processes

        with closing(Processes(workers, preload)) as processes:
            for _ in range(workers):  # starts them
                processes.submit(id)
            yield from _as_finished(processes.submit, calls, workers + 1)
    else:
        for label, call in calls:
            with _silenced(executor):
                result = _result_or_error(call)
            yield label, result


def _result_or_error(call: Callable[[], Result]) -> Result | Exception:
    try:
        return call()
    except Exception as error:
        return error


def _as_finished(submit: Callable, calls: Iterable, room: int) -> Generator:
    ended: SimpleQueue = SimpleQueue()
    running, calls = dict[Any, Any](), iter(calls)
    while True:
        for label, call in islice(calls, room - len(running)):
            future = submit(partial(_serially, _open_and_call, Parcel(call)))
            running[future] = label
            future.add_done_callback(ended.put)
        if not running:
            return
        future = ended.get()
        yield running.pop(future), _result_or_error(future.result)


def _open_and_call(_: None, parcel: Parcel[Callable[[], Result]]) -> Result:
    return parcel.open()()


def _reporting(results: Generator, task: str, total: int) -> Iterator:
    with closing(results):
        report_progress(task, 0, total)
        for done, result in enumerate(results, 1):
            report_progress(task, done, total)
            yield result


def _serially(function: Callable, item: object, shared: object, listener: Listener | None = None) -> Any:
    """A worker's call, whose inner work gets no workers of its own."""
    with _running_on(_SERIAL), listening(listener):
        return function(shared, item)


def _silenced(executor: _Executor) -> AbstractContextManager:
    """A worker's listener is already silent, and is how its work gets cancelled."""
    return nullcontext() if executor is _SERIAL else listening(None)


def _in_background(calls: list[Callable], executor: _Executor) -> Generator:
    """`in_threads` from another thread, so that this one is free to hand on results and to cancel."""
    cancelled = Event()

    def stop_if_cancelled(_: Progress) -> None:
        if cancelled.is_set():
            raise CancelledError

    def settle(place: int) -> None:
        if not cancelled.is_set():
            try:
                futures[place].set_result(context.copy().run(calls[place], stop_if_cancelled))
            except BaseException as error:
                futures[place].set_exception(error)

    futures = [Future[Any]() for _ in calls]
    with _running_on(executor):
        context = copy_context()
    thread = Thread(target=context.copy().run, args=(in_threads, settle, range(len(calls))), name="footfall")
    thread.start()
    try:
        yield from (future.result() for future in futures)
    finally:
        cancelled.set()
        thread.join()


@cache
def _inbox(number: int) -> SimpleQueue:
    """Start a thread of the pool, which lasts as long as the process."""
    inbox: SimpleQueue = SimpleQueue()

    def help_once(work: Callable[[], None], claim: Lock) -> None:
        if claim.acquire(blocking=False):  # else the caller has finished without it
            work()
            claim.release()

    def serve() -> None:
        _current.set(_SERIAL)
        while True:
            help_once(*inbox.get())

    Thread(target=serve, name=f"footfall-{number}", daemon=True).start()
    return inbox


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_inbox.cache_clear)  # threads do not survive a fork


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function(item)` for each item, on this thread and the pool's. For calls that release the GIL.

    A simulated day makes several of these, so the pool is leaner than a `ThreadPoolExecutor`.
    """
    todo = list(items)
    others = min(thread_count(), len(todo)) - 1
    if others < 1:
        return [function(item) for item in todo]
    results: list[Any] = [None] * len(todo)
    errors: list[BaseException] = []
    places = deque([*range(len(todo)), *[None] * (others + 1)])  # then a stop mark for each thread

    def work() -> None:
        try:
            while not errors and (place := places.popleft()) is not None:
                results[place] = function(todo[place])
        except BaseException as error:
            errors.append(error)

    claims = [Lock() for _ in range(others)]
    for number, claim in enumerate(claims):
        _inbox(number).put((work, claim))
    token = _current.set(_SERIAL)
    try:
        work()
    finally:
        _current.reset(token)
    for claim in claims:
        claim.acquire()
    if errors:
        raise errors[0]
    return results
