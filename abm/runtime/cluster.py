"""A Dask cluster, whose workers share no disk with the command and have not run the user's script."""

import logging
import pickle
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import cloudpickle
from distributed import Client, KilledWorker, get_worker

from abm.runtime.errors import InputError
from abm.runtime.files import write_atomically
from abm.runtime.progress import Progress, listening
from abm.runtime.registry import Parcel

CONNECT_SECONDS = 10.0
SAVES = "footfall-saves"  # the topic under which workers send files home


class Cluster:
    """A connection to a scheduler, which remembers the last few objects that it sent."""

    def __init__(self, address: str) -> None:
        try:
            self.client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError):
            raise InputError(
                f"No Dask scheduler answers at '{address}'. Give the address that `dask scheduler` prints."
            ) from None
        self.address = address
        self._sent: deque[tuple[object, Any]] = deque(maxlen=4)
        self._homes: dict[str, Path] = {}
        self.client.subscribe_topic(SAVES, self._keep)

    def submit(self, function: Callable, *arguments: object) -> Any:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # "Sending large graph"
            return self.client.submit(function, *arguments, key=f"footfall-{uuid4().hex}")

    def is_connected(self) -> bool:
        return self.client.status == "running"

    def dropped(self) -> ConnectionError:
        return ConnectionError(
            f"The Dask scheduler at '{self.address}' was lost, or dropped the work. "
            "Once it runs, repeat the command with -o and --resume."
        )

    def run(self, calls: list[Callable], shared: object) -> Generator:
        """Yield `call(shared)` for each call, in order."""
        pending = deque(self.client.map(_call, calls, parcel=self._send(shared), pure=False))
        try:
            while pending:
                yield pending[0].result()
                pending.popleft()
        except CancelledError:
            raise self.dropped() from None
        except KilledWorker:
            raise ChildProcessError(
                "Each Dask worker that tried this died, perhaps for lack of memory."
            ) from None
        finally:
            if pending and self.is_connected():
                self.client.cancel(list(pending))

    def _send(self, shared: object) -> Any:
        for known, future in self._sent:
            if known is shared:
                return future
        # Scattered data dies with its worker. The scheduler keeps a task, and can run it again.
        future = self.submit(pickle.loads, cloudpickle.dumps(Parcel(shared)))
        self._sent.append((shared, future))
        return future

    def saving_to(self, home: Path, work: Callable[[Path], Any]) -> Callable[[], Any]:
        """`work(home)` for a worker: it gets a copy of the folder, and what it saves there comes back."""
        self._homes[key := uuid4().hex] = home
        files = {name: (home / name).read_bytes() for name in _sizes(home)}
        return partial(_in_copy, work, key, str(home), files)

    def _keep(self, event: tuple[float, list]) -> None:
        key, name, content = event[1]
        if home := self._homes.get(key):  # other commands may use this scheduler too
            with suppress(OSError):  # saving the result will report a full disk
                _write(home / name, content)


@contextmanager
def connected_to(address: str) -> Iterator[Cluster]:
    """However Dask comes to notice that its scheduler is gone, the caller gets one error and no log."""
    cluster, log = Cluster(address), logging.getLogger("distributed.client")

    def while_connected(_: logging.LogRecord) -> bool:
        return cluster.is_connected()

    log.addFilter(while_connected)
    try:
        yield cluster
    except Exception as error:
        if cluster.is_connected() or isinstance(error, InputError):
            raise
        raise cluster.dropped() from error
    finally:
        cluster.client.close()
        log.removeFilter(while_connected)


def _call(call: Callable, parcel: Parcel) -> Any:
    return call(parcel.open())


def _sizes(folder: Path) -> dict[str, int]:
    files = (file for file in folder.rglob("[!.]*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.stat().st_size for file in files}


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)


def _in_copy(work: Callable[[Path], Any], key: str, home: str, files: dict[str, bytes]) -> Any:
    """A file goes home at the first report of progress after it has grown."""
    worker, sent = get_worker(), {name: len(content) for name, content in files.items()}

    def send_home(_: Progress) -> None:
        for name, size in _sizes(folder).items() - sent.items():
            worker.log_event(SAVES, [key, name, (folder / name).read_bytes()])
            sent[name] = size

    with TemporaryDirectory(dir=worker.local_directory) as scratch, listening(send_home):
        folder = Path(scratch)
        for name, content in files.items():
            _write(folder / name, content)
        try:
            return work(folder)
        except InputError as error:
            raise InputError(str(error).replace(scratch, home)) from None
