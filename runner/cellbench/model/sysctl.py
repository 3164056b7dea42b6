"""A sysctl with its value, and the names of those that the rest of a run must allow for."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:  # it loads numpy, which --help must not wait for
    from cellbench.model.flow import Flow

End = Literal["server", "client"]

SEND_BUFFER = "net.ipv4.tcp_wmem"
RECEIVE_BUFFER = "net.ipv4.tcp_rmem"
UNSENT_LIMIT = "net.ipv4.tcp_notsent_lowat"
WINDOW_SCALING = "net.ipv4.tcp_window_scaling"


@dataclass(frozen=True)
class Sysctl:
    end: End
    name: str
    numbers: tuple[int, ...]

    @property
    def value(self) -> str:
        return " ".join(map(str, self.numbers))


def sender(flow: "Flow") -> End:
    return "client" if flow.is_upward else "server"
