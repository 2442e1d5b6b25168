import pytest

from compatgrid.model.cell import recorded_settings
from compatgrid.model.settings import Settings
from tests.matrix.files import one


@pytest.mark.parametrize("written", ["redis", "[redis]", "{redis: {}}", "\n  redis:"])
def test_each_spelling_is_recorded_alike_and_read_back(files, written):
    (cell,) = files.cells(one(f"services: {written}"))
    recipe = recorded_settings(cell.settings)
    assert recipe == {"services": {"redis": {}}}
    assert Settings.model_validate(recipe).services == cell.settings.services


def test_no_services_leaves_no_trace(files):
    (cell,) = files.cells(one("services: []"))
    assert recorded_settings(cell.settings) == {}


@pytest.mark.parametrize(
    ("section", "problem"),
    [
        ("services: [postgres]", "services: 'postgres' is not a service; did you mean 'postgresql'?"),
        ("services: {mysql: {}}", "services: 'mysql' is not a service; choose from postgresql, redis"),
        ("services: [{redis: {}}]", "services: write a list of names, or a mapping"),
        ("services: {postgresql: 16}", "services.postgresql: must be a mapping"),
        ("services: {postgresql: {databse: a}}", "services.postgresql.databse: unknown key; did you mean 'database'?"),
        ("services: {redis: {user: a}}", "services.redis.user: unknown key; choose from conda, port"),
        ("services: {redis: {port: 80}}", "services.redis.port: '80' is not a port"),
        ("services: {postgresql: {user: 'a\"b'}}", "services.postgresql.user: 'a\"b' cannot be used as a name"),
        ("services: redis\nmatrix: {conda/redis: 7}", "matrix.conda/redis: is not the server"),
    ],
)
def test_a_mistake_is_named(files, section, problem):
    (found,) = files.problems(one(section))
    assert f"scenarios.s.{problem}" in found


def test_a_servers_version_compares_at_the_precision_written(files):
    text = one("services: postgresql\nmatrix: {conda/postgresql: [15.4, 16.1]}")
    assert files.rows(text, where=["conda/postgresql=15"]) == ["15.4"]
