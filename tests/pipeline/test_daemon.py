"""Against a second daemon, which is reached over TCP as a remote one is, and which may stop."""

import pytest

from tests.support.daemon import Daemon
from tests.support.scripts import run_script, write_matrix
from tests.support.waiting import recorded, wait_for

pytestmark = [pytest.mark.docker, pytest.mark.xdist_group("outage-daemon")]


@pytest.fixture(scope="module")
def daemon():
    with Daemon(tcp=True) as running:
        yield running


def test_a_remote_engine_is_baked_for(cli, index, daemon):
    for version in "12":
        index.add("lib", version)
    code = "import lib; assert '/opt/cell' not in open('/proc/mounts').read(); assert lib.__version__ == '1', 'the bug'"
    result = run_script(cli, code, "--axis", "lib=1,2", "--backend", "docker", env={"DOCKER_HOST": daemon.tcp_url})
    assert result.by("lib") == {"1": "pass", "2": "fail"}
    assert result.cells[1]["error"]["message"] == "the bug"
    assert daemon.client().containers.list(all=True) == []


def test_a_daemon_that_stops_costs_the_cells_that_it_hit_and_no_others(cli, daemon):
    cli.env |= {"DOCKER_HOST": daemon.url, "COMPATGRID_BACKEND": "docker"}
    write_matrix(cli, {"before": "", "during": "import os, time; os.execvp('sleep', ['sleep', '200'])"})
    process = cli.start("run", "--json", "-j", "2")

    def sleeping():
        return any(
            "sleep" in str(container.top()) for container in daemon.client().containers.list(ignore_removed=True)
        )

    wait_for(lambda: recorded(cli) and sleeping())
    daemon.stop()
    result = cli.finish(process)
    assert (result.by("scenario"), result.code) == ({"before": "pass", "during": "error"}, 3)

    daemon.start()
    write_matrix(cli, {"before": "", "during": ""})
    result = cli("run", "--json")
    assert (result.code, result.by("scenario", "cached")) == (0, {"before": True, "during": False})
    assert daemon.client().containers.list(all=True) == []
