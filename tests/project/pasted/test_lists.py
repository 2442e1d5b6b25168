import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.utils import canonicalize_name
from packaging.version import Version

from compatgrid.base.errors import UsageError
from compatgrid.project.pasted import reader
from compatgrid.project.pasted.reader import load_text
from tests.support.texts import read, traceback

PIP_FREEZE = """\
(venv) $ pip freeze
# a comment
NumPy==1.22.0  # why
typing_extensions==4.3.0
torch==1.9.0+cu111
thinc @ git+https://example.test/thinc.git@abc123
blis @ https://example.test/blis-0.7.8-cp39-cp39-linux_x86_64.whl#sha256=00
-e git+https://example.test/x.git@abc#egg=my_lib&subdirectory=src
# Editable install with no version control (tool==0.1)
-e /home/me/My Projects/checkout
-e file:///home/me/an%20other
distro-info===0.23ubuntu1
colorama==0.4.6 ; sys_platform == 'win32'

[notice] A new release of pip is available: 23.2.1 -> 24.0
"""

CONDA_LIST = """\
# packages in environment at /opt/conda:
#
# Name                    Version                   Build  Channel
_libgcc_mutex             0.1                        main
blas                      1.0                         mkl
ca-certificates           2022.07.19           h06a4308_0
libgcc-ng                 11.2.0               h1234567_1
numpy                     1.22.0                   pypi_0    pypi
numpy-base                1.21.5           py39hf524024_2
openssl                   1.1.1q               h7f8727e_0
python                    3.9.12               h12debd9_1
python_abi                3.9                      2_cp39    conda-forge
pytorch                   1.9.0           py3.9_cuda11.1_cudnn8.0.5_0    pytorch
pytorch-mutex             1.0                        cuda    pytorch
thinc                     8.1.0            py39hae7e8d9_0    conda-forge
tzdata                    2022a                hda174b7_0
"""


def test_pip_freeze_with_every_kind_of_line():
    reading = read(PIP_FREEZE)
    assert reading.versions == {"numpy": "1.22.0", "typing-extensions": "4.3.0", "torch": "1.9.0+cu111"}
    assert reading.direct == {
        "thinc": "git+https://example.test/thinc.git@abc123",
        "blis": "https://example.test/blis-0.7.8-cp39-cp39-linux_x86_64.whl#sha256=00",
        "my-lib": "git+https://example.test/x.git@abc#subdirectory=src",
        "tool": "/home/me/My Projects/checkout",
        "an-other": "file:///home/me/an%20other",
    }
    assert reading.labels == {"blis": "0.7.8", "tool": "0.1", "distro-info": "0.23ubuntu1"}
    assert reading.python is None


@pytest.mark.parametrize(
    "text",
    [
        CONDA_LIST,
        "# platform: linux-64\nnumpy=1.22.0=pypi_0\npython=3.9.12=h12debd9_1\nzlib=1.2.12=h5eee18b_3\n"
        "pytorch=1.9.0=py3.9_cpu_0\nthinc=8.1.0=py39hae7e8d9_0\n",
        "name: x\nchannels:\n  - conda-forge\ndependencies:\n  - python=3.9.12=h12debd9_1\n"
        "  - pytorch=1.9.0=py3.9_cpu_0\n  - pip:\n    - numpy==1.22.0\n    - thinc==8.1.0\nprefix: /opt/x\n",
        "```\n$ python -V\nPython 3.9.12\nPackage Version\n--- ---\nnumpy 1.22.0\nthinc 8.1.0\ntorch 1.9.0\n```",
        "Using Python 3.9.12 environment at: /x\nnumpy (1.22.0)\nthinc (8.1.0)\ntorch (1.9.0)\n",
    ],
)
def test_listings_that_name_their_python(text):
    reading = read(text)
    assert reading.versions == {"numpy": "1.22.0", "torch": "1.9.0", "thinc": "8.1.0"}
    assert reading.python == "3.9.12"


def test_an_editable_in_pip_list_keeps_its_version_apart_from_releases():
    reading = read("Package Version Editable project location\n--- --- ---\nmine 0.1 C:\\my code\\\nsix 1.16.0")
    assert (reading.versions, reading.direct) == ({"six": "1.16.0"}, {"mine": "C:\\my code\\"})
    assert reading.installed == {"six": "1.16.0", "mine": "0.1"}


@pytest.mark.parametrize(
    "line", ["numpy>=1.2", "numpy==1.2.*", "other==1.2.3 ; nonsense", "Ubuntu 22.04.1 is my system"]
)
def test_a_line_that_pins_no_package_is_said_to_be_unused(line):
    reading = read(f"six==1.16.0\n{line}\n")
    assert (reading.versions, reading.unused) == ({"six": "1.16.0"}, ((2, line),))


def test_a_package_that_is_listed_twice_is_a_disagreement():
    assert read("numpy==1.0\nNumPy==2.0\n").disagreements == {"numpy": ("1.0", "2.0")}


def test_json_that_is_cut_short_is_refused():
    with pytest.raises(UsageError, match="cut short"):
        read('[{"name": "six", "ver')


@pytest.mark.parametrize(("data", "cause"), [(None, "No such file"), (b"\x89PNG\xff", "is not text")])
def test_a_bad_file_is_refused_with_the_cause(tmp_path, data, cause):
    if data:
        (tmp_path / "file").write_bytes(data)
    with pytest.raises(UsageError, match=cause):
        load_text(tmp_path / "file")


def test_a_huge_file_is_refused_with_the_way_out(tmp_path):
    with (tmp_path / "huge.log").open("wb") as stream:
        stream.truncate(100 * reader.MOST_MEGABYTES * 1_000_000)
    with pytest.raises(UsageError, match="over the limit of 25 MB; keep only the traceback"):
        load_text(tmp_path / "huge.log")


def test_a_console_s_own_encoding_does_not_hide_the_versions(tmp_path):
    (tmp_path / "file").write_bytes("Grüße\nsix==1.16.0\n".encode("cp1252"))
    assert read(load_text(tmp_path / "file")).versions == {"six": "1.16.0"}


PIP_LIST = "Package Version\n------- -------\napp     1.0\nsix     1.16.0\n"
POETRY_SHOW = "app    1.0    Does things\nnumpy  2.0.0  Arrays for Python\nsix    1.16.0 Python 2 and 3 utilities\n"


@pytest.mark.parametrize(
    ("text", "complete"),
    [
        ("app==1.0\nnumpy==2.0.0\n", True),
        ("app==1.0\nsix==1.16.0\n", False),  # app needs numpy
        ("app==1.0\nnumpy==2.0.0\nsix>=1.0\n", False),
        ("I see it with\napp==1.0\nnumpy==2.0.0\n", False),
        ("I see it with\n$ pip freeze\napp==1.0\nnumpy==2.0.0\n", True),
        ("$ pip freeze | grep -E 'app|numpy'\napp==1.0\nnumpy==2.0.0\n", False),
        (f"Mine:\n```\n{PIP_LIST}```\n", True),
        (f"Mine:\n```\n{PIP_LIST}", False),
        (f"{PIP_LIST}...\n", False),
        (PIP_LIST + traceback("KeyError: 1", "thinc/api.py"), False),
        (POETRY_SHOW, True),
    ],
)
def test_only_a_whole_list_from_a_tool_is_complete(text, complete):
    reading = read(text)
    assert (reading.versions["app"], reading.complete) == ("1.0", complete)


@pytest.mark.parametrize(
    ("text", "tool"),
    [
        (PIP_LIST, "pip"),
        (f"Using Python 3.12.1 environment at: .venv\n{PIP_LIST}", "uv"),
        (CONDA_LIST, "conda"),
        (f"$ poetry show\n{POETRY_SHOW}", "poetry"),
        (traceback("KeyError: 1", "app/a.py", site="/opt/miniconda3/lib/python3.9/site-packages"), "conda"),
        ("I have numpy 2.0.0", None),
    ],
)
def test_the_tool_that_wrote_a_list_is_named(text, tool):
    assert read(text).tool == tool


def test_where_pip_installed_a_package_is_not_where_it_came_from():
    reading = read("mine 0.1 /my code /my env/lib/site-packages pip\nsix 1.16.0 /my env/lib/site-packages uv")
    assert (reading.versions, reading.direct) == ({"six": "1.16.0"}, {"mine": "/my code"})


def test_pasted_text_may_hold_prose():
    assert read("It broke for me too:\nsix==1.16.0\nThanks!").versions == {"six": "1.16.0"}


names = st.from_regex(r"[A-Za-z]{2,6}([-_.][a-z0-9]{1,4})?x", fullmatch=True)
versions = st.from_regex(r"[0-9]{1,2}(\.[0-9]{1,2}){0,2}(rc1|\.post2|\.dev0)?(\+cu111)?", fullmatch=True)
WRITERS = [
    lambda pins: "".join(f"{name}=={version}\n" for name, version in pins),
    lambda pins: "".join(f"{n}=={v} \\\n  --hash=sha256:00 \\\n  --hash=sha256:11\n  # via x\n" for n, v in pins),
    lambda pins: "Package Version\n------ -----\n" + "".join(f"{name:20} {version}\n" for name, version in pins),
    lambda pins: json.dumps([{"name": name, "version": version} for name, version in pins]),
    lambda pins: "# Name Version Build Channel\n" + "".join(f"{n}\t{v}  py39h1_0  conda-forge\n" for n, v in pins),
    lambda pins: json.dumps({"packages": [{"name": n, "version": v, "build_string": "py_0"} for n, v in pins]}),
    lambda pins: "".join(f"{name}={version}=pypi_0\n" for name, version in pins),
]


@given(
    pins=st.lists(st.tuples(names, versions), min_size=1, max_size=5, unique_by=lambda pin: canonicalize_name(pin[0])),
    write=st.sampled_from(WRITERS),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]),
    newline=st.sampled_from(["\n", "\r\n"]),
)
def test_every_format_and_encoding_gives_the_same_pins(tmp_path_factory, pins, write, encoding, newline):
    path = tmp_path_factory.getbasetemp() / "freeze.txt"
    path.write_bytes(write(pins).replace("\n", newline).encode(encoding))
    assert read(load_text(path)).versions == {canonicalize_name(name): version for name, version in pins}


@given(st.lists(st.sampled_from([*"=@#;[]{}()\\\n -", "==", "-e ", "six", "1.0", "py_0", "python", "\0"])).map("".join))
def test_any_text_gives_valid_versions_or_a_message(text):
    try:
        reading = read(text)
    except UsageError as error:
        assert "the text" in str(error)
    else:
        assert all(Version(version) for version in reading.versions.values())
        assert not reading.versions.keys() & reading.direct.keys()
