"""The files that travel inside the package."""

import functools
import pkgutil


@functools.cache
def text_of(name: str) -> str:
    return (pkgutil.get_data(__package__, name) or b"").decode()


def version() -> str:
    # version.h is a link to the C programs' header.
    return text_of("version.h").split('"')[1]
