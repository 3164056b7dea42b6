"""Detects and decodes the text encodings that editors and spreadsheets save in."""

import codecs
import re

_ENCODING_BY_MARK = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


def encoding_of(head: bytes) -> str:
    """Guesses the encoding from a file's first bytes, which may end within a character."""
    for mark, encoding in _ENCODING_BY_MARK.items():
        if head.startswith(mark):
            return encoding
    for zeros, encoding in ((head[1::2], "utf-16-le"), (head[::2], "utf-16-be")):
        if zeros.count(0) > 0.9 * len(zeros):
            return encoding
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"


def decoded(data: bytes) -> str:
    """Decodes the bytes, and converts every line ending to a plain newline."""
    return re.sub(r"\r\n?", "\n", data.decode(encoding_of(data), "replace"))
