"""A script that has hatch expand a project's environments, with their matrices, overrides and scripts.

Unlike `hatch env show`, it needs none of the project's plugins. Its argument is the folder that holds question.json
and takes answer.json.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

from hatch.cli.application import Application
from hatch.project.core import Project
from hatch.utils.fs import Path as HatchPath


def main(scratch: Path) -> None:
    marker = json.loads((scratch / "question.json").read_text(encoding="utf-8"))["marker"]
    project = _project(scratch)
    written = project.metadata.hatch.config
    plugins = _remove_plugins(written)
    has_test_matrix = "matrix" in written.get("envs", {}).get("hatch-test", {})

    config = project.config
    names = [*config.envs, *(name for name in config.internal_envs if name.split(".")[0] == "hatch-test")]
    groups = {}
    for group, matrix in {**config.matrices, **config.internal_matrices}.items():
        groups.update(dict.fromkeys(matrix["envs"], group))
    described = []
    for name in names:
        group = groups.get(name, name)
        has_matrix = has_test_matrix if group == "hatch-test" else name in groups
        try:
            settings = _settings(project.get_environment(name), marker)
        except Exception as error:  # one environment's fault is no reason to lose the others
            settings = {"error": str(error)}
        described.append({"name": name, "group": group, "has_matrix": has_matrix, **settings})
    answer = {"environments": described, "plugins": plugins}
    (scratch / "answer.json").write_text(json.dumps(answer), encoding="utf-8")


def _project(scratch: Path) -> Any:
    app = Application(sys.exit, verbosity=0, enable_color=False, interactive=False)
    app.config_file.restore()
    app.config_file.load()
    app.data_dir = app.cache_dir = HatchPath(scratch / "home")
    app.project = Project(HatchPath.cwd())
    app.project.set_app(app)
    return app.project


def _remove_plugins(written: dict[str, Any]) -> list[str]:
    """Makes every environment a plain one. Returns the names of the types and collectors that it had."""
    plugins = list(written.pop("env", {}).get("collectors", ()))
    for settings in written.get("envs", {}).values():
        plugins.append(settings.pop("type", "virtual"))
    return sorted(set(plugins) - {"virtual"})


def _settings(environment: Any, marker: str) -> dict[str, Any]:
    config = environment.config
    arguments = []
    if environment.name.split(".")[0] == "hatch-test":
        arguments = config.get("default-args", ["tests"])
        os.environ["HATCH_TEST_ARGS"] = f" {environment.join_command_args(_test_options(config))}"
    scripts = {}
    for name in environment.scripts:
        try:
            plain = list(environment.resolve_commands([environment.join_command_args([name, *arguments])]))
            scripts[name] = {"plain": plain, "marked": list(environment.resolve_commands([f"{name} {marker}"]))}
        except ValueError:  # such as a script for releases, which needs a token
            continue
    return {
        "python": config.get("python", ""),
        "dependencies": list(environment.environment_dependencies),
        "features": config.get("features", []),
        "groups": config.get("dependency-groups", []),
        "variables": dict(environment.env_vars),
        "installs_project": not environment.skip_install,
        "platforms": environment.platforms,
        "members": [str(member.project.location) for member in environment.workspace.members],
        "before": list(environment.resolve_commands(environment.pre_install_commands)),
        "after": list(environment.resolve_commands(environment.post_install_commands)),
        "scripts": scripts,
    }


def _test_options(config: dict[str, Any]) -> list[str]:
    """Returns the options that `hatch test` gives to pytest. hatch works them out within that command alone."""
    options = list(config.get("extra-args", ()))
    if not config.get("randomize"):
        options += ["-p", "no:randomly"]
    if config.get("parallel"):
        options += ["-n", "logical"]
    if "retries" in config:
        options += ["--reruns", str(config["retries"])]
    if "retry-delay" in config:
        options += ["--reruns-delay", str(config["retry-delay"])]
    return options


if __name__ == "__main__":
    main(Path(sys.argv[1]))
