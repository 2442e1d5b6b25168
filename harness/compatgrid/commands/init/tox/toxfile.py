"""A tox plugin whose command, `describe`, writes the expanded settings of each default environment as JSON.

Unlike `tox config`, it needs none of the project's plugins or interpreters, and so installs nothing.
"""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

from tox.config.cli.parser import ToxParser
from tox.config.loader.memory import MemoryLoader
from tox.config.set_env import SetEnv
from tox.config.sets import ConfigSet
from tox.config.types import Command
from tox.plugin import impl
from tox.session.env_select import CliEnv, register_env_select_flags
from tox.session.state import State
from tox.tox_env.python.pip.pip_install import Pip
from tox.tox_env.python.pip.req_file import PythonConstraints, PythonDeps
from tox.tox_env.python.virtual_env.runner import VirtualEnvRunner
from tox.tox_env.register import ToxEnvRegister

KEYS = (
    "base_python",
    "commands_pre",
    "commands",
    "commands_post",
    "change_dir",
    "set_env",
    "pass_env",
    "deps",
    "constraints",
    "extras",
    "dependency_groups",
    "install_command",
    "runner",
    "uv_resolution",
    "no_default_groups",
    "only_groups",
    "uv_sync_flags",
    "platform",
    "ignore_outcome",
    "system_site_packages",
    "pylock",
    "skip_install",
)
# Our runner answers to the names of tox-uv's too, so that this plugin need not be installed.
RUNNERS = ("described", "uv-venv-runner", "uv-venv-lock-runner")


class DescribedInstaller(Pip):
    def default_install_command(self, *_: object, **__: object) -> Command:
        """pip's own default depends on the interpreter, which need not exist."""
        return Command(["pip", "install", "{packages}"])


class DescribedRunner(VirtualEnvRunner):
    """Answers for an environment that is never made."""

    def register_config(self) -> None:
        super().register_config()
        self.conf.add_config("uv_resolution", str, "", "as in tox-uv")
        self.conf.add_config("only_groups", set[str], set(), "as in tox-uv")
        self.conf.add_config("uv_sync_flags", list[str], [], "as in tox-uv")
        self.conf.add_config("no_default_groups", bool, lambda *_: bool(self.conf["dependency_groups"]), "as in tox-uv")

    @cached_property
    def installer(self) -> Pip:
        return DescribedInstaller(self)

    @property
    def _package_types(self) -> tuple[str, ...]:
        return (*super()._package_types, "uv", "uv-editable")  # the last two are tox-uv's

    def env_python(self) -> Path:
        return self.env_bin_dir() / "python"

    def env_bin_dir(self) -> Path:
        return self.env_dir / "bin"

    def env_site_package_dir(self) -> Path:
        return self.env_dir / "site-packages"

    def _default_pass_env(self) -> list[str]:
        """Passes nothing by default, so that `pass_env` holds only what the project wrote."""
        return []


def _runner_named(name: str) -> type[DescribedRunner]:
    class NamedRunner(DescribedRunner):
        @staticmethod
        def id() -> str:
            return name

    return NamedRunner


@impl
def tox_register_tox_env(register: ToxEnvRegister) -> None:
    for name in RUNNERS:
        register.add_run_env(_runner_named(name))
    register.default_env_runner = RUNNERS[0]


@impl
def tox_add_core_config(core_conf: ConfigSet) -> None:
    """Overrides what the project requires of tox, which tox would otherwise install."""
    core_conf.loaders.insert(0, MemoryLoader(requires=[], min_version="4"))


@impl
def tox_add_option(parser: ToxParser) -> None:
    command = parser.add_command("describe", [], "describe environments", describe)
    register_env_select_flags(command, default=CliEnv())


def describe(state: State) -> int:
    found: dict[str, dict[str, Any]] = {}
    for name in state.envs.iter():
        conf = state.envs[name].conf
        try:
            found[name] = {key: _plain(conf[key]) for key in KEYS if key in conf}
        except Exception as error:  # one environment's fault is no reason to lose the others
            found[name] = {"error": str(error) or type(error).__name__}
    for name, runner in state.envs.unavailable_envs().items():
        found[name] = {"error": f"its runner, {runner}, comes from a plugin"}
    Path(__file__).with_name("described.json").write_text(json.dumps(found, default=str), encoding="utf-8")
    return 0


def _plain(value: object) -> object:
    """Returns one of tox's values as JSON can hold it."""
    if isinstance(value, SetEnv):
        return {name: value.load(name) for name in value}
    if isinstance(value, Command):
        return value.raw_args
    if isinstance(value, PythonDeps | PythonConstraints):
        return value.lines()
    if isinstance(value, set):
        return sorted(value)
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value
