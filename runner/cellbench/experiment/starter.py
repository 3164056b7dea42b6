"""The commented experiment that `cellbench init` writes."""

import json
import tomllib

from cellbench.experiment.keys import KEYS

_OPENING = """\
# To check it and see what it will take:  cellbench run {file} --dry-run
# To run it:                              cellbench run {file}
# A list is a sweep, and a quantity always carries its unit.

algorithms = ["cubic", "bbr", "bbr2"]  # cellbench algorithms list
traces = ["stationary@first=2", "12Mbit/s"]  # cellbench trace list; or a file of your own
stand_ins = true  # without a network, marked synthetic traces replace unavailable ones
buffer = "1.5MB"  # the bottleneck's queue; also "100p" or "2bdp"
duration = "30s"
repeats = 2  # each starts elsewhere in the trace
"""
_TABLES = """\
# Tables go last. A variant is one more name for `algorithms`, with any module parameters.
# [variant.tolerant]
# base = "bbr2"
# loss_thresh = "20%"

# The sender's sysctls are swept like any key.
# [sysctl]
# "net.ipv4.tcp_slow_start_after_idle" = [0, 1]

# Cases inherit the keys above, and --case picks some of them.
# [case.lossy]
# loss = "1%"
"""


def starter(file_name: str, schema_name: str) -> str:
    """The text of the file. Each key that the opening leaves out follows it as a comment."""
    opening = _OPENING.format(file=file_name)
    others = []
    for key in KEYS.values():
        if key.name in tomllib.loads(opening):
            continue
        values = [key.default] if key.default is not None else key.suggestions
        if values:
            others.append(f"# {key.name} = {json.dumps(values[0])}  # {key.help}")
        else:
            others.append(f"# {key.name}: {key.help}")
    return "\n".join([f"#:schema ./{schema_name}", opening, *others, "", _TABLES])
