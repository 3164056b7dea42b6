"""The keys of what a flow carries. They may stand at the top, and a flow may set its own."""

from cellbench.declarations import values
from cellbench.declarations.key import Key, Need, Role
from cellbench.declarations.values import OneOf, or_off, or_word, text, time_ms

MAX_TRANSFERS = 100_000

_ARRIVALS = Need(lambda keys: keys["arrivals"], 'arrivals, such as "5/s"')
_A_VIDEO = Need(lambda keys: keys["video"], 'a video, such as "1Mbit/s 3Mbit/s"')

LOAD_KEYS = (
    Key(
        "direction",
        Role.TRAFFIC,
        OneOf("down", "up"),
        "down",
        "Which way the data goes.",
        "Data that goes up takes the `uplink`, by default the recorded one.",
    ),
    Key(
        "pacing_cap",
        Role.TRAFFIC,
        or_off(values.rate_bps),
        None,
        "A sender's highest rate of payload, like 8.5Mbit/s.",
        "This is `SO_MAX_PACING_RATE`.",
        examples=("8.5Mbit/s",),
    ),
    Key(
        "size",
        Role.TRAFFIC,
        or_off(values.size_bytes(values.LARGEST_TRANSFER_BYTES)),
        None,
        "Transfer so much, like 1MB, and time it.",
        "See [transfers](flows.md#transfers).",
        examples=("1MB",),
    ),
    Key(
        "transfers",
        Role.TRAFFIC,
        or_word("endless", "endless", values.whole_number(1, MAX_TRANSFERS)),
        1,
        "How many transfers there are, or endless.",
        examples=("endless",),
        needs=Need(lambda keys: keys["size"], 'a size, such as "1MB"'),
    ),
    Key(
        "pause",
        Role.TRAFFIC,
        time_ms(0),
        "0s",
        "The time between one transfer and the next.",
        needs=Need(
            lambda keys: keys["size"] and keys["transfers"] != 1, "a size and several transfers"
        ),
    ),
    Key(
        "arrivals",
        Role.TRAFFIC,
        or_off(values.rate_per_s),
        None,
        "Let transfers arrive at random at this mean rate, like 5/s, and time each from then.",
        "They need a `size` or a `size_file`. See [arrivals](flows.md#arrivals).",
        examples=("5/s",),
    ),
    Key(
        "size_sigma",
        Role.TRAFFIC,
        or_off(values.plain_number(0, 4)),
        None,
        "Make the arrivals' sizes log-normal with this sigma, like 1.9, and `size` their median.",
        "It is the standard deviation of the size's natural logarithm.",
        examples=(1.9,),
        needs=Need(lambda keys: keys["arrivals"] and keys["size"], "arrivals and a size"),
    ),
    Key(
        "size_file",
        Role.TRAFFIC,
        or_off(text),
        None,
        "Draw the arrivals' sizes from this file, which has one on each line.",
        needs=_ARRIVALS,
    ),
    Key(
        "connections",
        Role.TRAFFIC,
        or_word("new", None, values.whole_number(1, 1000)),
        "new",
        "What carries the arrivals: a new connection for each, or so many persistent ones.",
        examples=(6,),
        needs=_ARRIVALS,
    ),
    Key(
        "video",
        Role.TRAFFIC,
        or_off(values.ladder_bps),
        None,
        "Play video at these rates, separated by spaces.",
        "See [video](flows.md#video).",
    ),
    Key(
        "video_segment",
        Role.TRAFFIC,
        time_ms(100, 60_000),
        "2s",
        "The length of a video's segments.",
        needs=_A_VIDEO,
    ),
    Key(
        "video_buffer",
        Role.TRAFFIC,
        time_ms(1),
        "30s",
        "The most video that the player holds.",
        needs=_A_VIDEO,
    ),
)
