"""The commands on a real scheduler with two worker processes, on loopback."""

import os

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
            assert self.path is None, "a worker has no disk in common with the command"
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
