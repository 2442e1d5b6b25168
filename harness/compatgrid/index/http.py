"""Fetches with bounded retries. Messages say what was wanted and never where from: they end up in reports."""

import hashlib
import io
import os
import re
import ssl
import threading
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from compatgrid.base.errors import HarnessError
from compatgrid.base.run_context import Once, RunContext
from compatgrid.base.text import encode_login, normal_url, secrets_in, split_login
from compatgrid.index.config import PROXY_VARIABLES, IndexConfig
from compatgrid.model.releases import File
from compatgrid.standalone.masking import Secret

if TYPE_CHECKING:
    import requests

ATTEMPTS = 4
T = TypeVar("T")


class NotFound(HarnessError):
    status = 404


class Refused(HarnessError):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class _Transient(HarnessError):
    """Worth another try, after at least `wait` seconds."""

    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__(message)
        self.wait = wait


def local_path(url: str) -> Path | None:
    return Path(url2pathname(urlsplit(url).path)) if url.startswith("file:") else None


def _proxy_secrets(config: IndexConfig) -> set[str]:
    proxies = [os.environ.get(name) for name in PROXY_VARIABLES if name.lower() != "no_proxy"]
    secrets: set[str] = set()
    for proxy in [config.proxy, *proxies]:
        if proxy:
            secrets.update(secrets_in(proxy))
    return secrets


class Http:
    def __init__(self, config: IndexConfig, context: RunContext) -> None:
        self._config = config
        self._context = context
        self._logins: dict[str, tuple[str, str]] = {}  # by the address that they came with
        self._secrets = _proxy_secrets(config)
        self._lock = threading.Lock()
        self._session: requests.Session | None = None

    def register_credentials(self, url: str) -> str:
        """Keeps a URL's login, and returns the URL without it, so that it is never stored. A query stays."""
        with self._lock:
            self._secrets.update(secrets_in(url))
            login, bare = split_login(usable_url(url, "a URL"))
            if login is not None:
                user, _, password = login.partition(":")
                # requests sends Latin-1, so these are the very bytes that were written.
                self._logins[_as_prefix(bare)] = (unquote(user, "latin-1"), unquote(password, "latin-1"))
        return bare

    def expand_variables(self, url: str) -> str:
        """Fills the host's variables into an address from `indexes`. Their values count as secrets."""
        login = re.match(r"\w+://[^/]*@", url)
        login_ends = login.end() if login else 0

        def value(variable: re.Match[str]) -> str:
            name = variable[1] or variable[2]
            if name not in os.environ:
                if variable[1]:  # in braces, so it cannot be a plain dollar sign
                    raise HarnessError(f"`indexes` uses the environment variable ${{{name}}}, which is not set")
                return variable[0]
            text = os.environ[name]
            with self._lock:
                if "://" in text:
                    self._secrets.update(secrets_in(text))
                elif not Secret(text, name).is_plain:
                    self._secrets.add(text)
            return encode_login(text) if variable.start() < login_ends else text

        return re.sub(r"\$\{(\w+)\}|\$(\w+)", value, url)

    def secrets(self) -> list[str]:
        """Returns the secrets of the proxies, of every address registered so far, and of the variables in `indexes`."""
        with self._lock:
            return sorted(self._secrets)

    def login_for(self, url: str) -> tuple[str, str] | None:
        """Returns the login of the longest address that is a prefix of this one, or else of the closest on its host."""
        wanted = _as_prefix(url).split("/")
        with self._lock:
            logins = dict(self._logins)

        def closeness(address: str) -> tuple[bool, int]:
            parts = address.split("/")
            shared = max(count for count in range(len(parts) + 1) if parts[:count] == wanted[:count])
            is_prefix = shared == len(parts)
            return is_prefix, shared

        on_host = [address for address in logins if address.split("/")[:3] == wanted[:3]]  # scheme, nothing, host
        if not on_host:
            return None
        return logins[max(on_host, key=closeness)]

    def get(
        self,
        url: str,
        what: str,
        *,
        method: str = "GET",
        headers: Mapping[str, str] | None = None,
        is_cut: Callable[["requests.Response"], bool] = lambda _: False,
    ) -> "requests.Response":
        """Fetches a whole answer. `what` names it in messages, and one that `is_cut` is fetched again."""

        def attempt() -> "requests.Response":
            with self._request(method, url, what, headers or {}) as response:
                _ = response.content  # read here, where a cut is retried
            if is_cut(response):
                raise _Transient(f"{what} was cut short")
            return response

        return self._retried(attempt)

    def status(self, url: str, what: str) -> int:
        """Returns the status of a GET, without reading the answer. An outage still raises."""

        def attempt() -> int:
            with self._request("GET", url, what, {}) as response:
                return response.status_code

        try:
            return self._retried(attempt)
        except (NotFound, Refused) as error:
            return error.status

    def download(self, file: File, target: Path) -> str:
        """Downloads the file and returns its digest, which matches the listed one if there is one."""
        what = file.filename

        def attempt() -> str:
            seen = hashlib.sha256()
            with target.open("wb") as stream:
                for chunk in self._chunks(file.url, what):
                    seen.update(chunk)
                    stream.write(chunk)
                    self._context.count_download(len(chunk))
            if file.sha256 and file.sha256.lower() != seen.hexdigest():
                raise _Transient(f"{what} does not match the digest that the index lists, and was not installed")
            if not file.sha256 and file.size and file.size != target.stat().st_size:
                raise _Transient(f"{what} does not have the size that the index lists, and was not installed")
            if not file.sha256 and file.is_wheel and not zipfile.is_zipfile(target):
                raise _Transient(f"{what} is not a valid wheel, or was cut short")
            return seen.hexdigest()

        return self._retried(attempt)

    def _chunks(self, url: str, what: str) -> Iterator[bytes]:
        if path := local_path(url):
            with path.open("rb") as stream:
                yield from iter(lambda: stream.read(1 << 20), b"")
        else:
            with self._request("GET", url, what, {"Accept-Encoding": "identity"}) as response:
                yield from response.iter_content(1 << 18)

    def _retried(self, attempt: Callable[[], T]) -> T:
        import tenacity

        def pause(state: tenacity.RetryCallState) -> float:
            error = state.outcome.exception() if state.outcome else None
            asked = error.wait if isinstance(error, _Transient) else 0
            return min(30, max(asked, 0.25 * 2.0**state.attempt_number))

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Transient),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            wait=pause,
            sleep=self._context.sleep,
            reraise=True,
        )
        try:
            return retrying(attempt)
        except _Transient as error:
            raise HarnessError(
                f"{error} ({ATTEMPTS} tries)", way_out="check the index and the network, and run again"
            ) from None

    @contextmanager
    def _request(self, method: str, url: str, what: str, headers: Mapping[str, str]) -> Iterator["requests.Response"]:
        import requests

        self._context.check()
        config = self._config
        try:
            with self._connect().request(
                method,
                url,
                headers=headers,
                auth=self.login_for(url),
                stream=True,
                timeout=config.timeout,
                verify=self._verification(url),
                cert=config.client_certificate,
                proxies=self._proxies(url),
            ) as response:
                _raise_for_status(response, what)
                yield response
        except requests.RequestException as error:
            if isinstance(error, requests.exceptions.SSLError) and not _is_dropped_tls(error):
                raise HarnessError(f"TLS failed for {what}", way_out="set SSL_CERT_FILE to your CA bundle") from None
            trouble = "timed out" if "timed out" in str(error) else "could not be reached, or dropped the connection,"
            raise _Transient(f"the index {trouble} for {what}") from None
        except ValueError:  # its message would quote the address
            raise HarnessError(f"the address of {what} is not valid", way_out="check the index and any proxy") from None

    def _verification(self, url: str) -> str | bool:
        """Returns requests' `verify`: False for a trusted host, else the user's CA bundle, else True."""
        parts = urlsplit(url)
        trusted = self._config.trusted_hosts
        if parts.hostname in trusted or parts.netloc in trusted:
            return False
        return self._config.certificates or True

    def _proxies(self, url: str) -> dict[str, str]:
        """Returns the proxies by scheme: pip's own, or else those of the environment that apply to this URL."""
        from requests.utils import get_environ_proxies

        if self._config.proxy:
            return dict.fromkeys(("http", "https"), _proxy_url(self._config.proxy))
        schemes = (urlsplit(url).scheme, "all")
        return {scheme: _proxy_url(proxy) for scheme, proxy in get_environ_proxies(url).items() if scheme in schemes}

    def _connect(self) -> "requests.Session":
        import requests

        with self._lock:
            if self._session is None:
                self._session = requests.Session()
                adapter = requests.adapters.HTTPAdapter(pool_maxsize=32)
                if not (self._config.trusted_hosts or self._config.client_certificate):  # those change the context
                    adapter.poolmanager.connection_pool_kw["ssl_context"] = _shared_tls_context()
                for scheme in ("http://", "https://"):
                    self._session.mount(scheme, adapter)
            return self._session


def _shared_tls_context() -> ssl.SSLContext:
    """Returns a context that reads each CA bundle once.

    requests has each connection read it again, which takes longer than most requests, and has no setting against that.
    So the method is replaced, and tests/index/test_tls.py fails if urllib3 comes to call it in another way.
    """
    from urllib3.util import create_urllib3_context

    context = create_urllib3_context()
    load = context.load_verify_locations
    loaded: Once[None] = Once()

    def load_once(*where: Any) -> None:
        loaded.get(where, lambda: load(*where))

    context.load_verify_locations = load_once  # type: ignore[method-assign, assignment]
    return context


def _is_dropped_tls(error: BaseException) -> bool:
    """Whether TLS failed because the other side hung up. requests raises the same error for a bad certificate."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLEOFError | ssl.SSLZeroReturnError | ssl.SSLSyscallError):
            return True
        cause = cause.__context__
    return False


def _proxy_url(proxy: str) -> str:
    return usable_url(proxy if "://" in proxy else f"http://{proxy}", "the proxy")


def usable_url(url: str, what: str) -> str:
    try:
        return normal_url(url)
    except ValueError as error:
        raise HarnessError(f"{what} cannot be used: {error}") from None


def _as_prefix(url: str) -> str:
    scheme, host, path = urlsplit(url)[:3]
    return f"{scheme}://{host.lower()}{path.rstrip('/')}"


def _raise_for_status(response: "requests.Response", what: str) -> None:
    code = response.status_code
    message = f"the index answered {code} for {what}"
    if code in (404, 410):
        raise NotFound(message)
    if code in (408, 429) or (code >= 500 and code != 501):
        after = response.headers.get("Retry-After", "")
        raise _Transient(message, float(after) if after.isdecimal() else 0)
    if code in (401, 403):
        raise Refused(f"{message}; check its credentials", code)
    if code >= 400:
        raise Refused(message, code)


class RemoteFile(io.RawIOBase):
    """Reads parts of a large file by range requests."""

    def __init__(self, http: Http, url: str, what: str, size: int) -> None:
        self._http = http
        self._url = url
        self._what = what
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}
        self._position = origins[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = min(len(buffer), self._size - self._position)
        if count <= 0:
            return 0
        span = f"{self._position}-{self._position + count - 1}"
        answer = self._http.get(
            self._url, self._what, headers={"Range": f"bytes={span}", "Accept-Encoding": "identity"}
        )
        data = answer.content
        sent_range = answer.headers.get("Content-Range")
        if len(data) != count or sent_range not in (None, f"bytes {span}/{self._size}", f"bytes {span}/*"):
            raise Refused(f"the index sent the wrong part of {self._what}")
        buffer[:count] = data
        self._position += count
        return count
