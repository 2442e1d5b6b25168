"""Fetches with bounded retries. Messages say what was wanted and never where from: they end up in reports."""

import hashlib
import io
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from harness.errors import HarnessError
from harness.index.config import IndexConfig
from harness.run_context import RunContext
from harness.text import without_credentials

if TYPE_CHECKING:
    import requests

ATTEMPTS = 4
T = TypeVar("T")


class NotFound(HarnessError):
    pass


class Refused(HarnessError):
    pass


class _Passing(HarnessError):
    """Worth another try."""

    wait = 0.0


def local_path(url: str) -> Path | None:
    return Path(url2pathname(urlsplit(url).path)) if url.startswith("file:") else None


class Http:
    def __init__(self, config: IndexConfig, context: RunContext) -> None:
        self._config, self._context = config, context
        self._logins: dict[str, tuple[str, str]] = {}
        self._lock = threading.Lock()
        self._session: requests.Session | None = None

    def register_credentials(self, url: str) -> str:
        """Keeps a URL's credentials for its host, and returns it without them, so that they are never stored."""
        parts, bare = urlsplit(url), without_credentials(url)
        if parts.username is not None:
            self._logins[_origin(bare)] = (unquote(parts.username), unquote(parts.password or ""))
        return bare

    def get(self, url: str, what: str, *, method: str = "GET", **headers: str) -> "requests.Response":
        def attempt() -> "requests.Response":
            with self._request(method, url, what, headers) as response:
                _ = response.content  # read here, where a cut is retried
                return response

        return self._retried(attempt)

    def download(self, url: str, what: str, target: Path, sha256: str | None) -> str:
        """Returns the file's digest, which matches `sha256` if there is one."""

        def attempt() -> str:
            seen = hashlib.sha256()
            with target.open("wb") as stream:
                for chunk in self._chunks(url, what):
                    seen.update(chunk)
                    stream.write(chunk)
                    self._context.count_download(len(chunk))
            if sha256 not in (None, seen.hexdigest()):
                raise _Passing(f"{what} does not match the digest that the index lists, and was not installed")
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
            asked = getattr(state.outcome and state.outcome.exception(), "wait", 0)
            return min(30, max(asked, 0.25 * 2.0**state.attempt_number))

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Passing),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            wait=pause,
            sleep=self._context.sleep,
            reraise=True,
        )
        try:
            return retrying(attempt)
        except _Passing as error:
            raise HarnessError(f"{error} ({ATTEMPTS} tries); check the index and the network, and run again") from None

    @contextmanager
    def _request(self, method: str, url: str, what: str, headers: Mapping[str, str]) -> Iterator["requests.Response"]:
        import requests

        self._context.check()
        config, parts = self._config, urlsplit(url)
        trusted = {parts.hostname, parts.netloc} & set(config.trusted_hosts)
        try:
            with self._connect().request(
                method,
                url,
                headers=headers,
                auth=self._logins.get(_origin(url)),
                stream=True,
                timeout=config.timeout,
                verify=False if trusted else config.certificates or True,
                cert=config.client_certificate,
                proxies={"http": config.proxy, "https": config.proxy} if config.proxy else None,
            ) as response:
                _raise_for_status(response, what)
                yield response
        except requests.exceptions.SSLError:
            raise HarnessError(f"TLS failed for {what}; set SSL_CERT_FILE to your CA bundle") from None
        except requests.RequestException as error:
            trouble = "timed out" if "timed out" in str(error) else "could not be reached, or broke off,"
            raise _Passing(f"the index {trouble} for {what}") from None

    def _connect(self) -> "requests.Session":
        import requests

        with self._lock:
            if self._session is None:
                self._session = requests.Session()
                for scheme in ("http://", "https://"):
                    self._session.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=32))
            return self._session


def _origin(url: str) -> str:
    return "://".join(urlsplit(url)[:2])


def _raise_for_status(response: "requests.Response", what: str) -> None:
    code = response.status_code
    message = f"the index answered {code} for {what}"
    if code in (404, 410):
        raise NotFound(message)
    if code in (408, 429) or (code >= 500 and code != 501):
        passing = _Passing(message)
        after = response.headers.get("Retry-After", "")
        passing.wait = float(after) if after.isdecimal() else 0
        raise passing
    if code >= 400:
        raise Refused(message + ("; check its credentials" if code in (401, 403) else ""))


class RemoteFile(io.RawIOBase):
    """Reads parts of a large file by range requests."""

    def __init__(self, http: Http, url: str, what: str, size: int) -> None:
        self._http, self._url, self._what, self._size, self._position = http, url, what, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = min(len(buffer), self._size - self._position)
        if count <= 0:
            return 0
        span = f"bytes={self._position}-{self._position + count - 1}"
        data = self._http.get(self._url, self._what, Range=span).content
        if len(data) != count:
            raise Refused(f"the index sent the wrong part of {self._what}")
        buffer[:count] = data
        self._position += count
        return count
