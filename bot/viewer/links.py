"""Signed links to a request's files. Whoever has one can see that file until it expires."""

import hmac
import time

from flows import limits
from flows.audit.chain import Keys


class Links:
    def __init__(self, public_url: str, keys: Keys) -> None:
        self._url, self._secrets = public_url, keys.secrets

    def to(self, request_id: str, index: int) -> str:
        """`index` is the file's place on the card, from 1."""
        claim = f"{request_id}.{index}.{int(time.time()) + limits.LINK_SECONDS}"
        return f"{self._url}/files/{claim}.{_signature(self._secrets[0], claim)}/"

    def read(self, token: str) -> tuple[str, int] | None:
        claim, _, signature = token.rpartition(".")
        if not any(hmac.compare_digest(_signature(secret, claim), signature) for secret in self._secrets):
            return None
        request_id, index, until = claim.split(".")
        return (request_id, int(index)) if time.time() < int(until) else None


def _signature(secret: bytes, claim: str) -> str:
    return hmac.digest(secret, f"a link to a file: {claim}".encode(), "sha256").hex()[:40]
