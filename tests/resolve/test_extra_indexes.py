"""pip's extra indexes are merged; uv's are not."""

import pytest

from compatgrid.base.errors import HarnessError, Unavailable
from tests.support.scripts import run_script

PAST = "2021-01-01"


@pytest.fixture(autouse=True)
def pips_extra(open_index, monkeypatch, extra):
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", extra.url)


def test_a_run_sees_every_release_and_passes_over_a_refusal(cli, index, extra):
    index.add("lib", "2.0", requires=["other"])
    index.add("other", "1.0")
    extra.add("lib", "1.0")
    extra.fail("simple/other", 403)
    result = run_script(cli, "import lib", "--axis", "lib=1.0,2.0,3.0", env={"PIP_EXTRA_INDEX_URL": extra.url})
    assert result.by("lib") == {"1.0": "pass", "2.0": "pass", "3.0": "unavailable"}


def test_uvs_settings_keep_the_first_index_and_share_no_lock_with_pips(index, extra, resolve, monkeypatch):
    index.add("lib", "2.0")
    extra.add("lib", "1.0")
    for _ in ("resolved", "stored"):
        versions, notes = resolve("lib", as_of=PAST)
        assert (versions, "uv would look only" in notes) == ({"lib": "2.0"}, True)
    monkeypatch.delenv("PIP_EXTRA_INDEX_URL")
    monkeypatch.setenv("UV_EXTRA_INDEX_URL", extra.url)
    assert resolve("lib", as_of=PAST) == ({"lib": "1.0"}, "")
    with pytest.raises(Unavailable, match="first index that has it"):
        resolve("lib==2.0")


def test_of_two_files_with_one_name_the_extra_index_wins_with_a_note(index, extra, resolve):
    index.add("lib", "1.0", requires=["missing"])
    extra.add("lib", "1.0")
    assert "different files" in resolve("lib")[1]


@pytest.mark.parametrize("status", [401, 403])
def test_an_index_that_works_may_refuse_what_it_lacks(index, extra, resolve, status):
    index.add("lib", "1.0")
    extra.fail("simple/.", status)
    assert resolve("lib") == (
        {"lib": "1.0"},
        f"One of pip's indexes answered {status} for lib, and was skipped, as pip would skip it.",
    )
    for missing in ("lib==2.0", "typo"):
        with pytest.raises(Unavailable, match=str(status)):
            resolve(missing)


def test_an_index_that_refuses_everything_settles_nothing(index, extra, resolve):
    index.add("lib", "1.0")
    index.add("app", "1.0", requires=["lib>=2"])
    extra.add("lib", "2.0")
    extra.fail("", 403)
    assert "may have releases that were not seen" in resolve("lib", as_of=PAST)[1]
    for missing in ("lib==2.0", "private", "app"):
        with pytest.raises(HarnessError, match="403"):
            resolve(missing)
    extra.faults.clear()
    assert resolve("lib", as_of=PAST) == ({"lib": "2.0"}, "")


def test_a_rejected_login_an_outage_and_a_refusal_by_all_are_errors(index, extra, resolve, monkeypatch):
    index.add("lib", "1.0")
    extra.login = "another"
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", extra.url.replace("//", "//me:expired@"))
    with pytest.raises(HarnessError, match="401"):
        resolve("lib")
    extra.login = None
    extra.fail("simple/lib", 503)
    with pytest.raises(HarnessError, match="503"):
        resolve("lib")
    for served in (index, extra):
        served.fail("simple/lib", 403)
    with pytest.raises(HarnessError, match="every index refused lib"):
        resolve("lib")


def test_undated_files_borrow_their_releases_date_or_stop_as_of(index, extra, resolve):
    extra.html = True
    for version, released in (("1.0", "2020-01-01"), ("2.0", "2022-01-01")):
        index.add("lib", version, released=released)
        extra.add("lib", f"{version}+cpu")
    versions, notes = resolve("lib", as_of=PAST)
    assert (versions, "gives no upload date" in notes) == ({"lib": "1.0+cpu"}, True)
    extra.add("lib", "1.5")
    with pytest.raises(HarnessError, match=r"no upload date for lib 1\.5"):
        resolve("lib", as_of=PAST, refresh=True)
    assert resolve("lib==1.5", as_of=PAST)[0] == {"lib": "1.5"}
