"""From a user's values to a module's integers. What a module would clamp or ignore is refused."""

import re
from collections.abc import Mapping
from fractions import Fraction

from cellbench.model.algorithm import Parameter
from cellbench.support.errors import BadInput, at, suggest
from cellbench.support.units import BPS_PER, MS_PER, TRUTHS, split_quantity

# The order of the original module's pacing_gain array.
PHASES = ("up", "down", "cruise", "refill", "pre_up", "guard", "post_up", "down_slightly")
LOGGING_ONLY = {"flags", "debug_with_printk", "debug_ftrace", "debug_port_mask", "cwnd_warn_val"}
LOGGING_ONLY |= {"bbr2plus_collect_measurements", "collect_measurements"}


def units_of(parameter: Parameter) -> Mapping[str, int | Fraction]:
    if parameter.unit.startswith("/"):
        return {"%": Fraction(int(parameter.unit[1:]), 100)}
    if parameter.unit in MS_PER:
        return {unit: ms / MS_PER[parameter.unit] for unit, ms in MS_PER.items()}
    return BPS_PER if parameter.unit == "bit/s" else {}


def _to_integer(parameter: Parameter, given: object) -> int:
    text, units = str(given).strip(), units_of(parameter)
    if parameter.unit == "bool" and text.lower() in TRUTHS:
        return int(TRUTHS[text.lower()])
    if re.fullmatch(r"-?\d{1,20}", text):
        return int(text)
    number, unit = split_quantity(text) or (None, "")
    if number is not None and unit in units:
        exact = number * units[unit]
        # A share is rounded down, as in the papers, but never down to "off".
        if exact.denominator == 1 or (unit == "%" and exact >= 1):
            return int(exact)
        raise BadInput(f"{text} is finer than the module's step of 1{parameter.unit}.")
    other = ""
    if "%" in units:
        other = f', or a share such as "{float(number * 100) if number and not unit else 20:g}%"'
    raise BadInput(f'"{text}" is not understood. Give the module\'s own integer{other}.')


def _checked_value(parameter: Parameter, given: object) -> int:
    value = _to_integer(parameter, given)
    if not parameter.lowest <= value <= parameter.highest:
        shown = f"{given}" if str(given) == str(value) else f"{given} is {value}, which"
        raise BadInput(
            f"{shown} is out of range. Give {parameter.lowest} to {parameter.highest}"
            f"{f' ({parameter.unit})' if parameter.unit else ''}."
        )
    if parameter.unit == "power of two" and value.bit_count() != 1:
        raise BadInput(f"{value} is not a power of two. Try {2 ** value.bit_length()}.")
    return value


def _split_pacing_gains(given: object, known: Mapping[str, Parameter]) -> dict[str, object]:
    gains = [gain.strip() for gain in str(given).split(",")]
    if not 4 <= len(gains) <= len(PHASES):
        raise BadInput(
            'pacing_gain: give 4 to 8 gains in one text, like "320,192,256,256", '
            "or set pacing_gain_up and its like one by one."
        )
    named = {f"pacing_gain_{phase}": gain for phase, gain in zip(PHASES, gains, strict=False)}
    if any(name not in known and gain != "256" for name, gain in named.items()):
        raise BadInput("pacing_gain: this algorithm would ignore all but the first four gains.")
    return {name: gain for name, gain in named.items() if name in known}


def full_name(key: str, known: Mapping[str, Parameter]) -> str:
    """The module's name for a parameter, which may be written without BBRv2+'s prefix."""
    return f"bbr2plus_{key}" if key not in known and f"bbr2plus_{key}" in known else key


def separate_values(given: Mapping[str, object], known: Mapping[str, Parameter]) -> dict[str, int]:
    """The module's integers, each checked by itself."""
    values: dict[str, int] = {}
    for key, value in given.items():
        name = full_name(key, known)
        if name in known:
            with at(key):
                found = {name: _checked_value(known[name], value)}
        elif name == "pacing_gain" and "pacing_gain_up" in known:
            found = separate_values(_split_pacing_gains(value, known), known)
        elif name in LOGGING_ONLY and "loss_thresh" in known:
            raise BadInput(f"{key} only logs in the original. To look inside, set `interval`.")
        else:
            hint = suggest(key, known) if known else "It has none."
            raise BadInput(f'the module has no parameter "{key}". {hint}')
        if twice := values.keys() & found.keys():
            raise BadInput(f"{min(twice)} is set twice. Remove one.")
        values |= found
    return values


def module_values(given: Mapping[str, object], known: Mapping[str, Parameter]) -> dict[str, int]:
    values = separate_values(given, known)
    _check_rtt_windows(values, known)
    return values


def _value(name: str, values: Mapping[str, int], known: Mapping[str, Parameter]) -> int:
    return values[name] if name in values else _to_integer(known[name], known[name].default)


def _check_rtt_windows(values: Mapping[str, int], known: Mapping[str, Parameter]) -> None:
    if not {"probe_rtt_win_ms", "min_rtt_win_sec"} <= known.keys():
        return
    spacing_ms = _value("probe_rtt_win_ms", values, known)
    life_ms = 1000 * _value("min_rtt_win_sec", values, known)
    if spacing_ms > life_ms:
        raise BadInput(
            f"probe_rtt_win_ms ({spacing_ms}) would be clamped to min_rtt_win_sec ({life_ms} ms). "
            "Lower the one or raise the other."
        )


def why_idle(name: str, values: Mapping[str, int], known: Mapping[str, Parameter]) -> str | None:
    """What keeps the parameter from having any effect, if anything does."""

    def why_not(switch: str) -> str | None:
        other = switch.lstrip("!")
        if bool(_value(other, values, known)) == switch.startswith("!"):
            return f"{other} is {_value(other, values, known)}"
        return why_idle(other, values, known)

    is_ecn_mode = name == "fast_ack_mode" and values.get(name) == 2
    for condition in ("precise_ece_ack" if is_ecn_mode else known[name].needs).split():
        reasons = [why_not(switch) for switch in condition.split("|")]
        if all(reasons):
            return " and ".join(map(str, reasons))
    return None


def refuse_ignored(sweep: list[dict[str, int]], known: Mapping[str, Parameter]) -> None:
    """Refuses a value that has no effect at any point of its sweep."""
    reasons: dict[tuple[str, int], list[str | None]] = {}
    for values in sweep:
        for setting in values.items():
            reasons.setdefault(setting, []).append(why_idle(setting[0], values, known))
    for (name, value), found in reasons.items():
        if all(found):
            raise BadInput(
                f"{name} = {value} would be ignored while {found[0]}. Change that, or remove this."
            )
