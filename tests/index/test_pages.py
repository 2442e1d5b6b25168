"""A page with no release says that there is none only if it is the project's own page."""

import pytest

from compatgrid.index.pages import read_page

URL = "https://index.example/simple/my-lib/"


@pytest.mark.parametrize(
    "body",
    [
        "<h1>Blocked</h1>Access to /simple/my-lib/ was denied by policy",
        '<title>my-lib</title><a href="/help?url=/simple/my-lib/">Ask for access to my-lib</a>',
        "<h1>Sign in</h1>",
    ],
)
def test_a_proxys_page_is_refused_even_if_it_repeats_the_address(body):
    with pytest.raises(ValueError, match="not the project's"):
        read_page("my-lib", URL, f"<html><body>{body}</body></html>".encode())


@pytest.mark.parametrize(
    "body",
    [
        "<h1>Links for My_Lib</h1>",
        '<meta name="pypi:repository-version" content="1.0">',
        "<h1>Index of /simple/my-lib</h1>",
        '<a href="my_lib-1.0-py2.7.egg">my_lib-1.0-py2.7.egg</a>',
    ],
)
def test_the_projects_own_page_may_list_no_release(body):
    assert read_page("my-lib", URL, f"<html><body>{body}</body></html>".encode()) == ()
