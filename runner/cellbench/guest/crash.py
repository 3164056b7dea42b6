"""Finds in the kernel's log why a guest ended early, and at which line of an algorithm."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from cellbench.guest.tools import run_tool
from cellbench.support.errors import SetupError

_KERNEL_FAULT = re.compile(r"(?m)^\[ *([\w.]+)\] (WARNING: CPU.*|BUG: .*|Kernel panic - .*)")
_OUR_FAULT = re.compile(r"cellbench: (.*)")
_CAUSES = {
    "Kernel mode signal 8": "a division by zero",
    "Kernel mode signal 4": "an invalid instruction, as for a certain division by zero,",
    "Kernel mode fault|Segfault with no mm|tried to access user memory": "a bad memory access",
}
# Where the fault is, or a caller's return address. The trace marks guesses with a "?".
_FRAME = re.compile(r"(RIP: \w+:|WARNING: CPU.* |>\] )([\w.]+)\+0x(\w+)/0x\w+ \[(\w+)\]")
_KERNEL_HEADER = re.compile(r"/tree/(\./)?(include|arch)/")


def _lines_at(module: Path, symbol: str, offset: int) -> Iterator[tuple[str, str]]:
    """Yields the function and the FILE:LINE at an address, from the innermost inlined one out."""
    symbols = run_tool(["objdump", "--syms", module], module.parent)
    if found := re.search(rf"(?m)^(\w+) .* F (\S+)\t\w+ {re.escape(symbol)}$", symbols):
        address = hex(int(found[1], 16) + offset)
        command = ["addr2line", "--functions", "--inlines", "-j", found[2], "-e", str(module)]
        lines = run_tool([*command, address], module.parent).splitlines()
        yield from zip(lines[::2], lines[1::2], strict=True)


def _place(symbol: str, offset: int, module: Path) -> str:
    try:
        for function, line in _lines_at(module, symbol, offset):
            if not _KERNEL_HEADER.search(line) and "?" not in line:
                return f"{function} at {Path(line.partition(' (discriminator')[0]).name}"
    except (OSError, SetupError):  # a guest that was imported needs no binutils
        pass
    return f"{symbol} of {module.stem}"


def place_of_fault(log: str, modules: Mapping[str, Path]) -> str:
    """Such as " in my_ack at my_cc.c:12", for the innermost call in one of these modules."""
    for kind, symbol, offset, name in _FRAME.findall(log):
        if name in modules:
            is_return = not kind.startswith("RIP")  # it points just past the call
            return f" in {_place(symbol, int(offset, 16) - is_return, modules[name])}"
    return ""


def describe_fault(log: str, modules: Mapping[str, Path]) -> str | None:
    """What ended the guest, where and when, if the end of its log tells."""
    if not (fault := _KERNEL_FAULT.search(log)):
        ours = _OUR_FAULT.search(log)
        return ours[1] if ours else None
    time, message = fault.groups()
    if not (place := place_of_fault(log, modules)):
        return message
    cause = next((text for each, text in _CAUSES.items() if re.search(each, message)), "a fault")
    when = "during setup" if time == "setup" else f"{float(time):.3f} s into the run"
    return f"{cause}{place}, {when}: {message}"
