"""A note on a package that the cell replaced says whose package it was."""

import pytest

from compatgrid.model.system_python import InstalledPackage


@pytest.mark.parametrize(("by_conda", "whose"), [(False, "the system's"), (True, "conda-forge's")])
def test_a_replaced_package_is_noted_with_its_owner(index, resolve, by_conda, whose):
    index.add("lib", "2.0")
    index.add("app", "1.0", requires=["lib>=2"])
    _, notes = resolve("app", installed={"lib": InstalledPackage(version="1.0")}, installed_by_conda=by_conda)
    assert notes == f"Its requirements rule out some of {whose} packages, so it has lib 2.0 instead of 1.0."
