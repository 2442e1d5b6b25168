"""A file that does not match the hash that the user has listed is neither built nor installed."""

import hashlib

import pytest

from compatgrid.base.errors import HarnessError
from compatgrid.base.run_context import RunContext
from compatgrid.model.cell import Cell, Scenario, Writer
from compatgrid.model.lock import Artifact
from compatgrid.model.releases import File
from compatgrid.model.settings import Settings
from compatgrid.project.settings_files import read_files
from compatgrid.resolve.pins import request_for
from compatgrid.resolve.resolver import Resolver
from tests.resolve.conftest import TARGET
from tests.support.scripts import run_script

WHEEL, SOURCE, WRONG = "lib-1.0-py3-none-any.whl", "lib-1.0.tar.gz", "0" * 64
PACKAGE = "name = 'lib'\nversion = '1.0'\n"
LISTINGS = {
    "-r": ({"with": ["-r f.txt"]}, "f.txt", "lib==1.0 --hash=sha256:HASH"),
    "-c": ({"with": ["lib", "-c f.txt"]}, "f.txt", "lib==1.0 --hash sha256:11 --hash sha256:HASH"),
    "pins": ({"with": ["lib"], "pins_from": "f.txt"}, "f.txt", "lib==1.0 \\\n --hash=sha256:HASH"),
    "uv": (
        None,
        "uv.lock",
        f"[[package]]\n{PACKAGE}wheels = [{{url = 'https://a.test/{WHEEL}', hash = 'sha256:HASH'}}]",
    ),
    "poetry": (None, "poetry.lock", f"[[package]]\n{PACKAGE}files = [{{file = '{WHEEL}', hash = 'sha256:HASH'}}]"),
    "old poetry": (None, "poetry.lock", f"[[package]]\n{PACKAGE}[metadata.files]\nlib = [{{hash = 'sha256:HASH'}}]"),
    "pipenv": (None, "Pipfile.lock", '{"default": {"lib": {"version": "==1.0", "hashes": ["sha256:HASH"]}}}'),
    "pylock": (None, "pylock.toml", f"[[packages]]\n{PACKAGE}wheels = [{{name = '{WHEEL}', hashes.sha256 = 'HASH'}}]"),
    "address": ({"with": ["-r f.txt"]}, "f.txt", f"lib @ ROOT/files/{WHEEL} --hash=sha256:HASH"),
    "fragment": ({"with": ["-r f.txt"]}, "f.txt", f"lib @ ROOT/files/{WHEEL}#egg=lib&sha256=HASH"),
    "path": ({"with": ["-r f.txt"]}, "f.txt", f"./{WHEEL} --hash=sha256:HASH"),
    "file": ({"with": ["-r f.txt"]}, "f.txt", f"lib @ HERE/{WHEEL}#sha256=HASH"),
}


class Fetcher:
    """Stands in for the builder. It builds nothing, and notes what it was asked to build."""

    def __init__(self, wheel):
        self.wheel, self.built = wheel, []

    def from_release(self, source, request):
        self.built.append(source.file.filename)
        return source

    def from_value(self, name, value, request):
        sha256 = hashlib.sha256(self.wheel.read_bytes()).hexdigest()
        return Artifact(
            name=name, version="1.0", file=File(WHEEL, self.wheel.as_uri(), sha256, None, None, None, False)
        )


@pytest.fixture
def lock(index, open_index, tmp_path):
    """Resolves a cell whose project has this one file. The index has lib 1.0 as a wheel and as source, and lib 0.9."""
    index.add("lib", "0.9")
    index.add("lib", "1.0", sdist=True)
    (tmp_path / WHEEL).write_bytes(index.files[index.add("lib", "1.0")])

    def locked(settings, name, text, **axes):
        (tmp_path / name).write_text(text.replace("ROOT", index.root).replace("HERE", tmp_path.as_uri()))
        read = read_files(Settings.model_validate(settings or {"with": ["lib"], "pins_from": name}), tmp_path)
        cell = Cell(id="", scenario=Scenario(name="s", root=tmp_path), axes=axes, settings=read)
        opened = open_index()
        request = request_for(cell, TARGET, opened, locked.builder)
        return Resolver(opened, open_index.cache, RunContext()).resolve(request, TARGET, locked.builder)

    locked.builder = Fetcher(tmp_path / WHEEL)
    return locked


def required(lock, text, **axes):
    return lock({"with": ["-r f.txt"]}, "f.txt", text, **axes).packages[0].file.filename


@pytest.mark.parametrize("listing", LISTINGS)
def test_the_right_hash_is_accepted(index, lock, listing):
    settings, name, text = LISTINGS[listing]
    found = lock(settings, name, text.replace("HASH", hashlib.sha256(index.files[WHEEL]).hexdigest().upper()))
    assert (found.packages[0].file.filename, found.notes) == (WHEEL, ())


@pytest.mark.parametrize("listing", LISTINGS)
def test_a_wrong_one_is_refused(lock, listing):
    settings, name, text = LISTINGS[listing]
    with pytest.raises(HarnessError, match=f"{WHEEL} does not match the hash"):
        lock(settings, name, text.replace("HASH", WRONG))


def test_another_algorithm_is_checked_on_the_file(index, lock):
    assert required(lock, f"lib==1.0 --hash=sha512:{hashlib.sha512(index.files[WHEEL]).hexdigest()}") == WHEEL
    with pytest.raises(HarnessError, match="does not match"):
        required(lock, f"lib==1.0 --hash=sha512:{WRONG}")


def test_of_a_releases_files_the_listed_one_is_taken(index, lock):
    assert required(lock, f"lib==1.0 --hash=sha256:{hashlib.sha256(index.files[SOURCE]).hexdigest()}") == SOURCE


def test_source_is_checked_before_it_is_built(index, lock):
    index.add("old", "1.0", sdist=True)
    with pytest.raises(HarnessError, match="does not match"):
        required(lock, f"old==1.0 --hash=sha256:{WRONG}")
    assert lock.builder.built == []


def test_an_axis_with_another_version_is_not_held_to_the_hash(lock):
    assert required(lock, f"lib==1.0 --hash=sha256:{WRONG}", lib="0.9") == "lib-0.9-py3-none-any.whl"


def test_an_axis_with_the_same_version_is(lock):
    with pytest.raises(HarnessError, match="does not match"):
        required(lock, f"lib==1.0 --hash=sha256:{WRONG}", lib="latest")


def test_a_line_for_another_platform_holds_nothing(lock):
    assert required(lock, f"lib\nlib==1.0 ; python_version < '3' --hash=sha256:{WRONG}") == WHEEL


def test_a_folder_can_match_no_hash(lock):
    with pytest.raises(HarnessError, match="a folder or a repository has none"):
        required(lock, f"lib @ . --hash=sha256:{WRONG}")


def test_a_lock_for_other_pythons_says_what_it_could_not_check(lock):
    text = LISTINGS["poetry"][2].replace("py3-none-any", "cp313-cp313-win_amd64")
    assert "no hash of" in lock(None, "poetry.lock", text).notes[0]


def test_a_writer_that_inherits_requirements_inherits_their_hashes(tmp_path):
    (tmp_path / "f.txt").write_text(f"lib==1.0 --hash=sha256:{WRONG}")
    settings = read_files(Settings.model_validate({"with": ["-r f.txt"]}), tmp_path)
    scenario = Scenario(name="s", root=tmp_path, writer=Writer(command=("true",)))
    assert Cell(id="", scenario=scenario, axes={}, settings=settings).writer.settings.hashes == settings.hashes


def test_a_wrong_hash_stops_a_cell_that_has_a_pass_to_reuse(cli, index):
    sha256 = hashlib.sha256(index.files[index.add("lib", "1.0")]).hexdigest()
    statuses = []
    for listed in (sha256, WRONG):
        cli.write("r.txt", f"lib==1.0 --hash=sha256:{listed}")
        statuses.append(run_script(cli, "import lib", "--with", "-r r.txt", "--as-of", "2024-01-01").cell["status"])
    assert statuses == ["pass", "error"]
