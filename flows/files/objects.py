"""The object store that holds the files: a folder, Azure Blob or S3."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property

import obstore
from obstore.exceptions import BaseError, NotFoundError
from obstore.store import ObjectStore, from_url

from flows import limits


class ObjectStoreDown(Exception):
    """The message has no address in it, because an address can hold a key."""


class Objects:
    """Each method raises ObjectStoreDown."""

    def __init__(self, url: str) -> None:
        self._url = url

    @cached_property
    def _store(self) -> ObjectStore:
        if self._url.startswith("file:"):
            return from_url(self._url, mkdir=True)
        if self._url.startswith("memory:"):
            return from_url(self._url)
        return from_url(self._url, retry_config={"max_retries": 5, "retry_timeout": timedelta(seconds=10)})

    async def put(self, key: str, content: bytes) -> None:
        with _explained():  # In one request, so that a crash leaves no parts behind.
            await obstore.put_async(self._store, key, content, use_multipart=False)

    async def get(self, key: str) -> bytes:
        """No more is read than a file can be long."""
        with _explained():
            found = await obstore.get_async(self._store, key)
            return b"" if found.meta["size"] > limits.FILE_BYTES else bytes(await found.bytes_async())

    async def delete(self, key: str) -> None:
        with _explained(), suppress(FileNotFoundError, NotFoundError):
            await obstore.delete_async(self._store, key)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, NotFoundError):
        raise ObjectStoreDown("the file or its container is not there") from None
    except (BaseError, OSError, ValueError) as error:
        raise ObjectStoreDown(f"it cannot be reached, or refuses the bot ({type(error).__name__})") from None
