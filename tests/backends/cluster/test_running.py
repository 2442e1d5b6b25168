"""A cluster gives the grid that one machine gives."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from compatgrid.results.record_reader import read_records
from tests.backends.cards.conftest import driver, libraries  # noqa: F401
from tests.backends.cards.machine import A100, T4, WORK, Machine
from tests.support.index import source_tree
from tests.support.scripts import run_matrix, run_script, system, write_matrix

pytestmark = pytest.mark.xdist_group("cluster")


def test_an_input_goes_to_each_worker_only_once(cli, cluster):
    cluster.add("wide", threads=4)  # whose cells all find at once that it lacks them
    cluster.wait()
    for name, text in source_tree("once", "1.0").items():
        cli.write(f"once/{name}", text)
    cli.write("data.txt", os.urandom(8).hex())
    program = """if True:
        import os
        from compatgrid.cli import main
        from compatgrid.backends.cluster.worker import RemoteWorker
        send = RemoteWorker._send
        RemoteWorker._send = lambda self, key: os.write(2, f"\\nsent {self.name} {key}\\n".encode()) and send(self, key)
        main()
    """
    save, sent = {"command": ["sh", "-c", "printf once > $COMPATGRID_DATA/saved"]}, []
    for numbers in ("123456", "789"):
        matrix = {"once": ["./once"], "env.N": list(numbers)}
        write_matrix(cli, {"one": system(matrix, code="import time; time.sleep(1)", files=["data.txt"], writer=save)})
        command = [sys.executable, "-c", program, "run", "--cluster", cluster.file]
        env = cli.env | {"COMPATGRID_CACHE": str(cli.cache)}
        done = subprocess.run(command, cwd=cli.folder, env=env, capture_output=True, text=True)
        assert (done.returncode, f"{len(numbers)} run" in done.stderr) == (0, True), done.stderr
        sent += [line for line in done.stderr.splitlines() if line.startswith("sent ")]
    assert len(sent) == len(set(sent))
    assert sum(line.startswith("sent wide") for line in sent) >= 2, "the files and the wheel, at least"


def test_a_cell_gets_neither_another_systems_build_nor_the_nannys_variables(cli, own_cluster):
    mount = 'mount -t tmpfs tmpfs /usr/local/sbin && install /dev/null /usr/local/sbin/only-there && exec "$@"'
    prefix = ["unshare", "--mount", "sh", "-c", mount, "sh"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot mount a file system")
    cluster = own_cluster(tls=False)
    cluster.add("other", prefix=prefix, nanny=True)
    look = "__import__('os').path.exists('/usr/local/sbin/only-there')"
    for name, text in source_tree("mine", "1.0", build=f"CODE += '\\nfound = ' + str({look})").items():
        cli.write(f"mine/{name}", text)
    cli.write("mine/new", os.urandom(8).hex())  # so that no earlier run has built it
    code = f"import mine, os; print(mine.found, {look}, os.environ.get('OPENBLAS_NUM_THREADS'))"
    scenarios = {"one": system({"mine": ["./mine"]}, code=code)}
    env = {"OPENBLAS_NUM_THREADS": None, "PATH": "/usr/sbin:/usr/bin:/bin"}  # so that both have the same Python
    assert run_matrix(cli, scenarios, env=env).cell["log"].strip() == "False False None"
    assert run_matrix(cli, scenarios, "--cluster", cluster.address).cell["log"].strip() == "True True None"


def test_a_search_keeps_to_the_largest_kind_of_worker(cli, index, cluster):
    for minor in range(6):
        index.add("lib", f"1.{minor}")
    cluster.add("a-different-one", OPENBLAS_CORETYPE="Other")
    cluster.wait()
    write_matrix(cli, {"one": system({"lib": ["1.0"]}, code="import lib; assert lib.__version__ < '1.4'")})
    cli("bisect", "one", "--over", "lib", "--good", "1.0", "--bad", "1.5", "--cluster", cluster.file)
    assert {record.host for record in read_records(cli.folder / "results")} in ({"a"}, {"b"}, {"a", "b"})


def test_a_cell_goes_to_the_worker_that_has_its_large_wheel(cli, index, cluster):
    index.add("large", "1.0", files={"large/weights": os.urandom(3 * 10**6)})
    index.add("other", "1.0", files={"other/weights": os.urandom(3 * 10**6)})
    both = {
        "one": system(code="import time; time.sleep(1)", **{"with": ["large"]}),
        "two": system(**{"with": ["other"]}),
    }
    both["two"]["code"] = both["one"]["code"]
    first = run_matrix(cli, both, "--cluster", cluster.file).by("scenario", "host")
    on_second = next(name for name, host in first.items() if host == "b")  # all else being equal, `a` gets a cell
    assert cli("run", on_second, "--rerun", "--json", "--cluster", cluster.file).cell["host"] == "b"


def test_cells_go_to_the_workers_that_suit_them_or_are_skipped(cli, cluster, libraries, tmp_path):  # noqa: F811
    for name, cards in {"t4": [T4, T4], "a100": [A100]}.items():
        (tmp_path / name).mkdir()
        Machine(tmp_path / name).has(*cards)
        if name == "a100":
            (tmp_path / name / "cards").write_text((tmp_path / name / "cards").read_text().replace("GPU-0", "GPU-9"))
        cluster.add(name, threads=4, PATH=f"{tmp_path / name}:/usr/bin:/bin")
    cluster.wait()
    alone = f"import os, time\ncard = {str(tmp_path)!r} + '/' + os.environ['CUDA_VISIBLE_DEVICES']\n"
    alone += "os.mkdir(card); time.sleep(0.5); os.rmdir(card)"
    scenarios = {
        "old": system({"device": ["cuda"], "torch": ["1.9.0"], "env.N": list("123")}, code=WORK + alone),
        "new": system({"device": ["cuda"], "torch": ["2.11.0"]}, code=WORK),
        "apt": system(apt=["no-such-package"]),
        "image": system(base_image="python:3.11"),
    }
    result = run_matrix(cli, scenarios, "--cluster", cluster.file)
    assert [(cell["status"], cell["host"]) for cell in result.cells] == [("pass", "t4")] * 3 + [("skipped", None)] * 3
    assert result.cells[0]["gpu"]["card"] == "Tesla T4"
    reasons = result.by("scenario", "reason")
    assert "no worker can take it" in reasons["new"] and "needs driver 580" in reasons["new"]
    assert "no-such-package" in reasons["apt"] and "base_image" in reasons["image"]

    doctor = cli("doctor", "--cluster", cluster.file, "--json").json
    assert {w["name"]: len(w["cards"]) for w in doctor["workers"]} == {"a": 0, "b": 0, "a100": 1, "t4": 2}
    assert [cell["runnable"] for cell in doctor["cells"]] == [True] * 3 + [False] * 3


def test_a_worker_with_another_compatgrid_is_refused(cli, own_cluster, tmp_path):
    shutil.copytree(Path(__file__).parents[3] / "harness", tmp_path / "other")
    with (tmp_path / "other/compatgrid/judge/rules.py").open("a") as stream:
        stream.write("# edited\n")
    cluster = own_cluster(tls=False)
    cluster.add("other", PYTHONPATH=tmp_path / "other")
    cluster.wait()
    result = run_script(cli, "", "--cluster", cluster.address)
    assert result.code == 3
    assert "other is refused, since it has compatgrid" in result.err and "and this is compatgrid" in result.err


def test_the_python_api_starts_a_local_cluster_and_leaves_no_process(cli, index):
    """Its audit hook fails the run if the client so much as looks for a route to another host."""
    index.add("lib", "1.0")
    index.add("lib", "2.0")
    write_matrix(cli, {"one": {"code": "import lib; assert lib.__version__ < '2'", "matrix": {"lib": ["1.0", "2.0"]}}})
    program = """if True:
        import compatgrid, psutil, sys
        def only_loopback(event, arguments):
            if event in ("socket.connect", "socket.bind") and isinstance(arguments[1], tuple):
                if arguments[1][0] not in ("127.0.0.1", "::1"):
                    raise SystemExit(f"{event} {arguments[1]}")
        sys.addaudithook(only_loopback)
        frame = compatgrid.run(cluster="local")
        print(*frame.status, all(frame.host.str.startswith("local-")), psutil.Process().children(recursive=True))
    """
    env = cli.env | {"COMPATGRID_CACHE": str(cli.cache)}
    done = subprocess.run([sys.executable, "-c", program], cwd=cli.folder, env=env, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("pass fail True []\n", "")


def test_a_search_runs_on_the_cluster(cli, index, cluster):
    for version in "1234":
        index.add("lib", f"{version}.0")
    cli.write("repro.py", "import lib; assert lib.__version__ < '3'")
    search = ("bisect", "repro.py", "--axis", "python=system", "--over", "lib", "--good", "1.0", "--bad", "4.0")
    result = cli(*search, "--cluster", cluster.file)
    assert (result.code, "3.0" in result.out) == (0, True), result.err
    assert '"host":"a"' in "".join(path.read_text() for path in cli.folder.rglob("*.jsonl")).replace(" ", "")
