"""kernel/link/abi.h, compiled, against the runner's side of it."""

import re
import subprocess
from dataclasses import fields

import pytest

from cellbench.declarations.values import MAX_QUALITIES
from cellbench.experiment.keys import MAX_FLOWS
from cellbench.guest import abi
from cellbench.link.bottleneck import MAHIMAHI_QUEUES
from cellbench.link.loss import CERTAIN_PPB
from cellbench.link.sizes import PACKET_BYTES
from cellbench.model.arrivals import MOST_OPEN_CONNECTIONS, REQUEST_BYTES
from cellbench.support.paths import data_folder
from cellbench.traces import light

HEADER = data_folder("kernel") / "link/abi.h"
STRUCTS = {
    "flow_plan": abi.FLOW_PLAN,
    "arrival_record": abi.ARRIVAL,
    "completion_record": abi.COMPLETION,
    "series_block": abi.SERIES_BLOCK,
    "packet_record": abi.PACKET,
    "sample": abi.SAMPLE,
    "probe_values": abi.PROBE_VALUES,
    "step_report": abi.layout_of(abi.StepReport),
    "step_action": abi.layout_of(abi.StepAction),
    "step_probe": abi.STEP_PROBE,
    "path_counters": abi.layout_of(abi.PathCounters),
    "stage_counters": abi.layout_of(abi.StageCounters),
    "gro_counters": abi.layout_of(abi.GroCounters),
    "entry_counters": abi.layout_of(abi.EntryCounters),
    "socket_counters": abi.layout_of(abi.SocketCounters),
}
STREAMS = [*(each.name for each in fields(abi.Streams)), "count"]
CONSTANTS = {
    **{name: value for name, value in vars(abi).items() if type(value) is int},
    "MAX_FLOWS": MAX_FLOWS,
    "MAX_QUALITIES": MAX_QUALITIES,
    "FULL_PACKET_BYTES": PACKET_BYTES,
    "CELLREPLAY_OPPORTUNITY_BYTES": light.OPPORTUNITY_BYTES,
    "REQUEST_BYTES": REQUEST_BYTES,
    "MOST_OPEN_CONNECTIONS": MOST_OPEN_CONNECTIONS,
    "CERTAIN_PPB": CERTAIN_PPB,
    **{f"FATE_{each.name}": each.value for each in abi.Fate},
    **{f"PROBE_{each.name}": each.value for each in abi.ProbeKind},
    **{f"MOMENT_{each.name}": each.value for each in abi.Moment},
    **{f"QUEUE_{name.upper()}": value for value, name in enumerate(MAHIMAHI_QUEUES)},
    **{f"STREAM_{name.upper()}": value for value, name in enumerate(STREAMS)},
}
del CONSTANTS["FATE_COUNT"]  # follows from the others


def pythons_values():
    """Maps each C expression to the value that the runner relies on."""
    values = CONSTANTS | {f'strcmp(SERVER_ADDRESS, "{abi.SERVER_ADDRESS}")': 0}
    for struct, layout in STRUCTS.items():
        values[f"sizeof(struct {struct})"] = layout.itemsize
        for name, (kind, offset) in layout.fields.items():
            values[f"offsetof(struct {struct}, {name})"] = offset
            values[f"sizeof(((struct {struct} *)0)->{name})"] = kind.itemsize
    return values


def differences(header_text, folder):
    wanted = pythons_values()
    prints = "".join(f'printf("%ld\\n", (long)({expression}));\n' for expression in wanted)
    includes = "".join(f"#include <{name}.h>\n" for name in ("stddef", "stdio", "string"))
    (folder / "abi.c").write_text(f"{includes}{header_text}int main(void) {{\n{prints}}}\n")
    subprocess.run(["gcc", "-Wall", "-Werror", "abi.c", "-o", "abi"], cwd=folder, check=True)
    printed = map(int, subprocess.check_output([folder / "abi"]).split())
    return [name for name, value in zip(wanted, printed, strict=True) if value != wanted[name]]


def test_sizes_offsets_and_values_are_the_runners(tmp_path):
    assert differences(HEADER.read_text(), tmp_path) == []


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ("left, dropped;", "dropped, left;", "offsetof(struct stage_counters, left)"),
        ("__u16 size;", "__u32 size;", "sizeof(struct packet_record)"),
        ("QUEUE_CODEL, QUEUE_PIE", "QUEUE_PIE, QUEUE_CODEL", "QUEUE_PIE"),
    ],
)
def test_a_change_on_one_side_is_found(tmp_path, old, new, found):
    assert found in differences(HEADER.read_text().replace(old, new), tmp_path)


def test_nothing_in_the_header_is_left_out_of_the_comparison():
    code = re.sub(r"(?s)/\*.*?\*/", "", HEADER.read_text())
    assert set(re.findall(r"struct (\w+) \{", code)) == STRUCTS.keys()
    names = set(re.findall(r"\b[A-Z][A-Z_]+\b", code)) - {"CELLBENCH_ABI_H", "SERVER_ADDRESS"}
    assert names == CONSTANTS.keys()
