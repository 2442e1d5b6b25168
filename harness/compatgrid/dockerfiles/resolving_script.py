"""The commands with which uv resolves a cell during the build, where there is no lock."""

from collections.abc import Sequence

from compatgrid.base.errors import Unrunnable
from compatgrid.cuda.cupy import distributions
from compatgrid.dockerfiles import shell_lines as shell
from compatgrid.dockerfiles.wanted_packages import Wanted, distribution_name, own_indexes
from compatgrid.model.axes import FLOATING, ValueKind, package_of
from compatgrid.model.cell import Cell
from compatgrid.model.system_python import SYSTEM


class ResolvingScript:
    """Each step adds commands, and options for the last one, which installs everything together."""

    def __init__(self, cell: Cell, wanted: Sequence[Wanted]) -> None:
        self._cell = cell
        self._settings = cell.settings
        self._wanted = wanted
        self._own_indexes = own_indexes(cell)
        self._pinned = [package for package in wanted if package.kind is ValueKind.EXACT]
        self._floating = [package for package in wanted if package.kind in FLOATING]
        self._preinstalled = [package_of(axis) for axis, value in cell.packages.items() if value == "installed"]
        self._commands: list[str] = []
        self._options: list[str] = []

    def write(self) -> list[str]:
        """Returns the commands. Raises Unrunnable for a cell that uv alone cannot resolve."""
        self._refuse_other_resolutions()
        cutoff = self._find_cutoff()
        self._commands += shell.hold_to_hashes(self._cell, self._cell.packages)
        self._constrain_build_tools()
        # These are installed alone and then held, so that another package's cap is a conflict and does not lower them.
        first = [package for package in self._wanted if self._goes_first(package)]
        for package in first:
            self._install_alone(package, cutoff)
        self._hold(first)
        self._forbid_absent_packages()
        self._add_constraints()
        self._add_overrides()
        self._install_together(first, cutoff)
        return self._commands

    def _refuse_other_resolutions(self) -> None:
        settings = self._settings
        if settings.ignore_bounds or settings.resolution != "highest" or "oldest" in self._cell.packages.values():
            raise Unrunnable(
                "a Dockerfile cannot resolve `oldest`, `resolution` or `ignore_bounds`; run the cell, and use `repro`"
            )
        if settings.pins_from:  # which of them hold depends on what the axes' packages need
            raise Unrunnable("a Dockerfile cannot choose among the pins of `pins_from`; run the cell, and use `repro`")

    def _find_cutoff(self) -> str:
        """Returns the option that holds uv to the cell's `as_of`, or an empty text if none does."""
        as_of = self._settings.as_of
        if "release" in (as_of, self._settings.build_as_of):
            self._commands.append(shell.RELEASE_DAY)
        if as_of == "today":
            return ""
        if as_of != "release":
            return shell.cutoff_option(as_of)
        dating = self._on_default_index(self._pinned) or self._on_default_index(self._floating)
        if not dating:
            return ""
        self._commands.append(f'day=$(for pin in {shell.quoted(dating)}; do released "$pin"; done | sort | tail -1)')
        return shell.cutoff_option("${day:?the index gives no upload dates}")

    def _on_default_index(self, packages: Sequence[Wanted]) -> list[str]:
        return [package.text for package in packages if package.name not in self._own_indexes]

    def _constrain_build_tools(self) -> None:
        bounds: list[str] = []
        for texts in self._settings.build_constraints.values():
            bounds.extend(texts)
        if bounds:
            self._commands.append(shell.write_file("tools.txt", bounds))
            self._commands.append("export UV_BUILD_CONSTRAINT=tools.txt")

    def _goes_first(self, package: Wanted) -> bool:
        return package.kind in FLOATING or self._is_built_as_of_release(package) or package.name in self._own_indexes

    def _is_built_as_of_release(self, package: Wanted) -> bool:
        return package.kind is ValueKind.EXACT and self._settings.build_as_of == "release"

    def _install_alone(self, package: Wanted, cutoff: str) -> None:
        options = ["--no-deps"]
        if package.kind in FLOATING:
            options.append("--upgrade")
        if package.kind is ValueKind.PRE:
            options.append("--prerelease allow")
        if package.name in self._own_indexes:
            options.append(shell.index_option(self._own_indexes[package.name]))
        elif self._is_built_as_of_release(package):
            options.append(shell.cutoff_option(f"$(released {shell.quoted([package.text])})"))
            options.append(shell.exempt_from_cutoff([package.name]))
        else:
            options.append(cutoff)
        self._commands.append(shell.install([package.text], options))

    def _hold(self, first: Sequence[Wanted]) -> None:
        """Keeps the versions of what was installed first without a pin, and of what the system's Python brought."""
        if self._preinstalled and self._cell.python != SYSTEM:
            raise Unrunnable(f"`{self._preinstalled[0]}: installed` needs `python: system`")
        unpinned = dict.fromkeys(package.name for package in first if package.kind is not ValueKind.EXACT)
        for name in unpinned:
            self._commands.append(shell.hold(name))
        if self._preinstalled:
            self._commands.append("touch unseen.txt")
            for name in self._preinstalled:
                self._commands.append(f"({shell.hold(name)} || {shell.leave_out(name)})")
            self._options.append("--excludes unseen.txt")
        if unpinned or self._preinstalled:
            self._options.append("--requirements held.txt")

    def _forbid_absent_packages(self) -> None:
        # No other index may serve a package of `indexes`, even one that the cell does not name.
        absent = sorted(self._own_indexes.keys() - {package.name for package in self._wanted})
        for axis, value in self._cell.packages.items():
            if value == "none":
                absent.extend(distributions(package_of(axis), None))
        self._add_file("--constraints", "absent.txt", [f"{name}<0" for name in absent])

    def _add_constraints(self) -> None:
        self._add_file("--constraints", "constraints.txt", self._settings.constraints)

    def _add_overrides(self) -> None:
        lines = []
        for overridden in self._settings.override:
            name = distribution_name(overridden, self._cell)
            asked_for = [package.text for package in self._wanted if package.name == name]
            lines.extend(asked_for or [name])
        self._add_file("--overrides", "overrides.txt", lines)

    def _add_file(self, option: str, file: str, lines: Sequence[str]) -> None:
        """Writes a file and gives it to the last command, unless it would be empty."""
        if lines:
            self._commands.append(shell.write_file(file, lines))
            self._options.append(f"{option} {file}")

    def _install_together(self, first: Sequence[Wanted], cutoff: str) -> None:
        if not self._wanted and not self._preinstalled:
            return
        options = list(self._options)
        if cutoff:
            options.append(cutoff)
            options.append(shell.exempt_from_cutoff(package.name for package in [*self._pinned, *first]))
        self._commands.append(shell.install([package.text for package in self._wanted], options))
