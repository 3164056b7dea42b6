"""Every stage that a path can have."""

from cellbench.link.bottleneck import Bottleneck
from cellbench.link.cellreplay import CellReplay
from cellbench.link.delay import Delay
from cellbench.link.gro import Gro
from cellbench.link.handover import Handover
from cellbench.link.harq import Harq
from cellbench.link.loss import Loss
from cellbench.link.policer import Policer
from cellbench.link.promotion import Promotion
from cellbench.link.stage import Stage
from cellbench.link.uplink_grant import UplinkGrant
from cellbench.link.wired import Wired

# In the order in which a packet meets them on the downlink: the network, the cell, the receiver.
STAGES: tuple[type[Stage], ...] = (
    *(Delay, Loss, Wired, Policer),
    *(Promotion, UplinkGrant, Handover, Bottleneck, CellReplay, Harq),
    Gro,
)
