"""Finds in the kernel's log why a guest ended early, and at which line of an algorithm."""

import re
from collections.abc import Mapping
from pathlib import Path

from cellbench.guest.tools import run_tool
from cellbench.support.errors import SetupError

_KERNEL_FAULT = re.compile(r"(?m)^\[ *([\w.]+)\] (WARNING: CPU.*|BUG: .*|Kernel panic - .*)")
_OUR_FAULT = re.compile(r"cellbench: (.*)")
_CAUSES = {
    "Kernel mode signal 8": "a division by zero",
    "Kernel mode signal 4": "an invalid instruction, such as a division by a constant zero,",
    "Kernel mode fault|Segfault with no mm|tried to access user memory": "a bad memory access",
}
_BUG = re.compile(r"(?m)^\[[ \w.]+\] BUG: failure at ([^:\n]+:\d+)/(\w+)\(\)!")
# The faulting instruction, the return address of a warning, or any address on the stack.
_ADDRESS = re.compile(
    r"(?m)^\[[ \w.]+\] (RIP: \w+:|WARNING: CPU.* | \[<\w+>\] \? )([\w.]+)\+0x(\w+)/0x\w+ \[(\w+)\]"
)
_KERNEL_HEADER = re.compile(r"/tree/(\./)?(include|arch)/")


def _line_at(module: Path, symbol: str, offset: int, is_return: bool) -> str | None:
    """The function and the line at an address. There is none if it cannot be a return address."""

    def output_of(*command: str) -> str:
        return run_tool([*command, module], module.parent)

    symbols = output_of("objdump", "--syms")
    if not (found := re.search(rf"(?m)^(\w+) .* F (\S+)\t\w+ {re.escape(symbol)}$", symbols)):
        return None
    address, section = int(found[1], 16) + offset, f"--section={found[2]}"
    if is_return:
        code = output_of("objdump", "--disassemble", section, f"--stop-address={address}")
        if "\tcall" not in code.rstrip().rpartition("\n")[2]:
            return None
        address -= 1
    lines = output_of("addr2line", hex(address), "-f", "--inlines", section, "-e").splitlines()
    for function, line in zip(lines[::2], lines[1::2], strict=True):  # the innermost first
        if not _KERNEL_HEADER.search(line) and "?" not in line:
            return f"{function} at {Path(line.partition(' (discriminator')[0]).name}"
    return symbol


def place_of_fault(log: str, modules: Mapping[str, Path]) -> str:
    """Such as " in my_ack at my_cc.c:12", for the innermost call in one of these modules."""
    if bug := _BUG.search(log):
        return f" in {bug[2]} at {Path(bug[1]).name}"
    for kind, symbol, offset, name in _ADDRESS.findall(log):
        if name not in modules:
            continue
        try:
            line = _line_at(modules[name], symbol, int(offset, 16), not kind.startswith("RIP"))
        except (OSError, SetupError):  # a guest that was imported needs no binutils
            line = f"{symbol} of {name}"
        if line:  # the stack also holds what is left of earlier calls
            return f" probably in {line}" if kind.endswith("? ") else f" in {line}"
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
