"""Changes to a trace: a window of it, another mean rate, longer steps, delays from elsewhere."""

from dataclasses import replace

import numpy as np

from cellbench.support.errors import BadInput
from cellbench.support.units import format_ms, parse_ms
from cellbench.traces.checks import noted
from cellbench.traces.light import LightService
from cellbench.traces.model import Channel, MeanPath, Origin, Steps, Trace
from cellbench.traces.series import check_period, cut, means_between


def window(trace: Trace, start_ms: int, end_ms: int | None) -> Trace:
    """Cuts out a time window. Every series is cut at the same two times, so they stay in step."""
    down = trace.down
    # An Akamai profile's loss runs on for hours after its rates have begun to loop.
    last_ms = max(trace.duration_ms, down.loss_pct.period_ms if down.loss_pct else 0)
    end_ms = trace.duration_ms if end_ms is None else end_ms
    if start_ms >= end_ms:
        raise BadInput(
            f"the window from {format_ms(start_ms)} to {format_ms(end_ms)} is empty. "
            "Write its start and then its end, like @window=30s..90s."
        )
    if end_ms > last_ms and trace.format != "rate":
        raise BadInput(
            f"the window ends at {format_ms(end_ms)}, but the trace at {format_ms(last_ms)}. "
            "End the window by then."
        )
    check_period(end_ms)

    def part(channel: Channel) -> Channel:
        series = channel.rate_bps, channel.delay_ms, channel.loss_pct
        rate, delay, loss = (steps and cut(steps, start_ms, end_ms) for steps in series)
        light = channel.light and _cut_trains(channel.light, start_ms, end_ms)
        return Channel(rate, delay, loss, light)

    return replace(trace, down=part(down), up=part(trace.up))


def _cut_trains(light: LightService, start_ms: int, end_ms: int) -> LightService:
    places = cut(Steps.of(light.ends_ms, range(len(light.trains))), start_ms, end_ms)
    trains = tuple(light.trains[int(place)] for place in places.values)
    try:
        return replace(light, ends_ms=places.ends_ms, trains=trains)
    except ValueError as error:
        raise BadInput(f"{error}.") from None


def refuse_light_service(trace: Trace, what: str) -> None:
    """Refuses a CellReplay recording, for something that would leave its trains out of step."""
    if trace.down.light:
        raise BadInput(
            f"{what} cannot keep CellReplay's light service, which was measured together with "
            "the rates and the delays. For the capacity alone, use its file down-heavy-pdo."
        )


def scaled(trace: Trace, mean_bps: int) -> Trace:
    """Scales the rates to this mean.

    A recorded uplink stays as it was; one that is part of the profile is scaled by the same factor.
    """
    refuse_light_service(trace, "@mean")
    factor = mean_bps / trace.rate_bps.mean

    def scale(channel: Channel) -> Channel:
        rate = channel.rate_bps
        return replace(channel, rate_bps=rate and Steps(rate.ends_ms, rate.values * factor))

    up = scale(trace.up) if trace.shapes_uplink else trace.up
    note = f"Rates are multiplied by {factor:.4g}, for a mean of {mean_bps / 1e6:g} Mbit/s."
    return noted(replace(trace, down=scale(trace.down), up=up), note)


def averaged(trace: Trace, step_ms: int) -> Trace:
    """Averages the rates over steps of this length. Delay and loss stay as they were."""
    refuse_light_service(trace, "@step")
    if step_ms < 1:
        raise BadInput("a step must last 1 ms or more. Write it like @step=1s.")
    if trace.resolution[0].isdigit() and step_ms < parse_ms(trace.resolution):
        raise BadInput(f"it was sampled every {trace.resolution}. Give at least that step.")

    def average(channel: Channel) -> Channel:
        if (rate := channel.rate_bps) is None:
            return channel
        edges_ms = np.append(np.arange(0.0, rate.period_ms, step_ms), rate.period_ms)
        return replace(channel, rate_bps=Steps.of(edges_ms[1:], means_between(rate, edges_ms)))

    down, up = average(trace.down), average(trace.up)
    return replace(trace, down=down, up=up, resolution=format_ms(step_ms))


def with_delay(trace: Trace, one_way_ms: Steps) -> Trace:
    """Returns the trace with this one-way delay in both directions."""
    refuse_light_service(trace, "@delay")
    down, up = (replace(channel, delay_ms=one_way_ms) for channel in (trace.down, trace.up))
    return replace(trace, down=down, up=up, rtt_origin="")


def with_path(trace: Trace, path: MeanPath, origin: Origin) -> Trace:
    """Returns the trace with half of the RTT each way, and all of the loss on the way down."""
    down_ms = (round(path.rtt_ms) + 1) // 2  # an odd millisecond goes down, as with the key `rtt`
    down = Channel(trace.rate_bps, Steps.constant(down_ms), Steps.constant(path.loss_pct))
    up = replace(trace.up, delay_ms=Steps.constant(max(0, path.rtt_ms - down_ms)))
    return replace(trace, down=down, up=up, rtt_origin=origin, loss_origin=origin)


def reversed_directions(trace: Trace) -> Trace:
    if trace.up.rate_bps is None:
        raise BadInput(f"{trace.name} has no uplink.")
    return replace(trace, down=trace.up, up=trace.down)
