"""Compresses what the page's script unpacks: its data, and Plotly's own script."""

import base64
import gzip
import json
from functools import cache
from importlib import metadata

PLOTLY_SCRIPT = "plotly/package_data/plotly.min.js"
GZIP_LEVEL = 4  # higher levels take twice the time to save a tenth


def packed(content: bytes) -> str:
    return base64.b64encode(gzip.compress(content, GZIP_LEVEL, mtime=0)).decode()


def packed_json(data: object) -> str:
    return packed(json.dumps(data, separators=(",", ":"), allow_nan=False).encode())


@cache
def plotly() -> dict[str, str]:
    """Plotly's packed script, version and licence. Its Python code is never imported."""
    package = metadata.distribution("plotly")
    licence = next(file for file in package.files or () if file.name == "LICENSE.txt")
    return {
        "script": packed(package.locate_file(PLOTLY_SCRIPT).read_bytes()),  # type: ignore[attr-defined]
        "version": package.version,
        "licence": licence.read_text("utf-8"),
    }
