"""Checking a JSON document against the shape that its format has."""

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
        place = ", ".join(f"entry {p + 1}" if isinstance(p, int) else p for p in first["loc"])
        raise source.error(f"{place or 'the document'}: {first['msg']}.") from None
