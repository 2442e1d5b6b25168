"""A token in an address's path is in no record, report or Dockerfile, and the cell can still be run again."""

import pytest

from compatgrid.base.cache import Cache, cache_root
from compatgrid.base.errors import HarnessError
from compatgrid.base.hidden_paths import remember_addresses, with_whole_addresses
from compatgrid.base.text import STAND_IN, without_credentials
from compatgrid.judge.known import apply_known
from compatgrid.matrix.load import load_matrix
from compatgrid.matrix.selectors import matches, read_where
from compatgrid.model.record import Failure, Record
from compatgrid.model.status import Status
from tests.support.scripts import run_script, write_matrix

TOKEN = "Zq81madeUp0Kx77v"
WHEEL = "lib-1.0-py3-none-any.whl"
HIDDEN = [
    (f"https://a.test/short/x/{WHEEL}#sha256=00", f"https://a.test/~/{WHEEL}#sha256=00"),
    (
        "lib @ https://a.test/t/lib-1.0.tar.gz ; os_name == 'posix'",
        "lib @ https://a.test/~/lib-1.0.tar.gz ; os_name == 'posix'",
    ),
    (f"git+https://a.test/{TOKEN}/team/lib.git@{'0a' * 20}", f"git+https://a.test/~/team/lib.git@{'0a' * 20}"),
    ("https://a.test/t/ab-0a1b2c3d-1a2b-3c4d-5e6f-0a1b2c3d4e5f/simple/", "https://a.test/t/~/simple/"),
    (f"(see https://a.test/hooks/{TOKEN}).", "(see https://a.test/hooks/~)."),
]


@pytest.mark.parametrize(("text", "shown"), HIDDEN)
def test_the_private_parts_of_a_path_get_stand_ins(text, shown):
    assert STAND_IN.sub("~", without_credentials(text)) == shown


@pytest.mark.parametrize("text", [text for text, _ in HIDDEN])
def test_an_old_record_and_a_new_one_compare_as_equal(text):
    assert without_credentials(without_credentials(text)) == without_credentials(text)


def test_two_wheels_of_one_name_stay_two():
    assert without_credentials(f"https://a.test/cpu/{WHEEL}") != without_credentials(f"https://a.test/gpu/{WHEEL}")


def test_a_selector_with_the_whole_address_finds_the_record():
    url = f"https://a.test/{TOKEN}/{WHEEL}"
    assert matches((read_where(f"lib={url}"),), {"lib": without_credentials(url)})


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COMPATGRID_CACHE", str(tmp_path))
    with Cache(cache_root()) as opened:
        yield opened


@pytest.mark.parametrize("text", [text for text, _ in HIDDEN])
def test_the_host_that_had_an_address_can_restore_it(cache, text):
    remember_addresses([text], cache)
    assert with_whole_addresses(without_credentials(text)) == text


def test_another_host_says_what_it_lacks(cache):
    with pytest.raises(HarnessError, match="give the whole address"):
        remember_addresses([with_whole_addresses(without_credentials(HIDDEN[0][0]))], cache)


def test_a_script_that_ran_on_a_wheels_address_opens_in_a_shell_and_its_record_has_no_path(cli, index):
    url = f"{index.root}/files/{index.add('lib', '1.0')}"
    cell = run_script(cli, "import lib", "--axis", f"lib={url}").cell
    assert "/files/" not in "".join(path.read_text() for path in cli.folder.glob("results/runs/*"))
    assert "found" in cli("shell", cell["id"], stdin="python -c 'import lib' && echo found").out


def test_a_dockerfile_is_refused_if_it_would_need_a_token_in_a_variable(cli):
    write_matrix(cli, {"s": {"env": {"HOOK": f"https://a.test/{TOKEN}"}}})
    cli("render")
    text = "".join(path.read_text() for path in cli.folder.glob("images/**/*") if path.is_file())
    assert (TOKEN in text, "cannot be built" in text) == (False, True)


@pytest.mark.parametrize("spell", [without_credentials, str], ids=["new", "old"])
def test_a_known_entry_holds_no_token_and_covers_a_record(cli, spell):
    url = f"https://a.test/{TOKEN}/{WHEEL}"
    write_matrix(cli, {"s": {"matrix": {"lib": [url]}}}, known={"k": {"match": url, "where": {"lib": url}}})
    (entry,) = load_matrix(cli.folder / "matrix.yaml").known
    error = Failure(type="OSError", message=spell(url))
    record = Record(id="", scenario="s", axes={"lib": spell(url)}, status=Status.FAIL, error=error)
    assert (TOKEN in repr(entry), apply_known(record, [entry]).known) == (False, "k")
