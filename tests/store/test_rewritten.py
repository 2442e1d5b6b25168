"""Cells with the same Python and pytest share the rewriting of assertions, through a clean job."""

import secrets
from types import SimpleNamespace

from compatgrid.base.cache import Cache
from compatgrid.model.job import Job
from compatgrid.model.lock import Artifact, Lock, Runtime
from compatgrid.model.releases import unlisted_file
from compatgrid.model.target import host_platform
from compatgrid.store.job_inputs import Inputs
from compatgrid.store.rewritten import ENOUGH_JOBS, KIND, LEAST_BYTES, RewrittenCode
from compatgrid.store.sealed import SealedFolder
from compatgrid.store.wheels import SITE
from tests.support.scripts import run_matrix

SUITE = """
import os
def test_it():
    print("rewritten here:", str(os.listdir(os.environ["COMPATGRID_REPORTS"])).count("rewritten-"))
    assert [1, 2] == [1, 3]
"""


def test_the_second_cell_takes_the_code_and_fails_in_the_same_words(cli, backend):
    cli.add_public_index()
    cli.write("test_it.py", f"{SUITE}# {secrets.token_hex(LEAST_BYTES // 2)}")  # which no earlier run has stored
    suite = {"command": "pytest", "files": ["test_it.py"], "with": ["pytest"], "matrix": {"env.N": ["1", "2"]}}
    cells = run_matrix(cli, {"suite": suite}, "-j", 1).cells
    assert sorted(cell["log"].partition("rewritten here: ")[2][0] for cell in cells) == ["0", "1"]
    assert cells[0]["error"] == cells[1]["error"]
    for cell in cells:
        assert ">       assert [1, 2] == [1, 3]" in cell["log"]
        assert "test_it.py:4: AssertionError" in cell["log"]


def test_a_clean_job_has_only_pytest_and_runs_once_enough_cells_are_expected(tmp_path):
    requires = {"pytest": ["pluggy", "lib; extra == 'dev'"], "pluggy": [], "lib": []}
    for name, needs in requires.items():
        info = tmp_path / name / "files" / SITE / f"{name}-1.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text("".join(f"Requires-Dist: {need}\n" for need in needs))
    wheels = SimpleNamespace(get=lambda packages: [SealedFolder(tmp_path / package.name, {}) for package in packages])
    packages = [Artifact(name=name, version="1", file=unlisted_file(name, name, name)) for name in requires]
    runtime = Runtime(platform=host_platform(), packages=({"name": "python", "version": "3.11.0", "build": ""},))
    (tmp_path / "work").mkdir()
    (tmp_path / "work/test_it.py").write_text("#" * LEAST_BYTES)

    with Cache(tmp_path / "cache") as cache:
        inputs = Inputs(cache)
        job = Job(
            lock=Lock(runtime=runtime, packages=tuple(packages)), base_image="", files=inputs.add(tmp_path / "work")
        )
        rewritten = RewrittenCode(cache, inputs, wheels, refresh=False)
        installed = []

        def execute(clean):
            installed.append([package.name for package in clean.lock.packages])
            folder = inputs.path(clean.files)
            next(folder.glob("*.text")).with_suffix(".code").write_bytes(b"code")
            return SimpleNamespace(output=clean.files)

        for count in range(1, ENOUGH_JOBS + 2):
            rewritten.expect(job)
            rewritten.fill(job, execute)
            assert installed == ([["pytest", "pluggy"]] if count >= ENOUGH_JOBS else [])

        rewritten.copy_to(tmp_path / "sound", job)
        assert [path.read_bytes() for path in (tmp_path / "sound").iterdir()] == [b"code"]
        (entry,) = (cache.root / KIND).iterdir()
        entry.write_bytes(entry.read_bytes()[:-1])
        rewritten.copy_to(tmp_path / "damaged", job)
        assert list((tmp_path / "damaged").iterdir()) == []
