"""What each kind of axis value installs."""

from tests.support.scripts import run_matrix, run_script


def installed(result, name):
    return {value: found.get(name) for value, found in result.by(name, "installed").items()}


def test_each_kind_of_value(cli, index):
    for version in ("1.0", "1.1.0", "1.1.5", "2.0", "3.0rc1"):
        index.add("lib", version)
    index.add("lib", "1.1.9", yanked=True)
    index.add("lib", "2.5", python=">=3.99")
    result = run_script(cli, "", "--axis", "lib=1.0.0,1.1.*,1.1.9,3.0rc1,latest,pre,none")
    assert installed(result, "lib") == {
        "1.0.0": "1.0",
        "1.1.*": "1.1.5",
        "1.1.9": "1.1.9",
        "3.0rc1": "3.0rc1",
        "latest": "2.0",
        "pre": "3.0rc1",
        "none": None,
    }
    assert result.code == 0


def test_ranges_obey_as_of_and_leave_out_yanked_releases(cli, index):
    for version in ("0.9", "1.0", "1.0.1", "1.1", "1.2rc1"):
        index.add("lib", version)
    index.add("lib", "1.1.1", yanked=True)
    index.add("lib", "1.2", released="2021-01-01")
    each_minor = {"range": ">=1", "each": "minor"}
    scenarios = {"all": {"matrix": {"lib": ["1.0..2.0"]}}, "minor": {"matrix": {"lib": [each_minor]}}}
    scenarios["again"] = {"matrix": {"lib": ["1.0..2.0"]}, "exclude": [{"lib": "<2"}]}
    result = run_matrix(cli, scenarios, defaults={"as_of": "2020-06-01"})
    assert [cell["axes"]["lib"] for cell in result.cells] == ["1.0", "1.0.1", "1.1", "1.0.1", "1.1"]
    assert result.err.count("leaves out these yanked releases: 1.1.1.") == 2  # once for each range


def test_a_yanked_release_can_count_until_the_next_one_or_for_some_days(cli, index):
    index.add("lib", "1.0")
    index.add("lib", "2.0", yanked=True, released="2020-02-01")
    index.add("lib", "3.0", yanked=True, released="2020-03-01")
    index.add("lib", "3.1", tag="py3-none-win_amd64", released="2020-03-02")
    expected = {"2020-01-31": "1.0", "2020-02-03": "2.0", "2020-02-04": "1.0", "2020-03-01": "3.0", "2020-03-02": "1.0"}
    scenarios = {f"on{day}": {"as_of": day, "matrix": {"lib": ["latest"]}} for day in expected}
    cells = run_matrix(cli, scenarios, defaults={"yanked_after": 3}).cells
    assert [cell["installed"]["lib"] for cell in cells] == list(expected.values())


def test_pre_admits_a_pre_release_on_its_own_axis_alone(cli, index):
    index.add("app", "2.0b1", requires=["lib"])
    index.add("lib", "1.0")
    index.add("lib", "2.0b1")
    assert run_script(cli, "", "--axis", "app=pre").cell["installed"] == {"app": "2.0b1", "lib": "1.0"}


def test_as_of_runs_through_the_days_end_and_spares_only_pins(cli, index):
    index.add("app", "9.0", requires=["lib"], released="2023-01-01")
    index.add("lib", "1.0", released="2020-05-05T23:59:59.900000Z")
    index.add("lib", "2.0", released="2020-05-06T00:00:00.100000Z")
    result = run_script(cli, "", "--axis", "app=9.0", "--as-of", "2020-05-05", env={"TZ": "Pacific/Pago_Pago"})
    assert result.cell["installed"] == {"app": "9.0", "lib": "1.0"}


def test_as_of_may_be_an_instant(cli, index):
    index.add("lib", "1.0", released="2020-05-05T15:59:59.000000Z")
    index.add("lib", "2.0", released="2020-05-05T16:00:01.000000Z")
    result = run_script(cli, "", "--with", "lib", "--as-of", "2020-05-05T18:00+02:00")
    assert result.cell["installed"] == {"lib": "1.0"}


def test_as_of_release_is_the_day_of_the_newest_pin(cli, index):
    for version, day in {"1.0": "2020-01-01", "2.0": "2021-01-01", "3.0": "2022-01-01"}.items():
        index.add("lib", version, released=day)
        index.add("app", version, requires=["lib"], released=day)
    result = run_script(cli, "", "--axis", "app=1.0,2.0", "--as-of", "release")
    assert [cell["installed"]["lib"] for cell in result.cells] == ["1.0", "2.0"]


def test_a_floating_version_is_never_stale_and_keeps_its_id(cli, index):
    index.add("lib", "1.0")
    before = run_script(cli, "", "--axis", "lib=latest").cell
    index.add("lib", "2.0")
    after = run_script(cli, "", "--axis", "lib=latest").cell
    assert (after["id"], after["installed"], after["cached"]) == (before["id"], {"lib": "2.0"}, False)


def test_a_pin_newer_than_the_stored_page_is_found(cli, index):
    index.add("lib", "1.0")
    run_script(cli, "", "--axis", "lib=1.0", "--as-of", "2021-01-01")
    index.add("lib", "2.0", released="2024-01-01")
    assert run_script(cli, "", "--axis", "lib=2.0", "--as-of", "2021-01-01").cell["status"] == "pass"


def test_selectors_test_what_a_floating_value_resolves_to(cli, index):
    index.add("lib", "1.0")
    index.add("lib", "2.0rc1")
    result = run_script(cli, "", "--axis", "lib=latest,pre", "--where", "lib>=2")
    assert result.cell["axes"]["lib"] == "pre"


def test_extras_are_installed_and_a_missing_one_is_reported(cli, index):
    index.add("app", "1.0", requires=["lib; extra == 'fast'"], extras=["fast"])
    index.add("app", "2.0")
    index.add("lib", "1.0")
    has, lacks = run_script(cli, "import lib", "--axis", "app[fast]=1.0,2.0").cells
    assert has["status"] == "pass"
    assert (lacks["status"], lacks["reason"]) == ("unavailable", "app 2.0 has no extra named fast")


def test_override_ignores_others_bounds_and_marks_the_cell(cli, index):
    index.add("app", "1.0", requires=["lib<2"])
    index.add("lib", "1.0")
    index.add("lib", "2.0")
    axes = {"app": ["1.0"], "lib": ["2.0"]}
    capped, forced = run_matrix(
        cli, {"capped": {"matrix": axes}, "forced": {"matrix": axes, "override": ["lib"]}}
    ).cells
    assert (capped["status"], capped["forced"]) == ("conflict", False)
    assert (forced["status"], forced["forced"], forced["declared"]["app"]) == ("pass", True, {"lib": "<2"})


def test_python_from_the_oldest_to_the_newest(cli, index):
    code = "import sys, ssl; print(*sys.version_info[:3], sep='.'); assert not sys.abiflags.startswith('t')"
    cells = run_script(cli, code, python="3.6,3.12.3,latest,3.99").by("python", None)
    assert cells.pop("3.99")["status"] == "unavailable"
    assert all((cell["status"], cell["log"].strip()) == ("pass", cell["python"]) for cell in cells.values())
    assert (cells["3.6"]["python"], cells["3.12.3"]["python"]) == ("3.6.15", "3.12.3")
    assert int(cells["latest"]["python"].split(".")[1]) >= 14
