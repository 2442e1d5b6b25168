"""A secret anywhere in a URL is used where it can be, and shown nowhere."""

import base64
import json

import pytest

from compatgrid.base.errors import HarnessError, UsageError
from compatgrid.base.text import secrets_in, without_credentials
from compatgrid.matrix.adhoc import read_axes, read_selection, read_settings
from compatgrid.matrix.load import load_matrix
from tests.support.scripts import run_script

A, B = "Qx7firstHALF", "Zk9secondHALF"
USABLE = [f"{A}[{B}]", f"{A}@{B}", f"{A} {B}", f"{A}:{B}", f"{A}%2F{B}", f"{A}é€{B}"]
UNUSABLE = [f"{A}/{B}", f"{A}#{B}", f"{A}?{B}", f"{A}@x/{B}", f"123/{A}{B}"]


def leaks(text):
    return any(half[n : n + 8] in str(text) for half in (A, B) for n in range(len(half) - 7))


def basic(login):
    return "Basic " + base64.b64encode(login.encode()).decode()


@pytest.mark.parametrize("login", [*(f"me:{password}" for password in USABLE + UNUSABLE), A, f"{A}:", f"me@a.test:{A}"])
@pytest.mark.parametrize("rest", ["a.test/simple/", "127.0.0.1:81/x.git@v1"])
def test_any_login_is_found_and_dropped(login, rest):
    url = f"https://{login}@{rest}"
    assert without_credentials(f"see '{url}' or write to me@b.test") == f"see 'https://{rest}' or write to me@b.test"
    assert any(A in secret for secret in secrets_in(url))


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        (f"https://a.test/x.whl?t={A}#sha256=0123456789", "https://a.test/x.whl#sha256=0123456789"),
        (f"https://a.test/data?X-Amz-Date=1&X-Amz-Signature={A}", "https://a.test/data"),
        (f"https://a.test/data.csv?t={A}", "https://a.test/data.csv"),
        (f"https://a.test/page#access_token={A}", "https://a.test/page"),
        (
            f"git+https://a.test/x@v1#egg=a_long_name&k={A}&subdirectory=a/b",
            "git+https://a.test/x@v1#egg=a_long_name&subdirectory=a/b",
        ),
        (f"git+ssh://git:{A}@a.test/x", "git+ssh://a.test/x"),
        (f"http://me:{A}@proxy:3128", "http://proxy:3128"),
    ],
)
def test_other_secrets_are_dropped_and_json_stays_whole(url, shown):
    assert json.loads(without_credentials(json.dumps([url, f'"{url}"\n']))) == [shown, f'"{shown}"\n']
    assert A in secrets_in(url)


@pytest.mark.parametrize(
    "text",
    [
        "https://a.test/issues/1?tab=conversation#issuecomment-123456789",
        "https://a.test/x.whl?raw=true",
        "https://a.test/?tokenizer=wordpiece&q=me@b.test",
        "https://a.test/feed@Release/simple/",
        "git+https://host/x.git@1.2.3.4",
        "git+https://host:8080/x.git@main",
        "git+ssh://git@a.test/x.git@main",
        "file:///home/me@a.test/x",
    ],
)
def test_ordinary_addresses_stay(text):
    log = f"{text} is down, says me@a.test/ops"
    assert (without_credentials(log), secrets_in(text)) == (log, [])


@pytest.mark.parametrize("password", USABLE)
def test_a_password_that_an_installer_accepts_works(index, open_index, monkeypatch, password):
    index.add("lib", "1.0")
    index.login = basic(f"me:{password.replace('%2F', '/')}")
    monkeypatch.setenv("PIP_INDEX_URL", index.url.replace("//", f"//me:{password}@"))
    opened = open_index()
    assert opened.download(opened.releases("lib")[0].files[0])
    assert password.replace("%2F", "/") in opened.http.secrets()


@pytest.mark.parametrize("password", UNUSABLE)
def test_any_other_is_refused_unless_it_is_in_a_variable(index, open_index, monkeypatch, password):
    index.add("lib", "1.0")
    index.login, url = basic(f"me:{password}"), index.url.replace("//", f"//me:{password}@")
    monkeypatch.setenv("TOKEN", password)
    assert open_index().releases("lib", index=index.url.replace("//", "//me:${TOKEN}@"))
    with pytest.raises(HarnessError, match="%2F") as own:
        open_index().releases("lib", index=url)
    monkeypatch.setenv("PIP_INDEX_URL", url)
    with pytest.raises(UsageError, match="%2F") as setting:
        open_index()
    assert not leaks([own.value, setting.value])


@pytest.mark.parametrize("password", [*USABLE, *UNUSABLE, f"{A},{B}"])
def test_no_refusal_of_a_flag_or_a_matrix_quotes_a_password(tmp_path, password):
    url = f"https://me:{password}@a.test/lib.txt"
    (matrix := tmp_path / "matrix.yaml").write_text(
        f"version: 1\nscenarios:\n  s:\n    command: x\n    with: '{url}'\n    matrix:\n      lib: [{url}]\n"
    )
    for read in (
        lambda: read_axes([f"lib={url}"]),
        lambda: read_axes([url]),
        lambda: read_settings({"with": [url]}),
        lambda: read_selection((), (), [url], {}),
        lambda: load_matrix(matrix),
    ):
        with pytest.raises(UsageError) as refusal:
            read()
        assert not leaks(refusal.value)


def test_the_secrets_of_proxies_and_of_variables_in_a_path_are_listed(index, open_index, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"me:{A}@127.0.0.1:{index.root.split(':')[2].split('/')[0]}")
    monkeypatch.setenv("TOKEN", B)
    monkeypatch.setenv("WHOLE", index.url)
    opened = open_index()
    for url in ("${WHOLE}", f"{index.root}/${{TOKEN}}/"):
        opened.releases("lib", index=url)
    assert {A, B} <= set(opened.http.secrets())
    assert index.url not in opened.http.secrets()


def test_a_proxys_password_may_hold_brackets(index, open_index, monkeypatch):
    host = index.root.split("/")[2]
    monkeypatch.setenv("PIP_PROXY", f"http://me:{A}[{B}]@{host}")
    monkeypatch.setenv("PIP_INDEX_URL", f"http://{host}/behind/")
    assert open_index().releases("lib") == ()
    assert index.requests == [f"/{host}/behind/lib/"]


def test_each_index_on_a_host_has_its_own_login(open_index):
    http = open_index().http
    for user, path in (("one", "team/simple/"), ("two", "team-b/simple/"), ("three", "team/simple/nightly/")):
        http.register_credentials(f"https://{user}:x@a.test/{path}")
    paths = ("team/simple/lib/", "team-b/simple/lib/", "team/simple/nightly/lib/", "team-b/files/x.whl")
    assert [http.login_for(f"https://a.test/{path}")[0] for path in paths] == ["one", "two", "three", "two"]
    assert not any(map(http.login_for, ("https://b.test/team/simple/", "http://a.test/team/simple/")))


def test_a_wheel_behind_a_login_and_a_signature_runs_and_leaves_neither(cli, index):
    name = index.add("lib", "1.0")
    index.files[f"{name}?sig={B}"] = index.files.pop(name)
    index.login = basic(f"me:[{A}]")
    url = f"{index.root}/files/{name}?sig={B}".replace("//", f"//me:[{A}]@")
    results = [run_script(cli, "import lib", *flag) for flag in (("--axis", f"lib={url}"), ("--with", f"lib @ {url}"))]
    assert [result.cell["status"] for result in results] == ["pass", "pass"]
    assert not leaks([results, *(path.read_bytes() for path in (cli.folder / "results").rglob("*") if path.is_file())])
