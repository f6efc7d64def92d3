"""The certificate that the bot signs in with, in place of a client secret."""

import functools
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key


@dataclass(frozen=True)
class Certificate:
    thumbprint: str
    expires: datetime
    private_key: str = field(repr=False)


@functools.cache
def read_certificate(path: str) -> Certificate:
    """Raises ValueError, with the remedy."""
    try:
        pem = Path(path).read_bytes()
        key, chain = load_pem_private_key(pem, None), x509.load_pem_x509_certificates(pem)
    except OSError as error:
        raise ValueError(f"{path} cannot be read ({error.strerror})") from None
    except TypeError:
        raise ValueError("its key has a password. Write it without one: openssl pkey -in FILE") from None
    except ValueError:
        raise ValueError("it must be a PEM file with a private key and its certificate. Put both in one file") from None
    if not (own := next((each for each in chain if each.public_key() == key.public_key()), None)):
        raise ValueError("its private key does not belong to its certificate")
    private_key = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
    return Certificate(own.fingerprint(hashes.SHA1()).hex(), own.not_valid_after_utc, private_key)
