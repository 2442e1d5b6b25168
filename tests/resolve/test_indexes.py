"""The user's index settings, and credentials."""

import base64
import os

import pytest

from tests.support.index import LocalIndex
from tests.support.scripts import run_matrix, run_script

SECRET = "s3cr3t-hunter2"


@pytest.fixture
def private():
    served = LocalIndex()
    served.login = "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()
    yield served
    served.close()


def test_pips_index_is_honoured_from_its_variable_and_its_file(cli, index):
    index.add("only-here", "1.0")
    config = cli.write("pip.conf", f"[global]\nindex-url = {index.url}")
    for env in ({"PIP_INDEX_URL": index.url}, {"PIP_CONFIG_FILE": config}):
        result = run_script(cli, "", "--axis", "only-here=latest", env={"UV_DEFAULT_INDEX": None, **env})
        assert result.cell["status"] == "pass"


def test_a_packages_own_index_serves_it_alone_and_is_exempt_from_as_of(cli, index, private):
    index.add("app", "1.0")
    index.add("lib", "1.0")
    private.add("app", "2.0+cpu", requires=["lib"], released="2025-01-01")
    private.add("lib", "9.0")
    section = {"matrix": {"app": ["latest", "2.0"]}, "indexes": {"app": private.url.replace("//", "//me:${TOKEN}@")}}
    result = run_matrix(cli, {"own": section}, defaults={"as_of": "2021-01-01"}, env={"TOKEN": SECRET})
    assert [cell["installed"] for cell in result.cells] == [{"app": "2.0+cpu", "lib": "1.0"}] * 2
    assert "TOKEN" in cli("run", "--json").cells[0]["reason"]


def test_credentials_reach_no_record_log_report_or_cache(cli, private, own_cache):
    private.add("lib", "1.0", sdist=True)
    private.add("broken", "1.0")
    private.fail("files/broken", 403)
    code = "import os; print(os.environ['TOKEN']); raise ValueError(os.environ['TOKEN'])"
    scenarios = {
        "leaky": {"code": code, "pass_env": ["TOKEN"], "matrix": {"lib": ["1.0"]}},
        "refused": {"matrix": {"broken": ["1.0"]}},
    }
    env = {"TOKEN": SECRET, "UV_DEFAULT_INDEX": private.url.replace("//", f"//me:{SECRET}@")}
    result = run_matrix(cli, scenarios, env=env)
    assert result.by("scenario") == {"leaky": "fail", "refused": "error"}
    assert result.cells[0]["error"]["message"] == "***"
    said = result.out + result.err + cli("report", "--format", "html", env=env).out
    assert SECRET not in said
    assert "127.0.0.1" not in said
    ours = [cli.folder / "results", *(path for path in own_cache.iterdir() if path.name not in ("conda", "runtimes"))]
    assert not [
        path for top in ours for path in top.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()
    ]


def test_without_metadata_files_a_large_wheel_is_read_in_parts_and_a_small_one_once(cli, index):
    index.serves_metadata = False
    index.add("large", "1.0", requires=["small"], files={"large/weights": os.urandom(3 * 1024**2)})
    index.add("small", "1.0")
    cli.write("repro.py", "")
    plan = cli("plan", "repro.py", "--axis", "python=3.11", "--axis", "large=1.0", "--json")
    assert plan.json["download_bytes"] > 3 * 1024**2
    assert index.count(r"large.*whl$") == 0
    index.add("other", "1.0")
    assert run_script(cli, "import other", "--axis", "other=1.0").cell["status"] == "pass"
    assert index.count(r"other.*whl$") == 1
