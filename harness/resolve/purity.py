"""Whether a source tree gives the same pure wheel in any Python, as far as its declarations establish that.

A wheel's tag cannot tell: optional C speed-ups give a pure wheel where the compiler is missing, and a `setup.py` may
compute its requirements from the Python that runs it. So the build must run none of the project's own code.
"""

import ast
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.digests import digest
from harness.errors import BuildFailed
from harness.model.cell import HOST_PYTHON
from harness.resolve.build_tools import BuildSystem, read_build_system

# The package of each back end, and its table of pyproject.toml.
BACKENDS = {
    "flit_core.buildapi": ("flit-core", "flit"),
    "hatchling.build": ("hatchling", "hatch"),
    "pdm.backend": ("pdm-backend", "pdm"),
    "poetry.core.masonry.api": ("poetry-core", "poetry"),
    "setuptools.build_meta": ("setuptools", "setuptools"),
    "setuptools.build_meta:__legacy__": ("setuptools", "setuptools"),
    "uv_build": ("uv-build", "uv"),
}
PLAIN_TOOLS = {"wheel", "hatch-fancy-pypi-readme"}
GIT_PLUGINS = {"setuptools-scm", "hatch-vcs"}  # they take the version from git
ASKS_GIT = re.compile(r"pdm\.version\.source=scm|hatch\.version\.source=vcs|hatch\..*\.hooks\.vcs\.")
# The settings and files by which each back end would run code, or compile some.
RUNS_CODE = re.compile(
    r"hatch\.(build|metadata)\.(.*\.)?hooks\.(?!vcs\.|fancy-pypi-readme\.)|hatch\.version\.source=(?!regex$|vcs$)"
    r"|poetry\.build[.=]"
    r"|pdm\.build\.(custom-hook|run-setuptools|setup-script)|pdm\.version\.(source=call|version_format)"
    r"|setuptools\.(cmdclass|ext.modules|namespace.packages)|distutils\.(?!bdist_wheel\.universal)|flit\.metadata"
    r"|setuptools\.dynamic\.(?!version\.).*\.attr="
)
HOOK_FILES = ("hatch.toml", "pdm_build.py")
CFG_RUNS_CODE = re.compile(r"(attr|cmdclass|setup.requires|namespace.packages)\s*[:=]|^\[(build|install)", re.I | re.M)
PLAIN_KEYWORDS = re.compile(
    r"name|version|(long_)?description\w*|author\w*|maintainer\w*|licen[sc]e\w*|\w*urls?|classifiers|keywords|platforms"
    r"|packages|py_modules|package_dir|\w*package_data|(install|python)_requires|(extras|tests)_require|entry_points"
    r"|scripts|zip_safe"
)


@dataclass(frozen=True, kw_only=True)
class PureProject:
    backend: str  # the name of its package
    needs_git: bool
    declarations: str  # the digest of the files that say how it is built


def read_pure_project(folder: Path, system: BuildSystem, minor: str) -> PureProject | None:
    """None wherever there is doubt. `minor` is the cell's Python, since a back end may parse a module."""
    if system.backend_path or system.backend not in BACKENDS or any((folder / name).exists() for name in HOOK_FILES):
        return None
    backend, table = BACKENDS[system.backend]
    try:
        texts = [_text(folder / name) for name in ("pyproject.toml", "setup.cfg", "setup.py")]
        pyproject, tools = tomllib.loads(texts[0]), {canonicalize_name(Requirement(r).name) for r in system.requires}
        tool = pyproject.get("tool", {})
        settings = list(_settings({name: tool[name] for name in (table, "distutils") if name in tool}))
        if tools - {backend, *PLAIN_TOOLS, *GIT_PLUGINS} or any(map(RUNS_CODE.match, settings)):
            return None
        if backend == "setuptools" and (CFG_RUNS_CODE.search(texts[1]) or not _is_literal_call(texts[2], minor)):
            return None
        if not all(_states(folder, *wanted, minor) for wanted in _read_from_modules(pyproject, backend)):
            return None
    except (ValueError, SyntaxError, TypeError, AttributeError, KeyError, OSError):
        return None  # the back end says what is wrong
    needs_git = bool(tools & GIT_PLUGINS) or any(map(ASKS_GIT.match, settings))
    return PureProject(backend=backend, needs_git=needs_git, declarations=digest(texts))


def ignores_repository(folder: Path) -> bool:
    """Whether its build surely has no use for `.git`. Poetry and hatchling look for what git ignores."""
    try:
        pure = read_pure_project(folder, read_build_system(folder), HOST_PYTHON)
    except (BuildFailed, TypeError, AttributeError):
        return False
    if not pure or pure.needs_git or pure.backend == "poetry-core":
        return False
    return pure.backend != "hatchling" or (folder / ".gitignore").is_file()


def _text(path: Path) -> str:
    return path.read_text("utf-8") if path.exists() else ""


def _settings(table: Mapping[str, Any], above: str = "") -> Iterator[str]:
    """Each as `hatch.version.source=vcs`. An empty table ends in a dot."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _settings(value, f"{above}{key}.") if value else [f"{above}{key}."]
        else:
            yield f"{above}{key}={value}"


def _parse(text: str, minor: str) -> ast.Module:
    """Raises SyntaxError unless that Python surely reads it. `feature_version` does not cover f-strings."""
    version = int(minor.split(".")[1])
    module = ast.parse(text, feature_version=(3, version))
    fields = (node for node in ast.walk(module) if isinstance(node, ast.FormattedValue))
    if version < 12 and not all(isinstance(field.value, ast.Name) and field.conversion == -1 for field in fields):
        raise SyntaxError
    return module


def _is_literal_call(setup_py: str, minor: str) -> bool:
    """Whether it does nothing but call `setup` with constants. Raises ValueError at an argument that is computed."""
    for statement in _parse(setup_py, minor).body:
        match statement:
            case ast.Import(names=[ast.alias(name="setuptools", asname=None)]) | ast.Expr(value=ast.Constant()):
                pass
            case ast.ImportFrom(module="setuptools", names=names) if not any(name.asname for name in names):
                pass
            case ast.Expr(value=ast.Call(args=[]) as call) if _calls(call, "setup"):
                for keyword in call.keywords:
                    if not PLAIN_KEYWORDS.fullmatch(keyword.arg or ""):
                        return False
                    values = [value := keyword.value]
                    if isinstance(value, ast.Call) and _calls(value, "find_packages"):
                        values = [*value.args, *(inner.value for inner in value.keywords)]
                    list(map(ast.literal_eval, values))
            case _:
                return False
    return True


def _calls(call: ast.Call, function: str) -> bool:
    return ast.unparse(call.func) in (function, f"setuptools.{function}")


def _read_from_modules(pyproject: Mapping[str, Any], backend: str) -> Iterator[tuple[str, str]]:
    """The modules and variables that the back end reads. It imports a module unless it finds a constant there."""
    project, tool = pyproject.get("project", {}), pyproject.get("tool", {})
    if backend == "flit-core":
        module = tool.get("flit", {}).get("module", {}).get("name") or project["name"].replace("-", "_")
        names = {"version": "__version__", "description": "__doc__"}
        yield from ((module, names[field]) for field in project.get("dynamic", ()))
    elif backend == "setuptools" and (attr := tool.get(backend, {}).get("dynamic", {}).get("version", {}).get("attr")):
        module, _, name = attr.rpartition(".")
        yield module, name


def _states(folder: Path, module: str, name: str, minor: str) -> bool:
    stem = module.replace(".", "/")
    places = (folder / top / f"{stem}{end}" for top in (".", "src") for end in (".py", "/__init__.py"))
    (path,) = filter(Path.is_file, places)
    tree = _parse(_text(path), minor)
    if name == "__doc__":
        return bool(ast.get_docstring(tree))
    values = [s.value for s in tree.body if isinstance(s, ast.Assign) and ast.unparse(s.targets[0]) == name]
    return bool(values) and all(isinstance(value, ast.Constant) for value in values)
