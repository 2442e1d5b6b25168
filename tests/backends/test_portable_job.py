"""A job is data: another process, with another cache and no access to this one's, gives it the same verdict."""

import json
import shutil
import subprocess
import sys

from compatgrid.backends.choose import choose_executor
from compatgrid.judge.rules import judge
from compatgrid.matrix.expand import Selection, expand
from compatgrid.matrix.load import load_matrix
from compatgrid.model.job import Job
from compatgrid.pipeline.jobs import JobMaker
from compatgrid.store.store import open_store
from tests.support.index import source_tree
from tests.support.scripts import write_matrix

WORKER = """
import json, pathlib, sys
from compatgrid.backends.choose import choose_executor
from compatgrid.store.store import open_store
from compatgrid.judge.rules import judge
from compatgrid.model.job import Job

job = Job.from_json(sys.stdin.buffer.read())
with open_store() as store:
    assert {store.inputs.add(path) for path in pathlib.Path().iterdir()} == set(job.inputs)
    verdict = judge(job, choose_executor(store, sys.argv[1], []).execute(job))
print(json.dumps([verdict.status, str(verdict.error), verdict.log]))
"""
SCRIPT = """
    import os, lib, mine
    data = open(os.environ["COMPATGRID_DATA"] + "/model").read()
    raise ValueError(lib.__version__, mine.__version__, open("table.txt").read(), data, os.environ["TOKEN"])
"""


def test_a_job_gives_the_same_verdict_in_a_process_with_another_cache(cli, index, backend, tmp_path, monkeypatch):
    index.add("lib", "1.0")
    for name, text in source_tree("mine", "2.0").items():
        cli.write(f"mine/{name}", text)
    cli.write("table.txt", "rows")
    section = {"code": SCRIPT, "files": ["table.txt"], "setup": ["sh", "-c", "printf weights > $COMPATGRID_DATA/model"]}
    write_matrix(cli, {"one": section | {"pass_env": ["TOKEN"], "matrix": {"lib": ["1.0"], "mine": ["./mine"]}}})
    for name, value in {"COMPATGRID_CACHE": cli.cache, "UV_DEFAULT_INDEX": index.url, "TOKEN": "a-made-up-key"}.items():
        monkeypatch.setenv(name, str(value))
    (sent := tmp_path / "sent").mkdir()
    with open_store() as store:
        executor = choose_executor(store, backend, [])
        maker = JobMaker(store, executor, cli.folder / "results")
        [cell] = expand(load_matrix(cli.folder / "matrix.yaml"), Selection(), maker.resolver.catalog)
        job = maker.complete(maker.resolve(cell, maker.resolver.lock(cell)))
        here = judge(job, executor.execute(job))
        for digest, path in ((digest, store.inputs.path(digest)) for digest in job.inputs):
            (shutil.copytree if path.is_dir() else shutil.copy)(path, sent / digest)
    text = job.to_json()
    assert Job.from_json(text) == job
    assert not any(str(word).encode() in text for word in (cli.cache, cli.folder, "file:", "a-made-up-key"))

    shutil.rmtree(cli.folder)
    monkeypatch.setenv("COMPATGRID_CACHE", str(tmp_path / "other cache"))
    there = subprocess.run([sys.executable, "-c", WORKER, backend], input=text, cwd=sent, capture_output=True)
    assert str(here.error) == "ValueError: ('1.0', '2.0', 'rows', 'weights', '***')"
    assert json.loads(there.stdout or "null") == ["fail", str(here.error), here.log], there.stderr.decode()
