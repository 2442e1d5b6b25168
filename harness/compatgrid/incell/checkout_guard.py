"""Keeps a checkout in the working folder from being imported in place of the installed release. It changes no file.

Only the tests inside the checkout's package are imported from there, under the installed package's name. So
`pytest mylib` runs the checkout's tests against the release, and a module that the release lacks stays missing.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from compatgrid.incell.import_watch import after_import
else:
    from _compatgrid_import_watch import after_import

# Modules of the checkout that were imported after all, and may be more than tests. The result then does not count.
strays: "dict[str, str]" = {}


class CheckedOutPackage:
    """A package or module that is installed at `release`, and also lies in the working folder at `checkout`."""

    def __init__(self, name: str, release: str, checkout: str) -> None:
        self.name = name
        self.release = release
        self.checkout = checkout

    def in_release(self, path: str) -> str:
        """Returns the path in the release that matches this one in the checkout."""
        return self.release + path[len(self.checkout) :]

    def in_checkout(self, path: str) -> str:
        """Returns the path in the checkout that matches this one in the release."""
        return self.checkout + path[len(self.release) :]

    def module_name(self, path: str) -> str:
        """Returns the name by which a file of the checkout is imported."""
        inner = os.path.splitext(path[len(self.checkout) :])[0]
        if inner.endswith("/__init__"):
            inner = os.path.dirname(inner).rstrip("/")
        return self.name + inner.replace("/", ".")


def install(work: str, installed: "list[str]", copies: "list[tuple[str, str, str]]", test_folders: "list[str]") -> None:
    """Sets up the guard in this process. A .pth file that checkout_scan.py wrote calls this.

    `copies` has each package's or module's name, where it is installed, and where its checkout is.
    """
    for hook in sys.path_hooks:
        if isinstance(getattr(hook, "__self__", None), ImportGuard):
            return  # in a virtual environment, Python reads each .pth file twice
    packages = [CheckedOutPackage(*copy) for copy in copies]
    guard = ImportGuard(work, set(installed), packages, test_folders)
    # A path hook, since pytest's own finder comes before any other and asks the path hooks directly.
    sys.path_hooks.insert(0, guard.finder_for)
    sys.path_importer_cache.clear()
    if packages:
        watcher = ToolWatcher(guard)
        after_import(("_pytest.pathlib", "_pytest.python", "py._path.local", "unittest.loader"), watcher.watch_runner)
        after_import(("coverage.control",), watcher.watch_coverage)


class ImportGuard:
    """Decides for each import whether the checkout's file or the release's is taken."""

    def __init__(
        self, work: str, installed: "set[str]", packages: "list[CheckedOutPackage]", test_folders: "list[str]"
    ) -> None:
        self.work = work
        self.installed = installed
        self.packages = packages
        self.test_folders = test_folders
        self.collected: "set[str]" = set()  # the files that a test runner has taken for tests
        self.plain_finder = sys.path_hooks[-1]  # the one for folders comes last

    def finder_for(self, entry: str) -> "Any":
        """Returns the finder for a folder that is searched. Raises ImportError to leave it to the next path hook."""
        folder = os.path.realpath(entry)
        if not os.path.isdir(folder):
            raise ImportError
        if lies_in(folder, self.work):
            return self._finder_in_work(entry)
        for package in self.packages:
            if lies_in(folder, package.release):
                checkout_folder = package.in_checkout(folder)
                if os.path.isdir(checkout_folder):
                    return self._finder_in_release(entry, checkout_folder)
        raise ImportError

    def package_holding(self, path: str) -> "CheckedOutPackage | None":
        """Returns the package in whose checkout this file lies."""
        for package in self.packages:
            if lies_in(path, package.checkout):
                return package
        return None

    def _finder_in_work(self, folder: str) -> "Any":
        """Returns a finder that passes over the names of installed packages, except in a folder of tests."""
        finder: "Any" = self.plain_finder(folder)
        find = finder.find_spec
        inner = os.path.realpath(folder)[len(self.work) :].split("/")
        holds_stubs = "test" in inner or "tests" in inner

        def find_spec(name: str, target: object = None) -> "Any":
            if name in self.installed and not holds_stubs:
                return None
            spec = find(name, target)
            if spec and spec.loader:  # perhaps under another name, such as src.mylib
                self._note_if_stray(os.path.realpath(spec.origin))
            return spec

        finder.find_spec = find_spec
        return finder

    def _finder_in_release(self, folder: str, checkout_folder: str) -> "Any":
        """Returns a finder for a folder of the release, which also finds the tests in the checkout's folder."""
        finder: "Any" = self.plain_finder(folder)
        find = finder.find_spec
        checkout: "Any" = self.plain_finder(checkout_folder)

        def find_spec(name: str, target: object = None) -> "Any":
            released = find(name, target)
            own = checkout.find_spec(name, target)
            if own is None or not self._takes_precedence(own, released):
                return released
            if own.submodule_search_locations and released and released.submodule_search_locations:
                own.submodule_search_locations.extend(released.submodule_search_locations)
            if own.origin and own.loader:
                self._note_if_stray(own.origin)
            return own

        finder.find_spec = find_spec
        return finder

    def _takes_precedence(self, own: "Any", released: "Any") -> bool:
        """Whether the checkout's module or package is imported, and not the release's, which may be None."""
        if released and not own.loader:  # a folder with no __init__.py
            return False
        if own.submodule_search_locations:
            folder = own.submodule_search_locations[0]
            holds_tests = any(lies_in(path, folder) for path in self.collected)
            return self._is_in_test_folder(folder) or (holds_tests and not released)
        if own.origin in self.collected or self._is_in_test_folder(own.origin):
            return True
        return is_named_like_a_test(own.origin) and not released

    def _note_if_stray(self, path: str) -> None:
        """Notes a file of the checkout that is being imported, unless it is a test or the same as the release's."""
        package = self.package_holding(path)
        if package is None or self._is_in_test_folder(path) or is_named_like_a_test(path):
            return
        released_file = package.in_release(path)
        if os.path.isfile(released_file):
            is_harmless = read(released_file) == read(path)
        else:
            is_harmless = path in self.collected or not read(path).strip()
        if not is_harmless:
            strays[package.module_name(path)] = path

    def _is_in_test_folder(self, path: str) -> bool:
        return any(lies_in(path, folder) for folder in self.test_folders)


class ToolWatcher:
    """Patches test runners and coverage.py to work with the guard. tests/incell/ has a test for each patch."""

    def __init__(self, guard: ImportGuard) -> None:
        self.guard = guard

    def watch_runner(self, module: "Any") -> None:
        """Learns which files pytest and unittest take for tests, and has pytest accept the release's modules."""
        if module.__name__ == "unittest.loader":
            self._watch_discovery(module.TestLoader)
        elif module.__name__ == "_pytest.python":
            self._watch_collection(module.Module)
        elif module.__name__ == "py._path.local":  # pytest imported through this before its release 6
            module.LocalPath.pyimport = self._importing_from_release(module.LocalPath.pyimport)
        elif hasattr(module, "import_path"):
            module.import_path = self._importing_from_release(module.import_path)

    def watch_coverage(self, module: "Any") -> None:
        """Has coverage.py measure the release. With `--cov=mylib` it would take the checkout, where nothing runs."""
        start = module.Coverage.__init__

        def start_with_release(coverage: "Any", *arguments: object, **options: object) -> None:
            start(coverage, *arguments, **options)
            sources = []
            for source in coverage.get_option("run:source") or ():
                releases = self._releases_at(os.path.realpath(source))
                sources.extend(releases or [source])
            if sources:
                coverage.set_option("run:source", sources)

        module.Coverage.__init__ = start_with_release

    def _releases_at(self, folder: str) -> "list[str]":
        """Returns the installed packages whose checkout is this folder, or lies directly in it as in `src`."""
        releases = []
        for package in self.guard.packages:
            holds_checkout = folder == os.path.dirname(package.checkout) and folder != self.guard.work
            if os.path.isdir(package.release) and (folder == package.checkout or holds_checkout):
                releases.append(package.release)
        return releases

    def _watch_discovery(self, loader: "Any") -> None:
        """Notes each file that unittest's discovery takes for a test."""
        match_path = loader._match_path

        def match_and_note(instance: object, name: str, path: str, pattern: str) -> "Any":
            is_test = match_path(instance, name, path, pattern)
            if is_test:
                self.guard.collected.add(os.path.realpath(path))
            return is_test

        loader._match_path = match_and_note

    def _watch_collection(self, collector: "Any") -> None:
        """Notes each file that pytest collects tests from."""
        collect = collector.collect  # the collector of doctests has a method of its own

        def note_and_collect(node: "Any") -> "Any":
            path = os.path.realpath(str(getattr(node, "path", None) or node.fspath))
            if os.path.basename(path) != "__init__.py":
                self.guard.collected.add(path)
            return collect(node)

        collector.collect = note_and_collect

    def _importing_from_release(self, import_path: "Any") -> "Any":
        """Wraps pytest's function for importing a file, so that it accepts the release's module of that name.

        pytest imports a file by its path, as for its doctests, and objects if another file answers to its name.
        """

        def import_by_name(path: object, *arguments: object, **options: object) -> "Any":
            __tracebackhide__ = True
            file = os.path.realpath(str(path))
            package = self.guard.package_holding(file)
            if package is None:
                return import_path(path, *arguments, **options)
            name = package.module_name(file)
            if os.path.basename(file) == "conftest.py":
                self.guard.collected.add(file)
            if "importlib" in str(options.get("mode")):  # in this mode pytest would pass over the path hooks
                __import__(name)
                return sys.modules[name]
            try:
                return import_path(path, *arguments, **options)
            except ImportError as error:
                if type(error).__name__.endswith("MismatchError") and error.args[0] == name:
                    return sys.modules[name]
                raise

        return import_by_name


def lies_in(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + "/")


def is_named_like_a_test(path: str) -> bool:
    name = os.path.basename(path)
    return name in ("conftest.py", "tests.py") or name.startswith("test_") or name.endswith("_test.py")


def read(path: str) -> bytes:
    with open(path, "rb") as stream:
        return stream.read()
