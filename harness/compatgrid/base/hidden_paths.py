"""Keeps in this host's cache what records leave out of an address's path, so that a recorded cell can run again."""

import re
from collections.abc import Iterable

from compatgrid.base.cache import Cache, cache_root
from compatgrid.base.errors import HarnessError
from compatgrid.base.text import STAND_IN, private_parts, stand_in_for, without_credentials

KIND = "addresses"


def remember_addresses(texts: Iterable[str], cache: Cache) -> None:
    """Stores the private parts of the paths in these texts. Raises HarnessError for a path that has lost them."""
    for text in texts:
        for url in re.findall(r"\w+://\S+", text):
            if STAND_IN.search(url):
                raise HarnessError(
                    f"a record does not hold the whole of {without_credentials(url)}, and this host's cache does not"
                    " have the rest; give the whole address, or run the matrix file that has it"
                )
        for part in private_parts(text):
            key = stand_in_for(part).lstrip(".")
            if not cache.read(KIND, key):
                cache.write(KIND, key, part.encode(errors="surrogateescape"))


def with_whole_addresses(text: str) -> str:
    """Puts back each part of a path that this host has stored."""
    if "://" not in text:
        return text
    return STAND_IN.sub(_stored_part, text)


def _stored_part(found: re.Match[str]) -> str:
    """Returns the part that a stand-in stands for, or else the stand-in itself."""
    stand_in = found[0]
    try:
        path = cache_root() / KIND / stand_in.lstrip(".")
        return path.read_bytes().decode(errors="surrogateescape")
    except OSError:
        return stand_in
