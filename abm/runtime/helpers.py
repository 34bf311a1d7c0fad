"""Processes that join in on work which holds the GIL, once it has lasted long enough to repay their start."""

import pickle
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing import current_process
from queue import SimpleQueue
from threading import Thread
from time import monotonic
from typing import Any

PATIENCE = 1.0  # seconds, about what a process takes to start
MOST_HELPERS = 7  # each holds its own copy of the libraries and the market

_kept: Any = None  # in a helper: what the calls share


def _all_built_in() -> bool:
    """A user's own term might read state that only this process has."""
    from abm.events.base import EVENTS
    from abm.platform import RANKINGS
    from abm.terms import TERMS

    return all(
        kind.__module__.startswith("abm.") for known in (TERMS, EVENTS, RANKINGS) for kind in known.values()
    )


def _keep(parcel: bytes) -> None:
    global _kept
    _kept = pickle.loads(parcel)


def _with_kept(call: Callable[[Any], Any]) -> Any:
    return call(_kept)


class Helpers:
    """The caller never waits for one to start, and does again whatever one of them fails at."""

    def __init__(self, most: int) -> None:
        self._most, self._began = min(most, MOST_HELPERS), monotonic()
        self._inboxes: list[SimpleQueue] = []
        self._processes = ExitStack()
        self._shared: object = None
        self._parcel = b""

    def share(self, here: Callable, there: Callable, shared: object, items: list) -> Generator:
        """Yield each item's result in order, from `here(item)` or from a helper's `there(item, shared)`."""
        jobs = deque((item, Future[Any]()) for item in items)
        todo, invited = jobs.copy(), False
        try:
            while jobs:
                if not invited and len(todo) > 1 and monotonic() - self._began >= PATIENCE:
                    invited = True
                    if _all_built_in() and not current_process().daemon:  # a daemon may have no children
                        self._invite(there, shared, todo)
                if not jobs[0][1].done() and (job := _next(todo)):
                    try:
                        job[1].set_result(here(job[0]))
                    except Exception as error:  # an earlier item's error comes first
                        job[1].set_exception(error)
                        todo.clear()
                else:
                    item, future = jobs.popleft()
                    yield here(item) if future.result() is _FAILED else future.result()
        finally:
            todo.clear()

    def _invite(self, there: Callable, shared: object, todo: deque) -> None:
        from abm.runtime.processes import worker_processes

        if shared is not self._shared:
            self._shared, self._parcel = shared, pickle.dumps(shared)
        while len(self._inboxes) < min(self._most, len(todo) - 1):
            submit = self._processes.enter_context(worker_processes(1, __name__))
            self._inboxes.append(inbox := SimpleQueue[Any]())
            Thread(target=_feed, args=(submit, inbox), daemon=True).start()
        for inbox in self._inboxes:
            inbox.put((there, self._parcel, todo))

    def close(self) -> None:
        for inbox in self._inboxes:
            inbox.put(None)
        self._processes.close()


_FAILED = object()


def _next(todo: deque) -> Any:
    with suppress(IndexError):  # not `if todo`, since another thread may take the last
        return todo.popleft()


def _feed(submit: Callable[[Callable], Future], inbox: SimpleQueue) -> None:
    """Keep one helper busy, until its first failure."""
    sent = job = None
    try:
        for there, parcel, todo in iter(inbox.get, None):
            if parcel is not sent:
                submit(partial(_keep, sent := parcel)).result()
            while job := _next(todo):
                job[1].set_result(submit(partial(_with_kept, partial(there, job[0]))).result())
    except BaseException:
        if job:
            job[1].set_result(_FAILED)
