import pytest

from tests.backends.cluster.daemons import DaskCluster


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    cluster = DaskCluster(tmp_path_factory.mktemp("cluster"))
    try:
        cluster.add("a")
        cluster.add("b")
        yield cluster
    finally:
        cluster.close()


@pytest.fixture
def cluster(shared_cluster, cli):
    """Two workers that are alike, with TLS. Those that a test adds are removed after it."""
    cli.env |= shared_cluster.settings
    shared_cluster.wait()
    yield shared_cluster
    for name in shared_cluster.processes.keys() - {"scheduler", "a", "b"}:
        shared_cluster.kill(name)


@pytest.fixture
def own_cluster(tmp_path, cli):
    """Starts a scheduler with no workers, for a test that ruins it."""
    started = []

    def start(**options):
        (tmp_path / "cluster").mkdir()
        started.append(DaskCluster(tmp_path / "cluster", **options))
        cli.env |= started[0].settings
        return started[0]

    yield start
    for cluster in started:
        cluster.close()
