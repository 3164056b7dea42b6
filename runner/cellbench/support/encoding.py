"""Decodes text in the encodings that editors and spreadsheets save in."""

import math

from charset_normalizer import CharsetMatch, from_bytes

from cellbench.support.errors import BadInput

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def _best_match(data: bytes) -> CharsetMatch:
    # Numbers and code are not prose, so no encoding is ruled out for giving odd text. Nor does a
    # word like "charset" in a comment declare anything.
    match = from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    ).best()
    if match is None:
        raise BadInput(
            "this is a binary file, or text in another encoding than UTF-8, UTF-16 or "
            "Windows-1252. Save it as UTF-8 text."
        )
    return match


def encoding_of(data: bytes) -> str:
    """The name of the bytes' encoding, for reading a file that starts with them as a stream."""
    return _best_match(data).encoding


def decoded(data: bytes) -> str:
    """Decodes the bytes, and converts every line ending to a plain newline."""
    return str(_best_match(data)).replace("\r\n", "\n").replace("\r", "\n")
