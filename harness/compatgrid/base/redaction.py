"""Takes secrets out of text on this host, which knows more of them than a bundle does."""

import re
from collections.abc import Callable, Iterable

from compatgrid.base.text import secrets_in, without_credentials
from compatgrid.standalone.masking import Masker, Secret


def secrets_of_addresses(texts: Iterable[str]) -> list[Secret]:
    """Returns the secret parts of every address in these texts."""
    found = []
    for text in texts:
        for url in re.findall(r"[\w+]+://\S+", text):
            found += [Secret(value) for value in secrets_in(url)]
    return found


def redactor(masker: Masker) -> Callable[[str], str]:
    """Returns a function that masks the known secrets, and drops the credentials of any other address."""
    return lambda text: without_credentials(masker.text(text))
