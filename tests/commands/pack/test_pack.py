"""What `pack` refuses, and what it makes of a survey."""

import json
from pathlib import Path

import pytest

from compatgrid.base.errors import CompatgridError, Skipped, UsageError
from compatgrid.commands.pack.pack_steps import check_output, pack_survey
from compatgrid.commands.pack.surveyed_host import TargetExecutor, read_survey_file
from compatgrid.standalone.survey import survey as survey_this_host


@pytest.fixture(scope="module")
def survey():
    return survey_this_host()


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(text, encoding="utf-8"):
    Path("host.json").write_bytes(text.encode(encoding))
    return Path("host.json")


def target(survey):
    return TargetExecutor(None, survey, "node", "local")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_survey_is_read_however_a_shell_saved_it(survey, encoding):
    text = json.dumps(survey, indent=1).replace("\n", "\r\n")
    assert read_survey_file(saved(text, encoding)) == json.loads(text)


@pytest.mark.parametrize("text", ["", "[]", "3", "{}", "This host has Python 3.8", '{"compatgrid_survey": 1, "mach'])
def test_a_file_that_is_no_survey_is_refused(text):
    with pytest.raises(UsageError, match=r"not a complete survey.*pack --survey"):
        read_survey_file(saved(text))


@pytest.mark.parametrize(
    "field", ["machine", "glibc", "cards", "variables", "software", "python", "no_python", "debian_packages"]
)
def test_a_survey_that_lacks_a_field_is_refused(survey, field):
    lacking = {name: value for name, value in survey.items() if name != field}
    with pytest.raises(UsageError, match="not a complete survey"):
        read_survey_file(saved(json.dumps(lacking)))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"compatgrid_survey": 2}, "another release of compatgrid"),
        ({"glibc": None}, "without glibc"),
        ({"glibc": "new"}, "not a complete survey"),
        ({"cards": [{}]}, "not a complete survey"),
        ({"machine": "ppc64le"}, "not on ppc64le"),
    ],
)
def test_a_survey_that_cells_cannot_be_locked_for_is_refused(survey, changes, message):
    with pytest.raises(CompatgridError, match=message):
        read_survey_file(saved(json.dumps(survey | changes)))


def test_a_missing_survey_is_named():
    with pytest.raises(UsageError, match=r"cannot read host\.json"):
        read_survey_file(Path("host.json"))


def test_cells_are_locked_for_the_targets_platform(survey):
    platform = target(survey | {"machine": "aarch64", "glibc": "2.28"}).host("").platform
    assert (platform.machine, platform.glibc) == ("aarch64", "2.28")


def test_a_target_without_python_skips_the_cells_that_need_its_own(survey):
    executor = target(survey | {"python": None, "no_python": "there is no python3 on its PATH"})
    with pytest.raises(Skipped, match="no python3 on its PATH"):
        executor.system_python("", ())


def test_debian_packages_are_those_of_the_target(survey):
    assert target(survey | {"debian_packages": ["ffmpeg"]}).lacks(["ffmpeg", "bash"]) == ["bash"]


@pytest.mark.parametrize("output", [".", "absent/job.pyz", "/dev/null"])
def test_the_output_must_be_a_file_in_a_folder_that_exists(output):
    with pytest.raises(UsageError, match="name a file in a folder that exists"):
        check_output(Path(output), force=True)


def test_its_own_file_is_replaced_and_a_users_only_with_force():
    pack_survey(Path("survey.pyz"), as_json=False)
    check_output(Path("survey.pyz"), force=False)
    Path("survey.pyz").write_text("mine")
    with pytest.raises(UsageError, match="--force"):
        check_output(Path("survey.pyz"), force=False)
    check_output(Path("survey.pyz"), force=True)


def test_a_survey_takes_no_cells(cli):
    result = cli("pack", "--survey", "--where", "python=3.11")
    assert (result.code, list(cli.folder.iterdir())) == (2, [])
    assert "--survey packs no cells" in result.err
