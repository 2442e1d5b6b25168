"""Files as people write them, and files that are too much."""

import codecs

import pytest

from tests.matrix.files import one

CLEAN = one("""
    # café
    with: [packaging]
    matrix:
      python: ["3.10"]
      numpy: ["1.20.0", "2.0.0"]
      typing-extensions: [latest]
""")


def meaning(cells):
    return [(cell.id, cell.python, list(cell.axes), cell.settings, cell.scenario) for cell in cells]


@pytest.mark.parametrize(
    "written",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
        CLEAN.replace(": [", ":\t[").replace("]\n", "] \t\n"),
        f"---\n{CLEAN}...\n",
        CLEAN.replace('"', ""),
        CLEAN.replace('"1.20.0"', "1.20, 1.20.0"),
        CLEAN.replace('"2.0.0"', "v2.0"),
        CLEAN.replace('"2.0.0"', "==2.0"),
        CLEAN.replace("numpy", "NumPy").replace("typing-", "typing_").replace("latest", "Latest"),
        CLEAN.replace("[packaging]", "packaging").replace('["3.10"]', "3.10").replace("[python]", "python"),
        CLEAN.replace('python: ["3.10"]', "<<: [&a {python: 3.10, numpy: 9}, *a, {python: 3.9}]"),
        CLEAN + "    exclude:\n    env:\n    blocks:\nknown:\ndefaults:\n",
    ],
    ids=lambda written: "",
)
def test_each_gives_the_clean_file_s_cells(files, written):
    assert meaning(files.cells(written)) == meaning(files.cells(CLEAN))


@pytest.mark.parametrize(
    ("written", "problem"),
    [
        (CLEAN.replace("      numpy", "\tnumpy"), "9: YAML cannot be indented with tabs; use spaces"),
        (CLEAN.encode("cp1252"), "5: this is neither UTF-8 nor UTF-16; save the file as UTF-8"),
        (CLEAN + "\x1a", "11: YAML cannot hold the character '\\x1a'; remove it"),
        (CLEAN + "    with: [six]", "11: scenarios.s.with: written twice, first on line 6; keep one"),
        (
            CLEAN.replace("version: ", "version:\xa0"),
            "1: this line has a no-break space (U+00A0); replace it with an ordinary space",
        ),
        (f"```yaml\n{CLEAN}```", "1: this line is a Markdown fence; remove it"),
    ],
    ids=["tab", "cp1252", "control", "twice", "no-break", "fence"],
)
def test_what_is_ambiguous_is_named(files, written, problem):
    assert files.problems(written) == [problem]


def test_a_date_may_be_spelled_any_way_that_starts_with_the_year(files):
    spellings = ["2022-08-01", "2022/8/1", "2022.08.01", "20220801", "Today"]
    assert [files.cells(one(f"as_of: {text}"))[0].settings.as_of for text in spellings] == ["2022-08-01"] * 4 + [
        "today"
    ]


def test_paths_with_spaces_and_accents_are_relative_to_the_file(files):
    (files.folder / "mon côde [1]").mkdir()
    (cell,) = files.cells(one("files: ['mon côde [1]', mon*]\nmatrix: {a: './mon côde [1]'}"))
    assert (cell.axes["a"], cell.scenario.root) == ("./mon côde [1]", files.folder)


def laughs(first, step):
    return f"a0: &a0 {first}\n" + "".join(f"a{n + 1}: &a{n + 1} {step.replace('@', f'*a{n}')}\n" for n in range(18))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * (2**20 + 1), "over the limit of 1 MiB"),
        ("[" * 500_000, "nested more than 20 deep"),
        (laughs("[x]", "[@, @, @, @, @]"), "more than 200,000 values"),
        (laughs("{x: y}", "{<<: [@, @, @, @, @]}"), "more than 200,000 values"),
        (laughs("[x]", "[[@]]"), "aliases nest more than 20 deep"),
        (f"a: &a {'x' * 500_000}\nb: [{'*a, ' * 50_000}]", "more than 200,000 values"),
        ("a: &a [*a]", "*a is used inside itself"),
        ("a: &a {<<: *a}", "*a is used inside itself"),
        (one("matrix:\n" + "".join(f"  p{n}: [1, 2]\n" for n in range(15_000))), "over the limit of 100,000 cells"),
        (one(f"blocks: [&b {{matrix: {{a: {[*range(300)]}, b: {[*range(300)]}}}}}, *b]"), "has 180,000 cells"),
        (one("".join(f"k{n}: 1\n" for n in range(600))), "stopped after 500 problems"),
        (one(f"matrix: {{a: {'9' * 5000}}}"), "is not a version"),
        (one(f"memory: {'9' * 5000}G"), "is not a size"),
        (one(f"with: 'a; {'(' * 5000}'"), "is not a requirement"),
        (one(f"files: {'x' * 5000}"), "nothing matches"),
    ],
    ids=lambda text: "",
)
def test_what_is_past_a_limit_is_refused(files, text, message):
    assert message in files.problems(text)[-1]
