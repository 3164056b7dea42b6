"""Checking a document against the shape and the version of its format."""

from typing import Annotated, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from cellbench.traces.source import Source

Shape = TypeVar("Shape")
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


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
