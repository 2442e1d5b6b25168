"""Text that comes from users, packages and scenarios, made fit to show."""

import codecs
import hashlib
import json
import re
from collections.abc import Collection
from itertools import islice
from typing import Any
from urllib.parse import quote, unquote

from compatgrid.standalone.masking import is_words

_ANSI = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_AFTER_HASHES = r"(?:vso|teamcity)?\["  # CI logs obey `##[` anywhere in a line, and `::` at its start
_WORKFLOW_COMMAND = re.compile(rf"^(\s*):(?=:)|#(?=#{_AFTER_HASHES})", re.MULTILINE)

_END = r"""(?::\d+)?(?=[/?#\s'"),>]|:?$|:\s)"""
_ANY_HOST = rf"(?:[\w.-]+|\[[\w:.%]+\]){_END}"
_SURE_HOST = rf"(?:[\w.-]+\.[a-z]{{2,}}|\d+(?:\.\d+){{3}}|localhost|\[[\da-f:.]+\]){_END}"
_SURE_SITE = rf"(?=\[|[\w.-]+(?:/|:\d)){_SURE_HOST}"  # with a path or a port, unlike a git ref or an e-mail address
# A password that was not percent-encoded may hold anything, and a path may hold an @, so the host tells where it ends.
_LOGIN = re.compile(
    rf"""(?<=://)(?!/)(
        [^/?\#\s]*(?=@{_SURE_HOST})
        | (?!{_SURE_HOST})(?:(?!://)\S)*?(?=@{_SURE_SITE})  # it holds / ? or #
        | (?=[^/\s:]+:(?!\d*[/\s]))(?!{_SURE_HOST})(?:(?!://)[^"\n]){{,200}}?(?=@{_SURE_SITE})  # spaces
        | [^/?\#\s]*(?=@{_ANY_HOST})
        | (?=[^/\s:]+:)(?!{_ANY_HOST})(?:(?!://)\S)*?(?=@{_ANY_HOST})
        | (?!{_ANY_HOST})[^/\s]*(?=@)
    )@""",
    re.VERBOSE | re.IGNORECASE,
)
_PARAMETERS = re.compile(r"""(git\+\w+)?(://(?:(?!://)[^\s?#'"<>\\])*)(?:\?([^\s#'"<>\\]*))?(?:#([^\s'"<>\\]*))?""")
_SECRET_NAME = re.compile(
    r"token(?!i)|secret|passw|signature|credential|(api|access)key|(\b|_)(sig|key|auth|authorization|jwt|pass|pwd)$",
    re.IGNORECASE,
)
_PACKAGE_ADDRESS = re.compile(r"\.(whl|tar\.gz|zip)$|/\+?simple(/|$)")
_PIPS_OWN = re.compile(r"(sha\d+|md5|subdirectory|egg)=")
# The part of a web or git address after its host, without the punctuation that may follow it in a sentence.
_PATH = re.compile(
    r"""((?:https?|git\+ssh|git\+git)://[^/\s?#'"<>\\]*/)((?:(?!://)[^\s?#'"<>\\])*[^\s?#'"<>\\.,;:)\]`])"""
)
_PACKAGE_FILE = re.compile(r".+\.whl|.+-\d.*\.(tar\.(gz|bz2|xz)|tgz|zip)")
_INDEX_FOLDER = re.compile(r".*(?=/\+?simple(/|$))")  # where an index takes its token
_SHORTEST_TOKEN = 12  # letters and digits that spell no word
STAND_IN = re.compile(r"(?<=/)\.\.\.[0-9a-f]{8}\b")  # for a part of a path that is not shown


def decode(data: bytes) -> str:
    """Decodes text as editors and PowerShell save it: UTF-8 or UTF-16, with or without a byte-order mark."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    if b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
        return data.decode(encoding)
    return data.decode("utf-8-sig")


def visible(text: str) -> str:
    """Drops colour codes, and spells out every other control character but tab and newline."""
    uncoloured = _ANSI.sub("", text.replace("\r\n", "\n"))
    return _CONTROL.sub(lambda found: ascii(found[0]).strip("'"), uncoloured)


def printable(text: str) -> str:
    """Makes text safe for a terminal or a CI log: commands to the CI server, such as `::error::`, are escaped."""
    return _WORKFLOW_COMMAND.sub(lambda found: f"{found[0]}\\", visible(text))


def escape_commands(literals: str) -> str:
    """Escapes the CI command `##[` in JSON, Python or YAML, which means the same afterwards.

    The text must have that only inside double-quoted or Python strings.
    """
    return re.sub(f"(?<=#)#(?={_AFTER_HASHES})", r"\\u0023", literals)


def dumps(data: object, **options: Any) -> str:
    """Writes JSON that is safe for a CI log."""
    return escape_commands(json.dumps(data, **options))


def without_credentials(text: str) -> str:
    """Makes text fit to store or show: its addresses lose their logins, and all in a path that may be a token.

    A short digest stands in for each such part, so addresses that differ still do. A second pass changes nothing.
    """
    if "://" not in text:
        return text
    return _PATH.sub(_with_stand_ins, without_logins(text))


def private_parts(text: str) -> list[str]:
    """Returns the parts of paths that `without_credentials` replaces."""
    found = []
    for address in _PATH.finditer(without_logins(text)):
        found += [part for part, is_private in _path_parts(address) if is_private]
    return found


def stand_in_for(part: str) -> str:
    return "..." + hashlib.sha256(part.encode(errors="replace")).hexdigest()[:8]


def _with_stand_ins(address: re.Match[str]) -> str:
    parts = [stand_in_for(part) if is_private else part for part, is_private in _path_parts(address)]
    return address[1] + "".join(parts)


def _path_parts(address: re.Match[str]) -> list[tuple[str, bool]]:
    """Splits a path, and says of each part whether it is private.

    A package's file is known by its name, so its whole folder is private. Any other path is what names the thing.
    """
    start, path = address.groups()
    folder, _, name = path.rpartition("/")
    if _PACKAGE_FILE.fullmatch(name):
        is_stand_in = STAND_IN.fullmatch(f"/{folder}", 1)
        is_private = bool(folder) and not is_stand_in
        return [(folder, is_private), (path.removeprefix(folder), False)]

    ref = ""
    is_git = start.startswith("git+") or address.string.endswith("git+", 0, address.start())
    if is_git and "@" in path:
        ref = path[path.index("@") :]
    index = _INDEX_FOLDER.match(path)
    folders_of_index = index[0].split("/") if index else []
    parts = []
    for part in re.split("(/)", path.removesuffix(ref)):
        is_private = _is_long(part) if part in folders_of_index else _may_be_token(part)
        parts.append((part, is_private))
    parts.append((ref, False))
    return parts


def _is_long(part: str) -> bool:
    """Whether it has room for a token, of whatever shape."""
    return _may_be_token(part) or any(len(run) >= _SHORTEST_TOKEN for run in re.findall(r"[A-Za-z0-9]+", part))


def _may_be_token(part: str) -> bool:
    """Whether it has enough letters and digits that spell no word."""
    random = [run for run in re.findall(r"[A-Za-z0-9]+", part) if not is_words(run)]
    return sum(map(len, random)) >= _SHORTEST_TOKEN


def without_logins(text: str) -> str:
    """Drops `user:password@`, signed queries and tokens in fragments from the addresses in a text."""
    if "://" not in text:
        return text
    text = _LOGIN.sub(lambda found: found[0] if _is_ssh_user(found) else "", text)
    return _PARAMETERS.sub(_without_secret_parameters, text)


def secrets_in(url: str) -> list[str]:
    """Returns the secret parts of an address, as written, percent-decoded and percent-encoded."""
    if "://" not in url:  # as a proxy may be written
        url = f"http://{url}"
    login, bare = split_login(url)
    parts = [*_secrets_in_login(login or ""), *_secrets_in_path(bare), *_secrets_in_parameters(bare)]
    spellings = []
    for part in parts:
        if part:
            spellings += [part, unquote(part), encode_login(part)]
    return list(dict.fromkeys(spellings))


def _secrets_in_login(login: str) -> list[str]:
    user, _, password = login.partition(":")
    user_is_token = password in ("", "x-oauth-basic") or len(user) >= 16
    return [password, user] if user_is_token else [password]


def _secrets_in_path(url: str) -> list[str]:
    is_secret = _is_long if _INDEX_FOLDER.match(url) else _may_be_token
    secrets = []
    for private in private_parts(url):
        secrets += [part for part in private.split("/") if is_secret(part)]
    return secrets


def _secrets_in_parameters(url: str) -> list[str]:
    address = _PARAMETERS.search(url)
    if not address:
        return []
    _, _, query, fragment = address.groups(default="")
    secrets = []
    for pair in query.split("&") + fragment.split("&"):
        if _is_secret(pair, address):
            value = pair.partition("=")[2]
            secrets.append(value or pair)
    return secrets


def split_login(url: str) -> tuple[str | None, str]:
    """Returns the `user:password` of one address, and the address without it.

    `urlsplit` would not do: it fails on some addresses, and quotes them in its error.
    """
    scheme, slashes, rest = url.partition("://")
    if not slashes:
        return None, url
    # A lone address does not end at a space. The stand-in keeps every position.
    without_spaces = re.sub(r"\s", "!", rest)
    found = _LOGIN.match(slashes + without_spaces, len(slashes))
    if not found:
        return None, url
    login = rest[: len(found[1])]
    if scheme.endswith("ssh") and ":" not in login:  # such as `git`, which is part of the address
        return None, url
    return login, f"{scheme}://{rest[len(found[0]) :]}"


def encode_login(login: str) -> str:
    return quote(login, safe="%:", errors="surrogateescape")


def normal_url(url: str) -> str:
    """Percent-encodes an address's login. Raises ValueError with a message for the user, which quotes none of it."""
    login, bare = split_login(url)
    scheme, _, rest = bare.partition("://")
    if scheme.endswith("file") or not rest:
        return url
    if re.search("[/?#]", login or "") or not re.match(rf"([\w.-]+@)?{_ANY_HOST}", rest):
        raise ValueError(
            "the address has no valid host and port; in a password, write / as %2F, ? as %3F, # as %23, "
            "a comma as %2C and a space as %20"
        )
    if login is None:
        return url
    return f"{scheme}://{encode_login(login)}@{rest}"


def _is_ssh_user(login: re.Match[str]) -> bool:
    return login.string.endswith("ssh://", 0, login.start()) and ":" not in login[1]


def _is_secret(pair: str, address: re.Match[str]) -> bool:
    """Whether one parameter of a query or a fragment is a secret.

    A package's address has little use for long parameters but to sign it. Elsewhere they must look the part.
    """
    name, equals, value = pair.partition("=")
    if _PIPS_OWN.match(pair):
        return False
    if equals and (_SECRET_NAME.search(name) or _may_be_token(unquote(value))):
        return True
    is_package = address[1] or _PACKAGE_ADDRESS.search(address[2])
    return bool(is_package) and len(value or name) >= 8


def _without_secret_parameters(address: re.Match[str]) -> str:
    """Drops a whole query if it holds a secret, and those parameters of a fragment that are secrets."""
    git, start, query, fragment = address.groups()
    text = (git or "") + start
    if query is not None:
        is_signed = any(_is_secret(pair, address) for pair in query.split("&"))
        if not is_signed:
            text += f"?{query}"
    if fragment is not None:
        kept = [pair for pair in fragment.split("&") if not _is_secret(pair, address)]
        if kept:
            text += "#" + "&".join(kept)
    return text


def size(count: float) -> str:
    """Writes a number of bytes in kB, MB or GB."""
    if count >= 1e9:
        return f"{count / 1e9:.1f} GB"
    if count >= 1e6:
        return f"{count / 1e6:.0f} MB"
    return f"{count / 1e3:.0f} kB"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def first_few(names: Collection[str], most: int) -> str:
    """Lists at most so many names, as in `a, b and 3 more`."""
    text = ", ".join(islice(names, most))
    if len(names) > most:
        text += f" and {len(names) - most:,} more"
    return text
