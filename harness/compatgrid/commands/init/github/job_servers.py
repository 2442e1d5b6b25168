"""Finds the servers that a job starts: in `services`, with an action, or with a command such as `docker compose up`."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from compatgrid.commands.init.github.documents import load_document, table
from compatgrid.commands.init.github.expressions import as_text
from compatgrid.commands.init.stated.environments import StatedService
from compatgrid.commands.init.stated.program_calls import UNKNOWN, Call, option_values
from compatgrid.commands.init.stated.shell_syntax import WordExpander

PORTS = {"postgresql": 5432, "redis": 6379}  # of the servers that a cell can have
OTHER_SERVERS = r"mysql|mariadb|mongo(?:db)?|memcached|rabbitmq|elasticsearch|oracle|mssql|cockroach(?:db)?|valkey"
COMPOSE_FILES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
EXTENSIONS = ("postgis", "pgvector")
# The variables of PostgreSQL's images, and the inputs of its actions, by the option that they set.
POSTGRESQL_SETTINGS = {
    "database": r"(postgres(ql)?[_ -])?(db|database)",
    "user": r"(postgres(ql)?[_ -])?user(name)?",
    "password": r"(postgres(ql)?[_ -])?pass(word)?",
}


def from_container(container: Mapping[str, Any]) -> StatedService | None:
    """Reads one entry of `services`. An empty image is how a job turns one off."""
    image, _, tag = as_text(container.get("image")).partition("@")[0].rpartition("/")[2].partition(":")
    if not image:
        return None
    name = _server_named(image) or image
    port = ""
    for mapping in container.get("ports") or ():
        found = re.fullmatch(r"(?:.*:)?(\d+):(\d+)(/tcp)?", as_text(mapping))
        if found and int(found[2]) == PORTS.get(name):
            port = found[1]
    extensions = [extension for extension in EXTENSIONS if extension in image]
    return _service(name, tag, port, table(container.get("env")), extensions)


def from_action(action: str, inputs: Mapping[str, Any]) -> StatedService | None:
    name = _server_named(action.partition("@")[0].partition("/")[2])
    if not name:
        return None
    version = port = ""
    for key, value in inputs.items():
        if key.endswith("version"):
            version = as_text(value)
        elif key.endswith("port"):
            port = as_text(value)
    return _service(name, version, port, inputs, ())


def from_call(call: Call) -> list[StatedService]:
    if re.match(r"docker[ -]compose .*\b(up|start)\b", " ".join(call.program)):
        return _from_compose(call)
    service = _started_by(call)
    return [service] if service else []


def _from_compose(call: Call) -> list[StatedService]:
    """Reads the services of Docker Compose that have an image: those that the call names, or else all."""
    names = option_values(call.program, "-f", "--file") or COMPOSE_FILES
    files = [Path(call.folder, name) for name in names if os.path.isfile(os.path.join(call.folder, name))]
    try:
        containers = table(load_document(files[0]).get("services")) if files else {}
    except ValueError:
        return []
    expander = WordExpander(variables=call.variables, arguments=(), folder=call.folder)
    services = []
    for name in [name for name in containers if name in call.program] or containers:
        container = table(containers[name])
        variables = container.get("environment") or {}
        if isinstance(variables, list):
            variables = dict(as_text(pair).partition("=")[::2] for pair in variables)
        expanded = {
            "image": expander.text(as_text(container.get("image"))),
            "ports": [expander.text(as_text(ports)) for ports in container.get("ports") or ()],
            "env": {key: expander.text(as_text(value)) for key, value in table(variables).items()},
        }
        service = from_container(expanded)
        if service:
            services.append(service)
    return services


def _started_by(call: Call) -> StatedService | None:
    program, *arguments = call.program
    if program == "redis-server" and "--version" not in arguments:
        return _service("redis", "", "".join(option_values(arguments, "--port")), {}, ())
    if program == "docker" and arguments[:1] == ["run"]:
        variables = dict(pair.partition("=")[::2] for pair in option_values(arguments, "-e", "--env"))
        not_images = option_values(arguments, "--name", "-e", "--env", "-v", "--health-cmd")
        for word in arguments:
            if _server_named(word) and word not in not_images and not word.startswith("-"):
                ports = option_values(arguments, "-p", "--publish")
                return from_container({"image": word, "env": variables, "ports": ports})
    starts = program in ("systemctl", "service") and {"start", "restart"} & set(arguments)
    name = _server_named(" ".join(arguments)) if starts else None
    return StatedService(name=name) if name else None


def _server_named(text: str) -> str | None:
    if re.search(r"postgres|postgis|pgvector", text.lower()):
        return "postgresql"
    if re.search(r"redis(?![a-z]|-stack|-cluster|-sentinel)", text.lower()):
        return "redis"
    other = re.search(OTHER_SERVERS, text.lower())
    return other[0] if other else None


def _service(name: str, tag: str, port: str, settings: Mapping[str, Any], extensions: Sequence[str]) -> StatedService:
    options: dict[str, object] = {}
    for option, pattern in POSTGRESQL_SETTINGS.items():
        for key, value in settings.items():
            text = as_text(value)
            if name == "postgresql" and re.fullmatch(pattern, key.lower()) and text and UNKNOWN not in text:
                options[option] = text
    user = options.get("user", "postgres")
    usual = {"user": "postgres", "database": user}
    options = {option: value for option, value in options.items() if value != usual.get(option)}
    if port.isdigit() and int(port) != PORTS.get(name):
        options["port"] = port
    if extensions:
        options["conda"] = list(extensions)
    version = re.match(r"(?:pg)?(9\.\d|\d+)", tag)
    return StatedService(name=name, version=version[1] if version else "", options=options)
