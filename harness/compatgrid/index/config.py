"""The user's index, proxy and certificate settings, as pip and uv have them. No other setting of theirs is read."""

import configparser
import os
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compatgrid.base.errors import UsageError
from compatgrid.base.text import normal_url

CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
PROXY_VARIABLES = tuple(
    case(f"{name}_proxy") for name in ("http", "https", "all", "no") for case in (str.lower, str.upper)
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


def read_index_config() -> IndexConfig:
    env, pip, uv = os.environ, _pip_file_settings(), _uv_file_settings()
    named = uv.get("index", [])
    in_uv_file = [index["url"] for index in named if index.get("default")] + [uv.get("index-url")]
    candidates = [env.get("UV_DEFAULT_INDEX"), env.get("UV_INDEX_URL"), env.get("PIP_INDEX_URL"), *in_uv_file]
    default = next(filter(None, [*candidates, pip.get("index-url")]), "")
    of_uv = f"{env.get('UV_INDEX', '')} {env.get('UV_EXTRA_INDEX_URL', '')}".split()
    of_pip = env.get("PIP_EXTRA_INDEX_URL", "").split()
    if not (of_uv or of_pip):
        of_uv = [index["url"] for index in named if not index.get("default") and not index.get("explicit")]
        of_uv += uv.get("extra-index-url", [])
        of_pip = pip.get("extra-index-url", "").split()
    main = _as_url(default)
    first = dict.fromkeys(map(_as_url, of_uv))
    last = [url for url in dict.fromkeys([*map(_as_url, of_pip), main]) if url not in first]
    last.sort(key=lambda url: url == main)
    bundles = [env.get("PIP_CERT"), *map(env.get, CERTIFICATE_VARIABLES), pip.get("cert")]
    trusted = [env.get("PIP_TRUSTED_HOST"), env.get("UV_INSECURE_HOST"), pip.get("trusted-host")]
    try:
        timeout = float(env.get("COMPATGRID_HTTP_TIMEOUT") or 30)
    except ValueError:
        raise UsageError("COMPATGRID_HTTP_TIMEOUT must be a number of seconds") from None
    return IndexConfig(
        urls=(*first, *last),
        merged=tuple(last) if len(last) > 1 else (),
        certificates=next(filter(None, bundles), None),
        client_certificate=env.get("PIP_CLIENT_CERT") or env.get("SSL_CLIENT_CERT") or pip.get("client-cert"),
        proxy=env.get("PIP_PROXY") or pip.get("proxy"),
        trusted_hosts=tuple(" ".join(filter(None, trusted)).split()),
        timeout=timeout,
    )


def _as_url(text: str) -> str:
    name, equals, rest = text.partition("=")
    text = rest if equals and "/" not in name else text  # uv allows `name=URL`
    try:
        return text and (normal_url(text) if "://" in text else Path(text).resolve().as_uri())
    except ValueError as error:
        raise UsageError(f"an index in pip's or uv's settings cannot be used: {error}") from None


def _config_home() -> Path:
    return Path(os.environ.get("APPDATA" if os.name == "nt" else "XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))


def _pip_file_settings() -> dict[str, str]:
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
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read([*map(str, files), *([chosen] if chosen else [])], "locale")
    except (configparser.Error, UnicodeDecodeError):
        raise UsageError("pip's configuration cannot be read; `pip config debug` lists its files") from None
    sections = (parser[name] for name in ("global", "install") if name in parser)
    return {key.replace("_", "-"): value for section in sections for key, value in section.items()}


def _uv_file_settings() -> dict[str, Any]:
    chosen = os.environ.get("UV_CONFIG_FILE")
    settings: dict[str, Any] = {}
    for path in [Path(chosen)] if chosen else [Path("/etc/uv/uv.toml"), _config_home() / "uv/uv.toml"]:
        try:
            with suppress(OSError):
                found = tomllib.loads(path.read_text("utf-8"))
                settings |= found | found.get("pip", {})
        except ValueError as error:
            raise UsageError(f"{path} cannot be read: {error}") from None
    return {} if os.environ.get("UV_NO_CONFIG") else settings
