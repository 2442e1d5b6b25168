"""Masks secrets in text."""

import re
from collections.abc import Callable, Iterable

from harness.standalone.answers import secret_masker
from harness.text import secrets_in, without_credentials


def secrets_of_addresses(texts: Iterable[str]) -> list[str]:
    return [secret for text in texts for url in re.findall(r"[\w+]+://\S+", text) for secret in secrets_in(url)]


def redactor(secrets: Iterable[str]) -> Callable[[str], str]:
    mask = secret_masker(secrets)
    return lambda text: without_credentials(mask(text))
