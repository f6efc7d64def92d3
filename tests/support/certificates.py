"""A self-signed certificate for a server on loopback."""

import subprocess


def certificate(folder, *names):
    """Returns its file, which is also the authority to trust, and its key's."""
    files = folder / "certificate.pem", folder / "key.pem"
    names = ",".join(["IP:127.0.0.1", *(f"DNS:{name}" for name in names)])
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1", "-subj", "/CN=tests"]
    subprocess.run([*command, "-addext", f"subjectAltName={names}", "-out", files[0], "-keyout", files[1]], check=True)
    return files
