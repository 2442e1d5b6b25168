"""The manual is true: its guides run, every command in it parses, and its links lead somewhere."""

import re
import shlex
from contextlib import suppress
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt

from compatgrid.cli import parser_of
from compatgrid.commands.shared.help import COMMANDS
from tests.conftest import lack
from tests.support.manual import follow, missing_line, steps

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]
GUIDES = re.findall(r"\(docs/([\w-]+\.md)\)", README.read_text().partition("| Guide |")[2].partition("\n\n")[0])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens(page):
    for token in MarkdownIt().enable("table").parse(page.read_text()):
        yield from (token, *(token.children or ()))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("guide", GUIDES)
def test_a_guide_does_what_it_shows(guide, cli, pytestconfig):
    skip = {"not run", *["slow"] * (not pytestconfig.getoption("slow")), *["docker"] * bool(lack("docker"))}
    follow((ROOT / "docs" / guide).read_text(), cli, skip)


@each_page
def test_every_command_parses(page):
    for token in tokens(page):
        if token.type == "code_inline" or (token.type == "fence" and token.info in ("console", "sh")):
            text = token.content.replace("\\\n", " ")
            for line in re.findall(r"(?:^|\$ |\$\(|\| |&& )compatgrid ([a-z].*)", text, re.MULTILINE):
                name, *words = shlex.split(re.split(r" (?:[|>#]|&&)|\)\"?( |$)", line)[0])
                assert name in COMMANDS, line
                # A sentence may write N for a number, or leave out an argument. --help ends in Exit.
                with suppress(typer.Exit, *[typer.BadParameter] * (token.type == "code_inline")):
                    parser_of(name).make_context(name, words)


@each_page
def test_links_lead_somewhere(page):
    links = [token.attrGet("href") or token.attrGet("src") for token in tokens(page) if token.attrs]
    links += re.findall(r'<(?:a href|img src)="([^"]+)', page.read_text())
    local = [link for link in links if link and not link.startswith("http")]
    assert [link for link in local if not leads_somewhere(link, page)] == []


def test_the_pages_that_code_and_messages_name_exist():
    sources = (path for folder in ("harness", "bench", ".github") for path in (ROOT / folder).rglob("*"))
    texts = (path.read_text(errors="replace") for path in sources if path.is_file() and path.suffix != ".pyc")
    named = {link for text in texts for link in re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", text)}
    assert named
    assert [link for link in named if not leads_somewhere(link, README)] == []


def test_every_flag_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    for command in map(parser_of, COMMANDS):
        for option in command.params:
            names = [name for name in (*option.opts, *option.secondary_opts) if name.startswith("--")]
            assert not names or any(re.search(rf"{name}(?![\w-])", manual) for name in names), (command.name, names)


def test_the_readme_lists_every_page_and_some_are_guides():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in README.read_text()] == []
    assert GUIDES


@pytest.mark.parametrize(
    ("shown", "missing"),
    [
        ("a  b\n-----\n13 runs in 2.0 s", None),
        ("a b\n...\n13 runs ...", None),
        ("13 ... s", None),
        ("13 runs in 7.5 s", None),
        ("3 runs", "3 runs"),
        ("13 run", "13 run"),
        ("13 runs\na b", "a b"),
    ],
)
def test_shown_output_is_compared_line_by_line(shown, missing):
    assert missing_line(shown, "a     b\n---------\nmore\n13 runs in 2.0 s\n", varies="7.5") == missing


@pytest.mark.parametrize("block", ["$ cat a.txt\ntwo", "$ cat b.txt", "$ cat a.txt  # exits with 1"])
def test_a_page_that_is_wrong_fails(cli, block):
    page = "```ini\n# a.txt\none\n```\n\n```console\n$ cat a.txt\none\n```\n\n"
    assert len(steps(page)) == 2
    with pytest.raises(AssertionError, match=re.escape(block.splitlines()[0])):
        follow(f"{page}```console\n{block}\n```\n", cli)
