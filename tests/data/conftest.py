"""A Dask cluster on the loopback interface."""

import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with LocalCluster(**options, dashboard_address="127.0.0.1:0") as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client


@pytest.fixture(params=["cluster", "local"])
def scheduler(request):
    if request.param == "cluster":
        request.getfixturevalue("client")


@pytest.fixture
def kill_a_worker(client):
    """Kills the worker that holds most; its nanny starts another."""

    def kill():
        held = client.has_what()
        address = max(held, key=lambda worker: len(held[worker]))
        nanny = next(n for n in client.cluster.workers.values() if n.worker_address == address)
        nanny.process.process._process.kill()

    return kill
