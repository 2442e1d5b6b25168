"""No spelling of a secret leaves a cell, and masking changes neither a status nor which test is meant."""

import base64
import bz2
import gzip
import html
import io
import json
import lzma
import tarfile
import zipfile
import zlib
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compatgrid.backends.read_suite import read_suite
from compatgrid.base.text import without_credentials
from compatgrid.standalone.answers import clean_answer
from compatgrid.standalone.kept_files import mask_kept_folder
from compatgrid.standalone.masking import Masker, host_masker, secrets_of_variables
from compatgrid.standalone.written_names import WrittenNames
from tests.support.scripts import run_matrix, system, write_matrix

TOKEN = "Zq81madeUp0Kx77vLm2Pw9Rt"
ODD = "a<b>'c\"d e/f&é\\g+h"


def masker_of(**variables):
    return Masker(secrets_of_variables(variables))


def in_base64(text):
    return base64.b64encode(text.encode()).decode()


@pytest.mark.parametrize("secret", [TOKEN, ODD, "hunter2", "made-up-word"])
@pytest.mark.parametrize(
    "spell",
    [
        *(str, str.lower, str.upper, str.swapcase, quote, quote_plus, html.escape),
        lambda text: repr(text)[1:-1],
        lambda text: repr(text.encode())[2:-1],
        lambda text: json.dumps(text)[1:-1],
        lambda text: text.encode().hex(),
    ],
)
def test_each_spelling_is_masked(secret, spell):
    assert masker_of(TOKEN=secret).text(f"( {spell(secret)} )") == "( *** )"


@pytest.mark.parametrize("secret", [TOKEN, ODD, "hunter2"])
@pytest.mark.parametrize("user", ["a", "ci", "bot"])
def test_basic_auth_keeps_little_more_than_the_user(secret, user):
    before, _, after = masker_of(TOKEN=secret).text(in_base64(f"{user}:{secret}")).partition("***")
    assert len(before) <= len(in_base64(f"{user}:")) and len(after.rstrip("=")) <= 1


def test_each_line_of_a_secret_is_masked():
    assert masker_of(KEY=f"{TOKEN}\r\n  x7Qp\n}}").text("x7Qp }") == "*** }"


def test_a_short_password_in_an_address_is_masked_by_itself():
    assert masker_of(DB="db://me:x7Qp@localhost/a").text("denied: x7Qp") == "denied: ***"


def test_a_bundle_masks_the_password_of_its_hosts_proxy(monkeypatch):
    monkeypatch.setenv("https_proxy", f"me:{TOKEN}@example.test:3128")
    assert host_masker([]).text(TOKEN) == "***"


def test_a_phrase_that_was_cut_short_is_masked():
    assert masker_of(PASSWORD="correct-horse-battery-staple").text("correct-hors...ery-staple") == "***...***"


@given(
    st.text("aB1", min_size=8, max_size=20).map("a1{}".format),
    st.lists(st.tuples(st.integers(0, 22), st.integers(0, 22), st.text("aBx", max_size=3))),
)
def test_no_run_of_eight_characters_survives(secret, cuts):
    text = masker_of(TOKEN=secret).text("".join(secret[start:end] + filler for start, end, filler in cuts))
    assert not any(secret[n : n + 8] in text for n in range(len(secret) - 7))


@pytest.mark.parametrize("value", ["test", "production", "True", "us-east-1", "py311", "app.settings", "ValueError"])
def test_a_plain_setting_is_not_masked(value):
    assert masker_of(APP_ENV=value).text(f"in {value}") == f"in {value}"


def test_a_word_that_is_a_password_is_masked_only_as_a_word():
    assert masker_of(DB_PASSWORD="test").text("test, latest, tests, a\\ntest") == "***, latest, tests, a\\n***"


def test_the_ordinary_words_of_a_secret_are_left_elsewhere():
    said = "tests.test_database: no postgresql on localhost"
    assert masker_of(URL=f"postgresql://me:{TOKEN}@localhost/test_database").text(said) == said


@pytest.mark.parametrize(
    "secret", ["qhzvkwpxmbrt", "QHZVKWPXMBRTL", "PurpleMonkeyDishwasher", "purple-monkey-dishwasher"]
)
@pytest.mark.parametrize("name", ["t::test_login[{}]", "t::test_{}", "login as {} [chrome]", "{}.log"])
def test_a_secret_of_letters_is_masked_in_a_name(secret, name):
    assert masker_of(SEED=secret, KEY=secret).name(name.format(secret)).count("***") == 2


@pytest.mark.parametrize(
    ("file", "text", "name", "stays"),
    [
        ("own/a.py", "", "t::test_postgres[1]", True),
        ("own/a.py", "def test_postgres(): pass", "t::test_postgres", True),
        ("own/test_postgres.py", "", "test_postgres::test_a", True),
        ("own/a.py", "ENGINES = ['postgres']", "t::test_a[postgres]", True),
        ("own/.env", "PASSWORD=postgres", "t::test_a[postgres]", False),
        ("package/a.py", "def test_a(engine='postgres'): pass", "t::test_a[postgres]", True),
        ("package/a.py", "WORDS = ['postgres']", "t::test_a[postgres]", False),
    ],
)
def test_a_test_keeps_a_written_name_that_is_also_the_password(tmp_path, file, text, name, stays):
    (tmp_path / file).parent.mkdir()
    (tmp_path / file).write_text(text)
    written = WrittenNames([tmp_path / "own"], [tmp_path / "package"])
    masker = Masker(secrets_of_variables({"PASSWORD": "postgres"}), written=written)
    assert (masker.name(name) == name) is stays


def test_a_token_of_letters_is_masked_in_the_path_of_an_index():
    assert "qhzvkwpxmbrt" not in without_credentials("https://a.test/qhzvkwpxmbrt/simple")


def test_tests_that_differ_only_in_a_secret_stay_apart():
    masker = masker_of(ONE=TOKEN, TWO=TOKEN[::-1])
    values = [TOKEN, TOKEN[::-1], TOKEN.lower(), TOKEN[:10], TOKEN[:11]]
    names = {masker.name(f"test_a[{value}]") for value in values}
    assert len(names) == len(values) and not any(map(masker.finds, names))


def test_a_test_keeps_its_id_when_the_secret_is_replaced():
    assert {masker_of(KEY=value).name(f"t[{value}]") for value in (TOKEN, ODD)} == {"t[***KEY***]"}


def test_a_failure_is_read_as_it_is_without_masking():
    cases = [["a", "failed", "ImportError", "Failed to import test module: a\nOops: b", ""]]
    masker = masker_of(TOKEN="test", KEY="failed")
    assert read_suite(clean_answer({"junit": cases}, masker.text, masker.name)["junit"]) == read_suite(cases)


def zipped(data):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a", data)
    return stream.getvalue()


def tarred(data):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo("a")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return stream.getvalue()


PACKINGS = {
    "binary": lambda data: b"\0\xff" + data,
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "png": lambda data: b"\x89PNG" + zlib.compress(data) + b"IEND",
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zip": zipped,
    "zip in tar": lambda data: tarred(zipped(data)),
}


@pytest.fixture
def keep(tmp_path):
    """Masks a folder with this one file. Gives the files that are left, and the notes."""

    def kept(data, name="out", secret=TOKEN):
        (tmp_path / "files" / name).parent.mkdir(parents=True)
        (tmp_path / "files" / name).write_bytes(data)
        masker = masker_of(TOKEN=secret)
        notes = mask_kept_folder(tmp_path, masker, masker.text)
        files = filter(lambda path: path.is_file(), tmp_path.rglob("*"))
        return {str(path.relative_to(tmp_path / "files")): path.read_bytes() for path in files}, notes

    return kept


def test_a_kept_text_changes_only_where_the_secret_is(keep):
    assert keep(f"é\r\n{TOKEN} ftp://a:b@c/".encode()) == ({"out": "é\r\n*** ftp://a:b@c/".encode()}, [])


def test_a_kept_files_name_is_masked(keep):
    assert keep(b"", f"{TOKEN}/{TOKEN}.log") == ({"***TOKEN***/***TOKEN***.log": b""}, [])


@pytest.mark.parametrize("packing", PACKINGS)
def test_any_other_file_with_a_secret_is_left_out(keep, packing):
    note = "`keep` left out out: it holds a secret, which can be masked only in UTF-8 text."
    assert keep(PACKINGS[packing](f"{'filler ' * 99}{TOKEN}".encode())) == ({}, [note])


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_file_without_one_is_kept_as_it_is(keep, packing):
    data = PACKINGS[packing](b"filler " * 99)
    assert keep(data) == ({"out": data}, [])


@pytest.mark.parametrize("data", [b"\x28\xb5\x2f\xfd zstd", zipped(b"cut short")[:-30]], ids=["zstd", "cut zip"])
def test_a_file_that_cannot_be_searched_is_left_out(keep, data):
    assert keep(data)[0] == {}


def test_it_is_kept_if_the_cell_has_no_secret(keep):
    assert keep(b"\x28\xb5\x2f\xfd zstd", secret="")[0] == {"out": b"\x28\xb5\x2f\xfd zstd"}


def test_a_suite_with_secrets_and_settings_keeps_its_tests_and_its_known_entries(cli):
    cli.write(
        "tests/test_a.py",
        """
        import os, unittest
        class Case(unittest.TestCase):
            def test_mode(self): raise ValueError("not in test mode")
        for value in (os.environ["TOKEN"], os.environ["TOKEN"].lower(), "ftp://a:one@b/", "ftp://a:two@b/"):
            setattr(Case, f"test_with[{value}]", lambda self: None)
        """,
    )
    command = ["python", "-m", "unittest", "tests.test_a"]
    section = {"command": command, "files": ["tests"], "pass_env": ["APP_ENV", "TOKEN", "PASSWORD"]}
    known = {"mode": {"test": "*::test_mod?", "match": "in test"}}
    cell = run_matrix(
        cli, {"suite": section}, env={"APP_ENV": "test", "TOKEN": TOKEN, "PASSWORD": "mode"}, known=known
    ).cell
    assert (cell["status"], cell["tests"]) == ("known", {"passed": 4, "failed": 1, "skipped": 0})


def test_a_new_known_entry_may_name_a_value_that_was_masked(cli):
    scenarios = {"s": {"code": "import os; raise ValueError('no ' + os.environ['MODEL'])", "pass_env": ["MODEL"]}}
    env, known = {"MODEL": "gpt2-medium"}, {"model": {"match": "no gpt2-medium"}}
    assert run_matrix(cli, scenarios, env=env).cell["error"]["message"] == "no ***"
    assert run_matrix(cli, scenarios, env=env, known=known).cell["status"] == "known"


@pytest.mark.parametrize("data", [TOKEN.encode("utf-16"), in_base64(f"ci:{TOKEN}").encode(), TOKEN.upper().encode()])
def test_a_secret_is_found_in_data_in_another_spelling(data):
    assert masker_of(TOKEN=TOKEN).finds_whole(data)


def test_a_number_in_data_is_not_taken_for_a_piece_of_a_secret():
    assert not masker_of(TOKEN="qrstuvwxAb1x").finds_whole(b"0.71727374")


def test_data_that_holds_a_secret_is_not_packed(cli):
    setup = ["sh", "-c", 'echo "$TOKEN" >"$COMPATGRID_DATA/login"']
    write_matrix(cli, {"s": system(setup=setup, pass_env=["TOKEN"])})
    assert "holds the value of TOKEN" in cli("pack", env={"TOKEN": "qhzvkwpxmbrt"}).err


def test_a_password_among_the_words_of_a_shell_changes_no_status(cli):
    scenario = {"command": ["sh", "-c", "no-such-tool"], "pass_env": ["PASSWORD"], "matrix": {"python": ["system"]}}
    assert run_matrix(cli, {"s": scenario}, env={"PASSWORD": "found"}).cell["status"] == "error"
