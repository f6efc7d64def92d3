"""Tells what kind of file some bytes are, and refuses one that is not what its name says."""

import io
import zipfile

from flows.files.answers import Unreadable

PDF, PICTURE, OTHER = "application/pdf", "image/*", "application/octet-stream"
_ZIP, _OLD_OFFICE, _PROGRAM = "zip", "ole", "program"
_STARTS = {
    b"\x89PNG\r\n": PICTURE, b"\xff\xd8\xff": PICTURE, b"GIF87a": PICTURE, b"GIF89a": PICTURE, b"II*\0": PICTURE,
    b"MM\0*": PICTURE, b"PK\x03\x04": _ZIP, b"PK\x05\x06": _ZIP, b"\xd0\xcf\x11\xe0": _OLD_OFFICE,
    b"\x7fELF": _PROGRAM, b"MZ\x90\0": _PROGRAM,
}  # fmt: skip
_TEXTS = {
    "txt": "text/plain", "md": "text/plain", "log": "text/plain", "json": "application/json", "csv": "text/csv",
    "tsv": "text/csv", "xml": "application/xml",
}  # fmt: skip
_NAMED = {
    "pdf": PDF,
    **dict.fromkeys(["png", "jpg", "jpeg", "jfif", "gif", "webp", "tif", "tiff"], PICTURE),
    **dict.fromkeys(["zip", "docx", "xlsx", "pptx", "odt", "ods"], _ZIP),
    **dict.fromkeys(_TEXTS, ""),
}
_MOST_UNPACKED_BYTES = 500 * 2**20


def kind_of(name: str, content: bytes) -> str:
    """A media type, or PICTURE. Raises Unreadable."""
    suffix = name.rpartition(".")[2].lower() if "." in name else ""
    found = _by_its_start(content[:12] if suffix in _TEXTS else content)  # A text may mention how a PDF starts.
    start = content[:500].removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if start.startswith((b"<!doctype html", b"<html")) and suffix not in ("html", "htm", "xls", "doc"):
        raise Unreadable("web_page")
    if _NAMED.get(suffix, found) != found:
        raise Unreadable("encrypted" if (found, _NAMED[suffix]) == (_OLD_OFFICE, _ZIP) else "misnamed")
    if found == _ZIP:
        _check_archive(content)
    if found in (PDF, PICTURE) and (suffix in _NAMED or not suffix.isalpha()):  # "Invoice 1.2" has no suffix.
        return found
    return _TEXTS.get(suffix, OTHER)


def _by_its_start(content: bytes) -> str:
    if content[:4] == b"RIFF" and content[8:12] == b"WEBP":
        return PICTURE
    known = next((kind for start, kind in _STARTS.items() if content.startswith(start)), "")
    return known or (PDF if b"%PDF-" in content[:1024] else "")


def _check_archive(content: bytes) -> None:
    """The bot unpacks none, but a tool may."""
    try:
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
    except zipfile.BadZipFile:
        raise Unreadable("damaged") from None
    if sum(member.file_size for member in members) > _MOST_UNPACKED_BYTES:
        raise Unreadable("bomb")
    if any(member.flag_bits & 1 for member in members):
        raise Unreadable("encrypted")
