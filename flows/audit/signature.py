"""Signs evidence, so that it can be checked without the audit key."""

import hashlib
import hmac

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat


class Signer:
    def __init__(self, audit_key: bytes) -> None:
        key = Ed25519PrivateKey.from_private_bytes(hmac.digest(audit_key, b"the key that signs evidence", "sha256"))
        self.sign = key.sign
        self.public_key = key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()
        self.fingerprint = hashlib.sha256(self.public_key.encode()).hexdigest()
