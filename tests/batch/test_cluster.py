"""The commands on a real scheduler with two worker processes, on loopback."""

import os
import subprocess
import sys
import time

import pytest
from distributed import Client, LocalCluster

from footfall.examples import examples_folder

SMALL = "{extends: %s, steps: 3, consumers: {count: 200}}" % (examples_folder() / "grocery.yaml")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    places = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    places["local_directory"] = tmp_path_factory.mktemp("dask")
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **places) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def tasks_run(client):
    return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


def test_a_batch_survives_a_killed_worker(client, shop, unbroken, footfall_command, files_of, tmp_path):
    marker = tmp_path / "killed"

    def die_in_the_first_search():
        from calibration.search.checkpoint import Checkpoint

        record = Checkpoint.record

        def record_or_die(self, *arguments):
            assert tmp_path not in self.path.parents, "a worker has no disk in common with the command"
            if len(self) == 2 and not marker.exists():
                marker.touch()
                os._exit(1)
            record(self, *arguments)

        Checkpoint.record = record_or_die

    client.run(die_in_the_first_search)
    options = ["-o", tmp_path / "out", "--scheduler", client.scheduler.address]
    assert footfall_command("calibrate", shop / "all.yaml", *options).exit_code == 0
    assert marker.exists()
    assert files_of(tmp_path / "out") == unbroken


def test_a_search_on_a_worker_resumes(client, shop, unbroken, footfall_command, files_of, tmp_path):
    scored, out = tmp_path / "scored", tmp_path / "out"
    scored.touch()

    def count_generations(fail_after):
        from calibration.search import checkpoint

        record = vars(checkpoint).setdefault("plain_record", checkpoint.Checkpoint.record)

        def counted(self, *arguments):
            if len(self) == fail_after:
                raise MemoryError
            with scored.open("a") as file:
                file.write(".")
            record(self, *arguments)

        checkpoint.Checkpoint.record, checkpoint.SAVE_EVERY_SECONDS = counted, 0

    arguments = ["calibrate", shop / "all.yaml", "-o", out, "--scheduler", client.scheduler.address]
    client.run(count_generations, 3)
    assert footfall_command(*arguments).exit_code == 1
    assert scored.read_text() == "." * 6
    client.run(count_generations, None)
    assert footfall_command(*arguments, "--resume").exit_code == 0
    assert scored.read_text() == "." * 10
    assert files_of(out) == unbroken


OWN_CLASSES = """
import sys
from typing import Literal
import footfall

class Itch(footfall.Term):
    name = "itch"
    parameters = (footfall.Parameter("itchiness", 1, 0, 2),)
    def values(self, block):
        return self.itchiness * block.shelf.price[block.row]

class Doubling(footfall.Event):
    kind: Literal["doubling"] = "doubling"
    def apply(self, shelf, cells, market):
        shelf.price[cells] *= 2

scenario = {"products": {"generate": 4}, "steps": 2, "consumers": {"count": 100}}
scenario |= {"behavior": {"weights": {"itch": 1}}, "events": [{"kind": "doubling", "start": 2}]}
study = {"scenario": scenario, "vary": {"behavior.itchiness": [0, 2]}, "replicates": 2}
assert footfall.sweep(study, scheduler=sys.argv[1]).points.equals(footfall.sweep(study).points)
"""


def test_a_scripts_own_terms_and_events_reach_the_workers(client):
    subprocess.run([sys.executable, "-c", OWN_CLASSES, client.scheduler.address], check=True)


@pytest.mark.parametrize(
    ("command", "file", "changes"),
    [
        ("run", "grocery.yaml", ["steps=3", "consumers.count=200", "replicates=3"]),
        ("sweep", "sweep_habit.yaml", [f"scenario={SMALL}", "replicates=2"]),
        ("optimize", "best_prices.yaml", [f"scenario={SMALL}", "replicates=2", "search.evaluations=12"]),
        ("calibrate", "tea.yaml", ["objective=shares", "search.evaluations=24"]),
    ],
)
def test_a_cluster_gives_the_local_files(
    client, shop, footfall_command, files_of, tmp_path, command, file, changes
):
    arguments = [command, (shop if command == "calibrate" else examples_folder()) / file]
    arguments += [word for change in changes for word in ("--set", change)]
    assert footfall_command(*arguments, "-o", tmp_path / "here").exit_code == 0
    before = tasks_run(client)
    remote = footfall_command(*arguments, "-o", tmp_path / "there", "--scheduler", client.scheduler.address)
    assert remote.exit_code == 0
    assert tasks_run(client) > before + 2
    here, there = (
        {name: content for name, content in files_of(tmp_path / side).items() if name.suffix != ".xlsx"}
        for side in ("here", "there")  # a workbook holds the time
    )
    assert here == there


@pytest.mark.parametrize("command", ["run", "calibrate"])
def test_a_lost_scheduler_gives_one_line(shop, tmp_path, command):
    """It has no workers, so the work is still waiting when it goes."""
    given = (
        [examples_folder() / "grocery.yaml", "--replicates", "2"] if command == "run" else [shop / "all.yaml"]
    )
    places = ["--host", "127.0.0.1", "--port", "0", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    start = [sys.executable, "-m", "distributed.cli.dask_scheduler", "--scheduler-file", tmp_path / "address"]
    with subprocess.Popen([*start, *places], stderr=subprocess.DEVNULL) as scheduler:
        try:
            with Client(scheduler_file=str(tmp_path / "address"), set_as_default=False) as watcher:
                options = ["-o", tmp_path / "out", "--scheduler", watcher.scheduler.address]
                words = [sys.executable, "-m", "footfall", command, *given, *options]
                run = subprocess.Popen(words, stderr=subprocess.PIPE, text=True)
                while run.poll() is None and not watcher.run_on_scheduler(
                    lambda dask_scheduler: len(dask_scheduler.tasks)
                ):
                    time.sleep(0.05)
        finally:
            scheduler.kill()
    [line] = [line for line in run.communicate()[1].splitlines() if ": 0 of " not in line]
    assert run.returncode == 1 and "was lost" in line
    assert not (tmp_path / "out/manifest.json").exists()
