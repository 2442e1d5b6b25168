"""A lab in which a function stands for the scenario, to test the order and the cost of the search."""

from types import SimpleNamespace

from packaging.version import Version

from compatgrid.commands.fix.experiment import Experiment
from compatgrid.model.change import version_changes
from compatgrid.model.record import Failure, Record
from compatgrid.model.status import Status


def fails(message, *frames, line=1, kind="ImportError"):
    """A failure at a line of the script, raised through these packages."""
    log = f'Traceback (most recent call last):\n  File "/work/repro.py", line {line}, in <module>\n    go()\n'
    for package in frames:
        log += f'  File "/env/site-packages/{package}/__init__.py", line 1, in go\n    go()\n'
    return {"error": Failure(type=kind, message=message), "log": f"{log}{kind}: {message}\n"}


class MadeLab:
    """Each package has the releases 1.0 to 1.30, one a month. `scenario` is given their minor numbers."""

    jobs = 1

    def __init__(self, scenario, *, needed=("app",), spare=(), held=(), forces=None, python="3.11", **minors):
        versions = {"python": python, **{name: f"1.{minor}" for name, minor in minors.items()}}
        self.start = SimpleNamespace(versions=versions, needed=needed, left_out={})
        self.tried = {}
        self._scenario = scenario
        self._spare = spare
        self._held = held
        self._forces = forces or (lambda moves: {})

    def run(self, moves):
        asked = {**self.start.versions, **self._forces(moves), **moves}
        versions = {name: version for name, version in asked.items() if version != "none"}
        failure = self._scenario(**{name: Version(version).minor for name, version in versions.items()})
        name = str(sorted(versions.items()))
        status = Status.FAIL if failure else Status.PASS
        record = Record(id=name, scenario="s", axes={}, status=status, recipe={"script": "repro.py"}, **(failure or {}))
        self.tried[name] = Experiment(
            moves=moves,
            changes=tuple(version_changes(self.start.versions, versions)),
            versions=versions,
            trial=SimpleNamespace(cell=SimpleNamespace(id=name)),
            record=record,
            passes=not failure,
        )
        return self.tried[name]

    def run_all(self, all_moves):
        return [self.run(moves) for moves in all_moves]

    def versions_of(self, name, moves):
        if name in self._held:
            return []
        if name == "python":
            return [f"3.{minor}" for minor in range(8, 15)]
        return [f"1.{minor}" for minor in range(31)]

    def day_of(self, name, version):
        years, month = divmod(Version(version).minor, 12)
        return f"{2020 + years}-{month + 1:02}-15"

    def versions_on(self, day, base):
        versions = {}
        for name in base.versions.keys() - {"python", *self._held}:
            out = [version for version in self.versions_of(name, {}) if self.day_of(name, version) <= (day or "9999")]
            versions[name] = (out or [base.versions[name]])[-1]
        return versions

    def dependencies_of(self, name, base):
        return [other for other in base.versions if other not in ("python", name, *self._spare)]

    def provider_of(self, module, base):
        return None if module in base.versions else module

    def spare_packages(self, base):
        return list(self._spare)
