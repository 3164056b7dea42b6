"""Decodes text in the encodings that editors and spreadsheets save in."""

import math

from charset_normalizer import CharsetMatch, from_bytes

# Any bytes are valid ISO 8859-1, so a comment in yet another encoding does not spoil its file.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]


def _best_match(data: bytes) -> CharsetMatch:
    # Numbers and code are not prose, so no encoding is ruled out for giving odd text. Nor does a
    # word like "charset" in a comment declare anything.
    match = from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    ).best()
    assert match is not None
    return match


def encoding_of(data: bytes) -> str:
    """The name of the bytes' encoding, for reading a file that starts with them as a stream."""
    return _best_match(data).encoding


def decoded(data: bytes) -> str:
    """Decodes the bytes, and converts every line ending to a plain newline."""
    return str(_best_match(data)).replace("\r\n", "\n").replace("\r", "\n")
