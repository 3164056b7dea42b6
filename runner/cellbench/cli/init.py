"""cellbench init and schema."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from cellbench.cli.options import print_json
from cellbench.experiment.schema import experiment_schema
from cellbench.support.errors import BadInput
from cellbench.support.messages import log

SCHEMA_FILE = "cellbench.schema.json"


def init(
    file: Annotated[Path, typer.Argument(help="The file to write.")] = Path("experiment.toml"),
) -> None:
    """Write a commented experiment, and beside it the schema that gives editors completion.

    Example: cellbench init study.toml
    """
    from cellbench.experiment.starter import starter

    shown = shlex.quote(str(file))
    text = starter(shown if shown.isprintable() else "FILE", SCHEMA_FILE)
    try:
        with file.open("x", encoding="utf-8") as opened:
            opened.write(text)
    except OSError as error:
        raise BadInput(f"Cannot create {file}: {error.strerror}. Choose another name.") from None
    if not (schema_file := file.with_name(SCHEMA_FILE)).exists():
        schema_file.write_text(json.dumps(experiment_schema(), indent=2) + "\n")
    log.info(f"Wrote {file}. Edit it, then:\n  cellbench run {shown}")


def schema() -> None:
    """Print the JSON Schema of experiment files.

    Example: cellbench schema > cellbench.schema.json
    """
    print_json(experiment_schema())
