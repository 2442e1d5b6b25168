"""Versions outside a list: in issue templates, in what libraries print of themselves, and in sentences."""

import pytest

from compatgrid.project.pasted.reading import Standing
from tests.support.texts import read, traceback

TEMPLATES = {
    "bullets": "* Operating System: Ubuntu 22.04\n* Python Version Used: 3.11.4\n* NumPy Version Used: 2.0.1",
    "bold": "- **Python version:** 3.11.4\n- **numpy**: `v2.0.1` (from conda-forge)",
    "table": "| Package | Version |\n|---|---|\n| Python | 3.11.4 |\n| numpy | 2.0.1 |",
    "column for each": "| OS | Python | numpy |\n|:--|--|--|\n| Linux | 3.11.4 | `2.0.1` |",
    "hints": "- Python version (run `python -V`): 3.11.4\n- **numpy version (e.g. 1.20.0)**: 2.0.1",
    "comments": "<!--\nFor instance\nnumpy: 1.20.0\n-->\nPython: <!-- such as 3.8 --> 3.11.4\nnumpy: 2.0.1",
    "boxes": "numpy version:\n- [ ] 1.26.4\n- [x] 2.0.1\n\n- [ ] Python 3.10\n- [x] Python 3.11.4",
    "struck out": "~~I have numpy 1.26.4~~ I have numpy 2.0.1 on Python 3.11.4",
    "link": "- Python 3.11.4\n- [numpy](https://example.test/numpy/) 2.0.1",
    "pipdeptree": "Python 3.11.4\n\n├── numpy [required: >=1.20.0,<3, installed: 2.0.1]",
    "pip's upgrade": "Python 3.11.4\n  Successfully uninstalled numpy-1.26.4\nSuccessfully installed numpy-2.0.1",
    "form": "### Python version\n\n3.11.4\n\n### NumPy version\n\n```shell\n2.0.1\n```",
    "spacy info": "===== Info =====\n\nnumpy version    2.0.1   \nLocation  /v/1.2.3/x\nPython version   3.11.4  \n",
    "collect_env": "CUDA used to build PyTorch: None\nPython version: 3.11.4 (main, Jun  7 2023) [GCC 11.2.0]\n"
    "Versions of relevant libraries:\n[pip3] numpy==2.0.1\n[conda] numpy     2.0.1    pypi_0    pypi",
    "show_config": "Python Version   : 3.11.4\nNumPy Version    : 2.0.1\nCUDA Build Version : 12020",
    "pandas": "INSTALLED VERSIONS\n------\npython : 3.11.4.final.0\npython-bits : 64\nOS : 6.1.0\nnumpy : 2.0.1",
    "sklearn": "System:\n    python: 3.11.4 | packaged by conda-forge\n\nPython dependencies:\n   numpy: 2.0.1",
    "pip show": "$ python -V\nPython 3.11.4\n$ pip show numpy\nName: numpy\nVersion: 2.0.1\nSummary: Arrays",
    "prompt": "Python 3.11.4 (main) on linux\n>>> numpy.__version__\n'2.0.1'",
    "quoted": "> > Python: 3.11.4\r\n> > numpy:\u00a02.0.1\r\n",
    "sentence": "I have numpy 2.0.1 and it stops on Python 3.11.4.",
    "run together": "My setup: Python3.11.4+Numpy2.0.1, CUDA Version: 12.2",
    "reversed": "I am running version 2.0.1 of numpy with python3.11.4",
    "moved": "It broke when we upgraded numpy from 1.26.4 to 2.0.1 (Python 3.11.4)",
    "pip's log": "platform linux -- Python 3.11.4, pytest-8.0.0\nSuccessfully installed numpy-2.0.1 unheard-of-3.1",
}


@pytest.mark.parametrize("shape", TEMPLATES)
def test_every_shape_gives_the_same_versions(shape):
    reading = read(TEMPLATES[shape])
    assert (reading.python, reading.versions) == ("3.11.4", {"numpy": "2.0.1"})
    assert not (reading.complete or reading.disagreements or reading.absent or reading.cures)


def test_a_package_is_found_under_the_name_that_people_use():
    versions = read("PyTorch version: 2.2.0+cu121\nsklearn: 1.6.0").versions
    assert versions == {"torch": "2.2.0+cu121", "scikit-learn": "1.6.0"}


def test_a_package_is_found_under_the_name_that_it_is_imported_by():
    assert read("PIL: 9.5.0\nI have yaml 5.4.1.").versions == {"pillow": "9.5.0", "pyyaml": "5.4.1"}
    assert read("I have skopt 0.9.0.").versions == {"scikit-optimize": "0.9.0"}


def test_a_misspelt_name_counts_only_for_a_package_that_the_text_shows_in_use():
    assert read("I have pandass 2.0.1.\n\n>>> import pandas").versions == {"pandas": "2.0.1"}
    assert read("I have pandass 2.0.1.").versions == {}


def test_the_writers_own_version_is_not_also_named_as_the_cure():
    reading = read("numpy: 2.0.1\n\nOn Linux, numpy 2.0.1 works. Here, numpy 1.26.4 works.")
    assert (reading.versions, reading.cures) == ({"numpy": "2.0.1"}, {"numpy": ("1.26.4",)})


@pytest.mark.parametrize("line", ["numba : None", "- numba: not installed", "numba is not installed."])
def test_a_package_may_be_said_to_be_absent(line):
    assert read(line).absent == {"numba"}


def test_a_log_s_figures_are_no_list_of_packages():
    assert read("After one epoch:\nloss 0.25\naccuracy 0.9\nrate 0.1\nstep 100\nseconds 2.5\n").versions == {}


def test_a_word_that_is_no_package_leaves_its_line_unused():
    reading = read("Driver version: 535.104.05\nnumpy: 2.0.1")
    assert (reading.versions, reading.unused) == ({"numpy": "2.0.1"}, ((1, "Driver version: 535.104.05"),))


@pytest.mark.parametrize(
    "text",
    ["numpy>=1.24 is needed", "np.float was removed in numpy 1.24", "see https://x.test/numpy/1.24/a", "numpy 1.24+"],
)
def test_a_range_a_date_or_an_address_is_no_version(text):
    assert read(text).versions == {}


@pytest.mark.parametrize(
    "text",
    [
        "Downgrading to numpy 1.26.4 fixed it.",
        "It works fine with NumPy 1.26.4!",
        "`pip install numpy==1.26.4` solves this",
        "As a workaround, pin numpy to 1.26.4",
        "This works for me:\n\n```\nnumpy==1.26.4\n```",
        "The fix is to add this to requirements.txt:\n\n`numpy==1.26.4`",
        "numpy==1.26.4\n\nsolved it, thanks",
        "numpy: 1.26.4 (works)",
        "It does not happen with numpy 1.26.4",
        "With numpy 1.26.4 there is no such error",
        "I cannot reproduce it with numpy 1.26.4",
    ],
)
def test_a_cure_is_not_the_writer_s_version(text):
    reading = read(text)
    assert (reading.versions, reading.cures) == ({}, {"numpy": ("1.26.4",)})


@pytest.mark.parametrize(
    "text",
    [
        "It fails with numpy 2.0.1, and is fine with numpy 1.26.4.",
        "It works with numpy 1.26.4 but not with numpy 2.0.1",
        "numpy 1.26.4 works and numpy 2.0.1 does not work",
        "numpy 2.0.1 fails, numpy 1.26.4 works",
        "I downgraded numpy from 2.0.1 to 1.26.4",
        "I get an error on numpy=2.0.1. Installing numpy=1.26.4 fixes it:\n",
    ],
)
def test_one_sentence_may_name_the_broken_version_and_the_cure(text):
    reading = read(text)
    assert (reading.versions, reading.cures) == ({"numpy": "2.0.1"}, {"numpy": ("1.26.4",)})


@pytest.mark.parametrize(
    "text",
    [
        "Please change the requirements to:\n\nnumpy==1.26.4",
        "Previously I was using numpy 1.26.4",
        "pip install numpy==1.26.4",
        "Try numpy 1.26.4",
        "I installed numpy 1.26.4. That fixed it.",
        "装 numpy 1.26.4 后",
    ],
)
def test_a_version_with_no_clear_sign_is_only_mentioned(text):
    assert read(text).standing_of("numpy") is Standing.MENTIONED


BROKEN = traceback("KeyError: 1", "app/a.py")


@pytest.mark.parametrize(
    "text",
    [
        "I switched to numpy 1.26.4",
        "I have numpy 1.26.4 now",
        "It went away. I have numpy 1.26.4",
        "Successfully installed numpy-1.26.4",
        "numpy 1.26.4 is out",
        "numpy 1.26.4 has the patch",
        "The error comes with anything newer than numpy 1.26.4",
        "Abhilfe:\n```\nnumpy==1.26.4\n```",
        "Abhilfe:\n- numpy: 1.26.4",
        "## Solution\n\n- numpy: 1.26.4",
        "### Last working version\n\nnumpy 1.26.4",
        "```diff\n+numpy==1.26.4\n```",
        "| numpy | result |\n|---|---|\n| 1.26.4 | passes |",
        "I can't reproduce that. My environment:\n\nPackage Version\n------- -------\nnumpy   1.26.4",
    ],
)
def test_below_the_error_a_version_may_be_the_cure_unless_something_says_that_it_is_installed(text):
    assert read(f"{BROKEN}\n{text}").standing_of("numpy") in (Standing.MENTIONED, Standing.CURE)


@pytest.mark.parametrize(
    "text",
    [
        BROKEN + "numpy==1.26.4",
        BROKEN + "I have numpy 1.26.4",
        BROKEN + "I moved to numpy 1.26.4 and get the same error",
        BROKEN + "## Environment\n- OS: Linux\n- a laptop\n- numpy: 1.26.4",
        BROKEN + "Umgebung\n- numpy version: 1.26.4",
        BROKEN + "It worked last week. These are my packages:\n\nPackage Version\n------- -------\nnumpy   1.26.4",
        "# KeyError: 1\nI switched to numpy 1.26.4, and see:\n" + BROKEN,
        "# Fix the start-up\nnumpy: 1.26.4\n" + BROKEN,
    ],
)
def test_the_writer_s_own_version_may_stand_on_either_side_of_the_error(text):
    assert read(text).standing_of("numpy") <= Standing.SAID


def test_a_version_in_an_aside_is_reported_as_not_used():
    assert read("Hello\n<!--\nnumpy: 2.0.1\n-->").unused == ((3, "numpy: 2.0.1"),)


def test_the_output_of_poetry_show_is_a_list_within_a_report_too():
    shown = "app     1.0   An application\nnumpy   2.0.1 Arrays for Python\nunheard 0.3   Some other thing\n"
    assert read(f"Hello,\n\n{shown}").versions == {"app": "1.0", "numpy": "2.0.1", "unheard": "0.3"}


def test_python_s_version_alone_is_no_complete_list():
    assert not read("Python 3.11").complete


def test_a_python_that_the_user_chose_is_not_just_mentioned():
    assert [read("Try Python 3.9", python=chosen).only_mentioned for chosen in (None, "3.12")] == [{"python"}, set()]


def test_a_thread_may_disagree_and_a_list_counts_most():
    reading = read("I have numpy 2.1.0.\n\nSame here:\n```\nnumpy==2.0.1\n```\nI am on numpy 2.0 too.")
    assert (reading.versions, reading.disagreements) == ({"numpy": "2.0.1"}, {"numpy": ("2.0.1", "2.1.0")})


def test_the_traceback_s_paths_choose_among_the_pythons_of_a_sentence():
    reading = read("It fails on both Python 3.10 and 3.11.9.\n" + traceback("KeyError: 1", "app/a.py"))
    assert (reading.python, reading.disagreements) == ("3.11.9", {"python": ("3.11.9", "3.10")})


def test_a_frame_s_source_and_an_error_s_message_state_no_versions():
    reading = read(traceback("ImportError: built with numpy 1.26.4", ("app/a.py", "scipy == 1.0")))
    assert (reading.versions, reading.unused) == ({}, ())
