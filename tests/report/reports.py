"""What the tests of the report share."""

import warnings

import tomli_w

import cellbench

STEPS = ["12Mbit/s:1s 4Mbit/s:1s", "6Mbit/s:2s 9Mbit/s:1s", "8Mbit/s:1s 5Mbit/s:2s"]
TITLES = {"CUBIC": "cubic", "BBR": "bbr", "Reno": "reno", "Vegas": "vegas"}
VARIANT = "=[red]$x_1$ 5% <script>網Я"
TRACE = "=<script>alert(1)<!-- $\\frac$ 100% [red] 網.down"


def ran(folder, figures=True, **table):
    (folder / "e.toml").write_text(tomli_w.dumps({"duration": "4s"} | table), "utf-8")
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # such as of a missing glyph
        return cellbench.run(folder / "e.toml", out=folder / "out", figures=figures)


def sections(find):
    return [section.get_attribute("id") for section in find("section")]
