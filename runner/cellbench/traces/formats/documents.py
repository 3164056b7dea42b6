"""Reading JSON, and checking a document against the shape and the version of its format."""

import json
import re
from typing import Annotated, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from cellbench.traces.formats.lines import is_comment
from cellbench.traces.source import Source

Shape = TypeVar("Shape")
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
# A list of one number is the start of a line of iperf's text: "[  5] local".
_START = re.compile(r'\s*+(\{|\[\s*+([\[\]{"]|\d[\d.]*+\s*+,))')
_BLANKS = re.compile(r"\s*")


def matches(source: Source) -> bool:
    return bool(_START.match(_without_remarks(source.head)))


def read_all(source: Source) -> list[object]:
    """The JSON documents of a file, which may hold several in a row."""
    text, decoder = _without_remarks(source.text()).rstrip(), json.JSONDecoder(parse_int=float)
    found, position = [], 0
    try:
        while (blanks := _BLANKS.match(text, position)) and blanks.end() < len(text):
            document, position = decoder.raw_decode(text, blanks.end())
            found.append(document)
    except json.JSONDecodeError as error:
        raise source.error(f"the JSON is broken or cut short: {error.msg}.", error.lineno) from None
    except RecursionError:
        raise source.error("this JSON is nested too deeply to be a trace.") from None
    return found


def _without_remarks(text: str) -> str:
    """Blanks out comments, and what iperf3 and a terminal print around JSON at Ctrl-C."""
    lines = (line.removeprefix("^C") for line in text.split("\n"))
    messages = ("iperf3: ", "warning: ", "WARNING: ")
    return "\n".join("" if is_comment(x) or x.startswith(messages) else x for x in lines)


def validated(source: Source, shape: type[Shape], document: object) -> Shape:
    try:
        return TypeAdapter(shape).validate_python(document)
    except ValidationError as error:
        first = error.errors()[0]
        location = ", ".join(f"entry {p + 1}" if isinstance(p, int) else p for p in first["loc"])
        raise source.error(f"{location or 'the document'}: {first['msg']}.") from None


def refuse_other_version(source: Source, found: object, known: int) -> None:
    if found not in (known, str(known)):
        shown = f"{found:g}" if isinstance(found, float) else repr(found)
        raise source.error(
            f"it is in version {shown} of its format, and this cellbench reads version {known}. "
            "Upgrade cellbench."
        )
