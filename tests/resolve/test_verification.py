"""What an index sends is verified before it is believed or kept."""

import hashlib
import os

import pytest

from compatgrid.base.errors import HarnessError
from compatgrid.index.pages import is_cut, may_be_cut, read_page

WHOLE = {"dep": "1.0", "lib": "1.0"}


@pytest.fixture
def sidecar(index):
    """The name of a `.metadata` file that is served with no digest listed, as some mirrors do."""
    index.add("dep", "1.0")
    wheel = index.add("lib", "1.0", requires=["dep"], files={"lib/weights": os.urandom(1024**2)})
    del index.pages["lib"][0]["core-metadata"]
    return f"{wheel}.metadata"


@pytest.mark.parametrize("key", ["core-metadata", "dist-info-metadata"])
def test_metadata_must_match_its_listed_digest(index, sidecar, resolve, key):
    text = index.files[sidecar]
    index.pages["lib"][0][key] = {"sha256": hashlib.sha256(text).hexdigest()}
    index.files[sidecar] = text.replace(b"Requires-Dist: dep\n", b"\nIt looks whole.")
    assert resolve("lib")[0] == WHOLE


@pytest.mark.parametrize("attribute", ["data-core-metadata", "data-dist-info-metadata"])
def test_html_pages_list_that_digest_too(attribute):
    name = "lib-1-py3-none-any.whl"
    (release,) = read_page(
        "lib", "https://a.test/", f'<a href="{name}#sha256=AB" {attribute}="sha256=cd">{name}</a>'.encode()
    )
    assert (release.files[0].sha256, release.files[0].metadata_sha256) == ("ab", "cd")


@pytest.mark.parametrize(
    "text",
    [
        "Name: lib\nVersion: 1.0\n",
        "Name: other\nVersion: 1.0\n\nWhole.",
        "Name: lib\nVersion: 0.9\n\nWhole.",
    ],
)
def test_metadata_that_may_be_cut_or_is_anothers_gives_way_to_the_wheel(index, sidecar, resolve, text):
    index.files[sidecar] = f"Metadata-Version: 2.1\n{text}".encode()
    assert resolve("lib")[0] == WHOLE


@pytest.mark.parametrize("listed", [True, False])
def test_sound_metadata_spares_the_wheel_and_only_a_digest_outlasts_a_refresh(index, sidecar, open_index, listed):
    if listed:
        index.pages["lib"][0]["core-metadata"] = {"sha256": hashlib.sha256(index.files[sidecar]).hexdigest()}
    else:
        index.files[sidecar] += b"\nA description."
    for refresh in (False, False, True):
        opened = open_index(refresh=refresh)
        assert b"Requires-Dist: dep" in opened.metadata(opened.releases("lib")[0].files[0])
    assert (index.count(r"\.whl$"), index.count(r"\.metadata$")) == (0, 1 if listed else 2)


def test_a_tiny_wheel_is_fetched_in_place_of_metadata_that_no_digest_vouches_for(index, open_index):
    index.add("lib", "1.0", requires=["dep"])
    del index.pages["lib"][0]["core-metadata"]
    opened = open_index()
    (file,) = opened.releases("lib")[0].files
    assert b"Requires-Dist: dep" in opened.metadata(file)
    assert opened.download(file).path.read_bytes() == index.files[file.filename]
    assert (index.count(r"\.whl$"), index.count(r"\.metadata$")) == (1, 0)


def test_a_tiny_wheel_that_is_withheld_does_not_fail_a_cell_that_passes_over_it(index, resolve):
    index.add("lib", "1.0")
    index.add("lib", "2.0", requires=["missing>=2"])
    for file in index.pages["lib"]:
        del file["core-metadata"]
        index.files[f"{file['filename']}.metadata"] += b"\nA description."
    index.fail(r"lib-2.0.*whl$", 403, times=100)
    assert resolve("lib")[0] == {"lib": "1.0"}


def test_a_damaged_range_gives_way_to_the_whole_wheel(index, resolve):
    index.serves_metadata = False
    index.add("dep", "1.0")
    index.add("lib", "1.0", requires=["dep"], files={"lib/weights": os.urandom(3 * 1024**2)})
    index.fail(r"lib.*whl$", "corrupt", times=3)
    assert resolve("lib")[0] == WHOLE
    assert index.count("#part") and index.count(r"lib.*whl$")


@pytest.mark.parametrize(("size", "cause"), [(True, "size"), (False, "cut short")])
def test_a_short_file_with_no_digest_is_refused(index, open_index, size, cause):
    name = index.add("lib", "1.0")
    index.pages["lib"][0] |= {"hashes": {}} if size else {"hashes": {}, "size": None}
    index.files[name] = index.files[name][:-40]
    opened = open_index()
    with pytest.raises(HarnessError, match=cause):
        opened.download(opened.releases("lib")[0].files[0])


@pytest.mark.parametrize(
    ("body", "has_length", "verdict"),
    [
        ("<html><body><a href=x>x</a></body></html>", False, "whole"),
        ("<a href=x>x</a>", True, "whole"),
        ('{"files": []}', False, "whole"),
        ("<a href=x>x</a>", False, "unsure"),
        ("<html><body><a href=x>x</a>", True, "unsure"),
        ("<html><body><a href=x>x</a>", False, "cut"),
        ("<a href=x>x</a><a href=y>y", True, "cut"),
        ("<a href=x>x</a><a hr", True, "cut"),
        ('{"files": [', True, "cut"),
    ],
)
def test_which_pages_are_cut(body, has_length, verdict):
    cut, unsure = (test(body.encode(), has_length=has_length) for test in (is_cut, may_be_cut))
    assert ("cut" if cut else "unsure" if unsure else "whole") == verdict


def test_a_page_that_stops_early_proves_no_absence_and_is_not_kept(index, resolve):
    index.html = True
    for version in ("1.0", "2.0"):
        index.add("lib", version)
    whole = index.answer
    index.answer = lambda path: whole(path).partition(b"</a>")[0] + b"</a>" if "simple/lib" in path else whole(path)
    with pytest.raises(HarnessError, match="cut short"):
        resolve("lib==2.0", as_of="2021-01-01")
    assert "cut short" in resolve("lib==1.0", as_of="2021-01-01")[1]
    index.answer = whole
    assert resolve("lib==1.0", as_of="2021-01-01") == ({"lib": "1.0"}, "")


def test_a_refresh_reuses_no_stored_page_or_lock(index, resolve):
    index.add("lib", "1.0")
    assert resolve("lib", as_of="2021-01-01")[0] == {"lib": "1.0"}
    index.add("lib", "2.0")  # a mirror that was behind
    found = [resolve("lib", as_of="2021-01-01", refresh=refresh)[0]["lib"] for refresh in (False, True, False)]
    assert found == ["1.0", "2.0", "2.0"]
