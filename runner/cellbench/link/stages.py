"""Every stage that a path can have."""

from cellbench.link.bottleneck import Bottleneck
from cellbench.link.delay import Delay
from cellbench.link.loss import Loss
from cellbench.link.policer import Policer
from cellbench.link.stage import Stage

# In the order in which a packet meets them on the downlink.
STAGES: tuple[type[Stage], ...] = (Delay, Loss, Policer, Bottleneck)
