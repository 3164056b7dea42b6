"""Reads damaged copies of saturatr's logs. Any error but BadInput, or any warning, is a fault.

python fuzz/logs.py ROUNDS LOG...
"""

import random
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

from cellbench.errors import BadInput
from cellbench.traces.formats.detect import read_trace
from cellbench.traces.reading import Reading
from cellbench.traces.source import Source


def damaged(content: bytes, draw: random.Random) -> bytes:
    data = bytearray(content)
    for _ in range(draw.randint(1, 4)):
        at = draw.randrange(min(len(data), draw.choice([200, len(data)])) + 1)
        size = draw.choice([1, 1, 1, 8, 24, 2400])
        match draw.randrange(6):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + size]
            case 2:
                data[at:at] = data[at : at + size]
            case 3:
                data[at : at + size] = draw.choice([b"\x00", b"\xff", b"\x7f", b"9"]) * size
            case _:
                data[at : at + 1] = draw.choice([draw.randbytes(1), b"%d" % draw.randrange(10)])
    return bytes(data)


def main(rounds: int, logs: list[bytes]) -> None:
    warnings.simplefilter("error")
    outcomes = Counter[str]()
    path = Path(tempfile.mkdtemp()) / "damaged"
    print(f"After a fault, the log that caused it is {path}.")
    for seed in range(rounds):
        path.write_bytes(damaged(logs[seed % len(logs)], random.Random(seed)))
        try:
            read_trace(Source(path.name, path), Reading())
            outcomes["read"] += 1
        except BadInput:
            outcomes["refused"] += 1
    print(dict(outcomes))


if __name__ == "__main__":
    main(int(sys.argv[1]), [Path(name).read_bytes() for name in sys.argv[2:]])
