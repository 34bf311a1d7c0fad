import multiprocessing
import os
import socket
import sys
import threading
import time
from contextlib import ExitStack

import numpy as np
import pytest

import footfall
from abm.runtime.errors import InputError
from abm.runtime.executor import holding_the_gil, in_processes, in_threads, spread, thread_count, using
from abm.runtime.files import write_atomically
from abm.runtime.progress import listening, report_progress


def threads_inside(_shared, _item):
    report_progress("inner", 1, 1)
    return thread_count()


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize("count", [0, 1, 50])
def test_results_keep_their_order(workers, count):
    with using(workers):
        assert list(spread(pow, 2, range(count), "Powers")) == [2**n for n in range(count)]
        assert in_threads(str, range(count)) == [str(n) for n in range(count)]


def test_work_really_overlaps_and_nested_work_is_serial():
    together = threading.Barrier(3, timeout=20)

    def meet(*_):
        together.wait()
        with using(8):
            return thread_count()

    with using(3), using():
        assert in_threads(meet, range(3)) == list(spread(meet, None, range(3))) == [1, 1, 1]
        assert list(spread(threads_inside, None, [0], "One")) == [3]


@pytest.mark.parametrize("workers", [1, 2])
def test_progress_counts_items_and_hides_inner_work(workers):
    heard = []
    with using(workers), listening(heard.append):
        list(spread(threads_inside, None, range(3), "Outer"))
    assert [(each.task, each.done, each.total) for each in heard] == [("Outer", n, 3) for n in range(4)]


def test_an_error_stops_running_and_pending_work():
    started, finished = [], []

    def work(_, item):
        started.append(item)
        if item == 0:
            raise InputError("bad row")
        for step in range(2000):
            report_progress("inner", step, 2000)
            time.sleep(0.005)
        finished.append(item)

    with using(2), pytest.raises(InputError, match="bad row"):
        list(spread(work, None, range(100)))
    assert len(started) <= 3
    assert not finished


def test_the_threads_outlive_an_error():
    with using(3):
        with pytest.raises(ZeroDivisionError):
            in_threads(lambda n: 1 / n, range(-20, 20))
        assert in_threads(abs, [-1, -2, -3]) == [1, 2, 3]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_its_own_threads():
    def meet():
        together = threading.Barrier(2, timeout=20)
        with using(2):
            in_threads(lambda _: together.wait(), range(2))

    meet()
    child = multiprocessing.get_context("fork").Process(target=meet)
    child.start()
    child.join(30)
    assert child.exitcode == 0


def test_bad_settings_are_input_errors(monkeypatch):
    monkeypatch.setattr("abm.runtime.cluster.CONNECT_SECONDS", 0.2)
    with pytest.raises(InputError, match="workers is 0"), using(0):
        pass
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask scheduler answers"), using(scheduler=address):
            pass
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(InputError, match=r"footfall\[cluster\]"), using(scheduler=address):
            pass


def test_a_cluster_gives_the_local_results_even_when_a_worker_is_killed(tmp_path):
    from distributed import LocalCluster

    pickled = []
    marker = tmp_path / "killed"

    class Market:
        seed = 7

        def __getstate__(self):
            pickled.append(1)
            return {}

    def draw(market, item):
        return np.random.default_rng([market.seed, item]).random(), os.getpid()

    def die_once(market, item):
        if item == 5 and not marker.exists():
            marker.touch()
            os._exit(1)
        return draw(market, item)

    def refuse(_, item):
        raise InputError(f"row {item} is bad")

    market = Market()
    local = [value for value, _ in spread(draw, market, range(12))]
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **loopback) as cluster,
        using(scheduler=cluster.scheduler_address),
    ):
        for function in (draw, die_once):
            values, processes = zip(*spread(function, market, range(12)), strict=True)
            assert list(values) == local
            assert os.getpid() not in processes
        assert marker.exists()
        assert len(pickled) == 1
        assert list(spread(lambda _, item: item, market, [(len, "ab"), ["c"]])) == [(len, "ab"), ["c"]]
        with pytest.raises(InputError) as refusal:
            list(spread(refuse, market, range(3)))
        assert str(refusal.value) == "row 0 is bad"


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    path = tmp_path / "result.json"
    write_atomically(path, "café")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        write_atomically(path, b"new")
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text("utf-8") == "café"


def whose_turn(parent, item):
    """The parent dawdles until a helper has taken part, and every helper fails at item 3."""
    folder, pid = parent
    if os.getpid() != pid:
        (folder / "helped").touch()
        assert item != 3
    elif item == 0:
        for _ in range(6000):
            time.sleep(0 if (folder / "helped").exists() else 0.01)
    return item, os.getpid()


def test_lasting_work_gets_a_helper_process_whose_failures_are_done_again(monkeypatch, tmp_path):
    monkeypatch.setattr("abm.runtime.processes.START_SECONDS", 0)
    monkeypatch.setattr("abm.runtime.processes.users_classes", list)
    with using(2), holding_the_gil():
        items, pids = zip(*spread(whose_turn, (tmp_path, os.getpid()), range(50)), strict=True)
        with pytest.raises(ZeroDivisionError):
            list(spread(divmod, 1, [1, 0, "later error"]))
    assert items == tuple(range(50))
    assert pids[0] == pids[3] == os.getpid() != pids[1]
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("on_cluster", [False, True])
def test_workers_get_a_users_classes_of_every_kind(on_cluster, monkeypatch, tmp_path):
    from distributed import LocalCluster

    def registries():
        from abm.events.base import EVENTS
        from abm.platform import RANKINGS
        from abm.stages.base import STAGES
        from abm.terms import TERMS

        return EVENTS, RANKINGS, STAGES, TERMS

    def look(*_):
        return [registry["mine"].__name__ for registry in registries()]

    for registry, base in zip(registries(), ("Event", "Ranking", "Stage", "Term"), strict=True):
        mine = type(f"My{base}", (getattr(footfall, base),), {"__module__": "__main__"})
        monkeypatch.setitem(registry, "mine", mine)
    with ExitStack() as stack:
        stack.enter_context(using(2))
        if on_cluster:
            loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
            cluster = stack.enter_context(LocalCluster(n_workers=1, silence_logs=50, **loopback))
            stack.enter_context(using(scheduler=cluster.scheduler_address))
        assert dict(in_processes(enumerate([look, look]), 2)) == {0: look(), 1: look()}
        assert list(spread(look, None, range(2))) == [look(), look()]
