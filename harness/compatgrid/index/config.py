"""The user's index, proxy and certificate settings, as pip and uv have them. No other setting of theirs is read."""

import configparser
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compatgrid.base.errors import UsageError
from compatgrid.base.text import normal_url
from compatgrid.model.torch_builds import PUBLIC_INDEXES
from compatgrid.project.file_contents import optional_toml

CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
PROXY_VARIABLES = (
    "http_proxy",
    "HTTP_PROXY",
    "https_proxy",
    "HTTPS_PROXY",
    "all_proxy",
    "ALL_PROXY",
    "no_proxy",
    "NO_PROXY",
)


@dataclass(frozen=True, kw_only=True)
class IndexConfig:
    urls: tuple[str, ...]  # the first that has a project serves it; "" is the default index
    merged: tuple[str, ...] = ()  # the last of `urls`, where those are pip's: they serve a project together
    certificates: str | None = None
    client_certificate: str | None = None
    proxy: str | None = None
    trusted_hosts: tuple[str, ...] = ()
    timeout: float = 30
    torch_indexes: str = PUBLIC_INDEXES  # the address below which each of PyTorch's back ends has its index


def read_index_config() -> IndexConfig:
    """Reads the settings from the environment, and from pip's and uv's files."""
    env = os.environ
    pip = _pip_file_settings()
    uv = _uv_file_settings()

    main = _as_url(_main_index(pip, uv))
    extras_of_uv, extras_of_pip = _extra_indexes(pip, uv)
    # uv's extra indexes are asked one by one. pip's serve a project together with the main one, which comes last.
    one_by_one = _distinct_urls(extras_of_uv)
    together = [url for url in _distinct_urls(extras_of_pip) if url != main and url not in one_by_one]
    if main not in one_by_one:
        together.append(main)

    trusted_hosts: list[str] = []
    for hosts in (env.get("PIP_TRUSTED_HOST"), env.get("UV_INSECURE_HOST"), pip.get("trusted-host")):
        trusted_hosts += (hosts or "").split()
    try:
        timeout = float(env.get("COMPATGRID_HTTP_TIMEOUT") or 30)
    except ValueError:
        raise UsageError("COMPATGRID_HTTP_TIMEOUT must be a number of seconds") from None
    return IndexConfig(
        urls=(*one_by_one, *together),
        merged=tuple(together) if len(together) > 1 else (),
        certificates=_first_variable("PIP_CERT", *CERTIFICATE_VARIABLES) or pip.get("cert") or None,
        client_certificate=_first_variable("PIP_CLIENT_CERT", "SSL_CLIENT_CERT") or pip.get("client-cert"),
        proxy=env.get("PIP_PROXY") or pip.get("proxy"),
        trusted_hosts=tuple(trusted_hosts),
        timeout=timeout,
        torch_indexes=_as_url(env.get("COMPATGRID_TORCH_INDEX") or PUBLIC_INDEXES),
    )


def _first_variable(*names: str) -> str | None:
    """Returns the value of the first of these environment variables that is set and not empty."""
    for name in names:
        if os.environ.get(name):
            return os.environ[name]
    return None


def _main_index(pip: dict[str, str], uv: dict[str, Any]) -> str:
    """Returns the main index as the user wrote it. Variables come before files, and uv's settings before pip's."""
    candidates = [_first_variable("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")]
    candidates += [index["url"] for index in uv.get("index", []) if index.get("default")]
    candidates += [uv.get("index-url"), pip.get("index-url")]
    return next(filter(None, candidates), "")


def _extra_indexes(pip: dict[str, str], uv: dict[str, Any]) -> tuple[list[str], list[str]]:
    """Returns uv's extra indexes, and pip's. If a variable names any, the files are not read for them."""
    env = os.environ
    of_uv = env.get("UV_INDEX", "").split() + env.get("UV_EXTRA_INDEX_URL", "").split()
    of_pip = env.get("PIP_EXTRA_INDEX_URL", "").split()
    if of_uv or of_pip:
        return of_uv, of_pip
    of_uv = [index["url"] for index in uv.get("index", []) if not index.get("default") and not index.get("explicit")]
    of_uv += uv.get("extra-index-url", [])
    return of_uv, pip.get("extra-index-url", "").split()


def _distinct_urls(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(map(_as_url, texts)))


def _as_url(text: str) -> str:
    """Returns the URL of an index that is given as a URL or a path."""
    name, equals, rest = text.partition("=")
    if equals and "/" not in name:  # uv allows `name=URL`
        text = rest
    if not text:
        return ""
    try:
        return normal_url(text) if "://" in text else Path(text).resolve().as_uri()
    except ValueError as error:
        raise UsageError(f"an index in pip's or uv's settings cannot be used: {error}") from None


def _config_home() -> Path:
    variable = "APPDATA" if os.name == "nt" else "XDG_CONFIG_HOME"
    return Path(os.environ.get(variable) or os.path.expanduser("~/.config"))


def _pip_file_settings() -> dict[str, str]:
    """Reads pip's files. A later file wins, and `[install]` wins over `[global]`."""
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return {}
    files = [
        "/etc/xdg/pip/pip.conf",
        "/etc/pip.conf",
        os.path.expanduser("~/.pip/pip.conf"),
        os.path.expanduser("~/Library/Application Support/pip/pip.conf"),
        _config_home() / ("pip/pip.ini" if os.name == "nt" else "pip/pip.conf"),
    ]
    if chosen:
        files.append(chosen)
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read(map(str, files), encoding="locale")
    except (configparser.Error, UnicodeDecodeError):
        raise UsageError("pip's configuration cannot be read; `pip config debug` lists its files") from None
    settings = {}
    for section in ("global", "install"):
        if section in parser:
            for key, value in parser[section].items():
                settings[key.replace("_", "-")] = value
    return settings


def _uv_file_settings() -> dict[str, Any]:
    """Reads uv's files. A later file wins, and within a file, `[pip]` does."""
    if os.environ.get("UV_NO_CONFIG"):
        return {}
    chosen = os.environ.get("UV_CONFIG_FILE")
    paths = [Path(chosen)] if chosen else [Path("/etc/uv/uv.toml"), _config_home() / "uv/uv.toml"]
    settings: dict[str, Any] = {}
    for path in paths:
        if os.access(path, os.R_OK):
            found = optional_toml(path)
            settings |= found
            settings |= found.get("pip", {})
    return settings
