"""Made-up CellReplay recordings for tests."""

from pathlib import Path

# A base delay of 20 ms that rises to 30 and falls again in the first 100 ms.
LIGHT = ((0, 20, (0, 3, 5)), (50, 30, (0, 2, 3)), (100, 20, (0, 3, 5)), (1000, 20, (0, 3, 5)))
STEADY = tuple((time_ms, 15, (0, 3, 5)) for time_ms in (0, 500, 1000))
HEAVY = range(1, 1001)  # 11.2 Mbit/s


def write_folder(folder, light=LIGHT, heavy=HEAVY, corrections=(), up_heavy=None):
    """Writes a recording, and returns the folder's name. Only `up_heavy` sets the uplink apart."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    rows = [" ".join(map(str, (time_ms, delay_ms, *train))) for time_ms, delay_ms, train in light]
    sizes = [f"{100 * number} {each}" for number, each in enumerate(corrections, 1)]
    for side, times_ms in (("down", heavy), ("up", up_heavy or heavy)):
        files = {f"{side}-delay-light-pdo": rows, f"{side}-heavy-pdo": times_ms}
        for name, lines in (files | {f"latency-offset-{side}": sizes}).items():
            if lines:
                (folder / name).write_text("".join(f"{line}\n" for line in lines))
    return str(folder)
