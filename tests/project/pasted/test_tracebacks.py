"""Tracebacks, in the shapes in which they reach a report."""

import json
import textwrap

import pytest

from compatgrid.project.pasted.frames import python_of
from compatgrid.project.pasted.same_error import same_message
from compatgrid.project.pasted.tracebacks import read_tracebacks
from tests.support.texts import SITE, traceback

ERROR = "ValueError: no such colour"
PLAIN = traceback(ERROR, "/home/ada/main.py", ("paint/mix.py", "blend(a)"))
SHAPES = {
    "Python": PLAIN,
    "no heading": PLAIN.partition("\n")[2],
    "start of a frame lost": PLAIN.replace(f'  File "{SITE}', "`.../site-packages"),
    "no indentation": "\n".join(line.strip() for line in PLAIN.splitlines()),
    "double spaced": PLAIN.replace("\n", "\r\n\r\n"),
    "one line": " ".join(PLAIN.split()),
    "quoted": textwrap.indent(PLAIN, "> "),
    "compose": textwrap.indent(PLAIN, "web-1  | "),
    "CI": textwrap.indent(PLAIN, "2026-01-02T03:04:05.0000000Z "),
    "logger": "".join(f"[12:00:0{n} worker] {line}\n" for n, line in enumerate(PLAIN.splitlines())),
    "pip's build": textwrap.indent(PLAIN, "      "),
    "JSON": json.dumps({"log": PLAIN}).removesuffix('"}'),
    "colours": PLAIN.replace("ValueError", "\x1b[0;31mValueError\x1b[0m"),
    "Windows": PLAIN.replace(f"{SITE}/paint/", "C:\\Users\\Ada L\\Python311\\Lib\\site-packages\\paint\\"),
    "carets": PLAIN.replace("blend(a)\n", "blend(a)\n    ~~~~~^^^\n"),
    "IPython 8": f"""\
ValueError                                Traceback (most recent call last)
Cell In[3], line 2
      1 import paint
----> 2 paint.go()

File {SITE}/paint/mix.py:7, in work(a, b)
      6 try:
----> 7     blend(a)
      8 except KeyError: pass

{ERROR}""",
    "Colab": f"""\
ValueError                                Traceback (most recent call last)
[<ipython-input-4-0a1b>](https://localhost:8080/#) in <cell line: 2>()
----> 2 paint.go()

3 frames
[{SITE}/paint/mix.py](https://localhost:8080/#) in work(a)
      6 def work(a):
----> 7     blend(a)

{ERROR}""",
    "pytest short": f"test_a.py:3: in test_a\n    go()\n{SITE}/paint/mix.py:7: in work\n    blend(a)\nE   {ERROR}",
    "pytest long": f"""\
    def test_a():
>       go()

tests/test_a.py:3:
_ _ _ _ _ _ _ _ _ _

    def work(a):
>       blend(a)
E       {ERROR}

{SITE}/paint/mix.py:7: ValueError""",
    "rich": f"""\
╭───────── Traceback (most recent call last) ──────────╮
│ /home/ada/main.py:2 in <module>                      │
│                                                      │
│ ❱ 2 go()                                             │
│                                                      │
│ {SITE}/paint/m │
│ ix.py:7 in work                                      │
│                                                      │
│    6 def work(a):                                    │
│ ❱  7 │   blend(a)                                    │
╰──────────────────────────────────────────────────────╯
{ERROR}""",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_error_and_its_innermost_frame(shape):
    (found,) = read_tracebacks(SHAPES[shape])
    assert (found.type, found.message, len(found.frames)) == ("ValueError", "no such colour", 2)
    frame = found.frames[-1]
    assert (frame.package, frame.path_in_package, frame.line, frame.source) == ("paint", "paint/mix.py", 7, "blend(a)")
    assert found.has_last_frame


def test_each_link_of_a_chain_is_a_traceback():
    link = "\nDuring handling of the above exception, another exception occurred:\n\n"
    found = read_tracebacks(PLAIN + link + traceback("paint.errors.NoBrush: none left", "paint/api.py"))
    assert [(one.type, one.handled) for one in found] == [("ValueError", True), ("NoBrush", False)]


def test_a_traceback_that_is_cut_short_keeps_its_frames():
    (found,) = read_tracebacks(PLAIN.removesuffix(f"{ERROR}\n"))
    assert (found.type, found.frames[-1].package) == ("", "paint")


def test_frames_that_are_left_out_are_noticed():
    (found,) = read_tracebacks(PLAIN.replace(ERROR, f"  ...\n{ERROR}"))
    assert (found.has_last_frame, found.is_whole, read_tracebacks(PLAIN)[0].is_whole) == (False, False, True)


def test_an_error_in_a_sentence_ends_with_its_quotation():
    (found,) = read_tracebacks(f"I get `{ERROR}` every time")
    assert (found.message, found.frames) == ("no such colour", ())


def test_lines_keep_their_numbers_around_a_dump_of_data():
    found = read_tracebacks(PLAIN + "0.5\n" * 5000 + PLAIN)
    assert [(one.line, len(one.frames)) for one in found] == [(6, 2), (5012, 2)]


def test_a_warning_and_source_code_are_no_errors():
    assert read_tracebacks("a.py:3: UserWarning: old\ntry: go()\nexcept ImportError: pass\nraise KeyError(1)") == []


def test_compiled_code_belongs_to_the_package_that_its_function_names():
    (found,) = read_tracebacks(f'  File "mix.pyx", line 1, in init paint.fast.mix\n{ERROR}')
    assert found.frames[0].package == "paint"


@pytest.mark.parametrize(
    ("path", "python"),
    [
        ("/usr/lib/python3.9/os.py", "3.9"),
        ("C:\\Users\\a\\AppData\\Local\\Programs\\Python\\Python312\\Lib\\os.py", "3.12"),
        ("/home/a/.pyenv/versions/3.10.4/lib/python3.10/os.py", "3.10.4"),
        ("/opt/conda/envs/python38/lib/python3.11/os.py", "3.11"),
        ("/usr/lib/python3/dist-packages/a.py", None),
    ],
)
def test_a_path_may_name_its_python(path, python):
    assert python_of(path) == python


@pytest.mark.parametrize(
    ("recorded", "pasted", "same"),
    [
        (
            "cannot import name 'a' from 'b' (/opt/x/b.py)",
            "cannot import name \u2018a\u2019 from b (C:\\y\\b.py)",
            True,
        ),
        ("cannot import name 'a' from 'b' (/opt/x/b.py)", "cannot import name 'a' from 'b.c'", False),
        ("module 'a' has no attribute 'float'. Did you mean: 'b'?", "module 'a' has no\nattribute 'float'", True),
        ("module 'a' has no attribute 'float'", "module 'a' has no attribute 'float_'", False),
        ("Pot.__init__() got an unexpected keyword 'lid'", "__init__() got an unexpected keyword 'lid'", True),
        ("Pot.__init__() got an unexpected keyword 'lid'", "Pot.**init**() got an unexpected keyword 'lid'", True),
        ("shape (3, 4) of <Pot at 0x7f00> is not flat", "shape (10, 2, 2) of <Pot at 0x1A2B> is not flat", True),
        ("cannot open /opt/a.cfg for reading today", "cannot open C:\\My Files\\a.cfg for reading today", True),
        ("the pot has no lid today. Buy one.", "the pot has no lid today", True),
        ("Bad value. The pot has no lid.", "Bad value. The pan is cold.", False),
    ],
)
def test_a_message_is_the_same_but_for_what_varies(recorded, pasted, same):
    assert same_message(recorded, pasted) is same
