"""The text hash that detects edits to History and Results."""

import hashlib


def hash_text(text: str) -> int:
    """Return the first 64 bits of the SHA-256 of `text`. Workbooks store values derived from it."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8])
