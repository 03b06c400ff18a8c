"""SHA-256 digests that detect edits to what riskxl wrote: a report."""

import hashlib
import struct

_PREFIX, _SUFFIX = b"<!-- riskxl report, SHA-256 ", b" -->\n"
_TRAILER_LENGTH = len(_PREFIX) + 2 * hashlib.sha256().digest_size + len(_SUFFIX)


def append_digest(content: bytes) -> bytes:
    """Return `content` with its digest as a final HTML comment."""
    return content + _PREFIX + hashlib.sha256(content).hexdigest().encode() + _SUFFIX


def append_zip_digest(archive: bytes) -> bytes:
    """Return `archive`, which must have no ZIP comment, with its digest as the comment."""
    # The last field of a ZIP file is the length of the comment (APPNOTE 4.3.16).
    return append_digest(archive[:-2] + struct.pack("<H", _TRAILER_LENGTH))


def has_valid_digest(content: bytes) -> bool:
    """Whether `content` is unchanged since its digest was appended."""
    return append_digest(content[:-_TRAILER_LENGTH]) == content
