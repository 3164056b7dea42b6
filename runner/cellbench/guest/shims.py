"""What lets a module for an older kernel, or for Google's, build unchanged. See kernel/shims/.

A module first compiles as it is. It gets a shim only for an error that the shim fixes, so its own
version tests and definitions stay in force.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

from cellbench.support.code_digest import c_tokens


@dataclass(frozen=True)
class Shim:
    name: str  # SHIM_ and this turn it on
    effect: str
    error: str = ""  # a pattern of the compiler's errors that it fixes


_PHASE = "_PHASE_(INVALID|STARTUP|DRAIN|PROBE_RTT|PROBE_BW_(UP|DOWN|CRUISE|REFILL))"
VEGAS = Shim("VEGAS", "Vegas's functions are linked in", r'"tcp_vegas_\w+" .* undefined')
FOR_ERRORS = (
    Shim(
        "CONG_CONTROL",
        "cong_control is called with two arguments, as before Linux 6.10",
        r"incompatible pointer type 'void \(\*\)\(struct sock \*, const struct rate_sample \*\)'",
    ),
    Shim("MIN_MAX", "min and max take a signed and an unsigned value together", "signedness error"),
    Shim("PRANDOM_U32", "prandom_u32 is get_random_u32", "'prandom_u32'"),
    Shim("PRANDOM_U32_MAX", "prandom_u32_max is get_random_u32_below", "'prandom_u32_max'"),
    Shim(
        "TIME_STAMP",
        "tcp_time_stamp(tp) is tcp_time_stamp_ms(tp), its name since Linux 6.7",
        "function 'tcp_time_stamp'",
    ),
    Shim("SEND_ACK", "__tcp_send_ack takes two arguments", "too few arguments.*'__tcp_send_ack'"),
    Shim("BBR2_PHASE", "enum tcp_bbr2_phase is defined", f"'BBR2{_PHASE}'|enum tcp_bbr2_phase"),
    Shim("BBR_PHASE", "enum tcp_bbr_phase is defined", f"'BBR{_PHASE}'|enum tcp_bbr_phase"),
    Shim(
        "ECN_LOW",
        "TCP_ECN_LOW is never set, as on a route without ecn_low, so ECN that needs it stays off",
        "'TCP_ECN_LOW'",
    ),
    Shim(
        "SUSPICIOUS",
        "tcp_skb_tx_in_flight_is_suspicious, which only warns, is always false",
        "'tcp_skb_tx_in_flight_is_suspicious'",
    ),
    Shim("BBR_INFO", "struct tcp_bbr_info is BBRv3's", "'struct tcp_bbr_info' has no member"),
    VEGAS,
)
# A module compiles without these two, and then behaves differently from its original.
GOOGLE_HOOKS = Shim(
    "GOOGLE_HOOKS",
    "it gets the eager application-limited test and the tail-loss-probe event of Google's "
    "kernels, since it sets skb_marked_lost",
)
GSO_MAX_SIZE = Shim("GSO_MAX_SIZE", "GSO_MAX_SIZE is 64 KiB, as before Linux 5.19")
ALL_SHIMS = (*FOR_ERRORS, GOOGLE_HOOKS, GSO_MAX_SIZE)

# What no shim can be right for: the pattern of its error, and the advice.
CHANGED = {
    "'CA_EVENT_(NON_)?DELAYED_ACK'": (
        "CA_EVENT_DELAYED_ACK and CA_EVENT_NON_DELAYED_ACK were removed in Linux 4.18, and no "
        "shim can raise them. Remove their cases. To see whether an ACK is being delayed, test "
        "inet_csk(sk)->icsk_ack.pending & ICSK_ACK_TIMER, as dctcp_ece_ack_update() does."
    ),
    r"incompatible pointer type 'void \(\*\)\(struct sock \*, u32, +s32\)'": (
        "pkts_acked takes (struct sock *sk, const struct ack_sample *sample) since Linux 4.7. "
        "Read sample->pkts_acked and sample->rtt_us."
    ),
    "'tcp_time_stamp' undeclared": (
        "tcp_time_stamp without an argument counted jiffies, until Linux 4.13. Write "
        "tcp_jiffies32. The guest has 1000 a second, so check any constant that assumes otherwise."
    ),
    "'tso_segs_goal'": (
        "The callback tso_segs_goal was removed in Linux 4.17. Give the least segments of a burst "
        "in min_tso_segs, or their number in tso_segs(sk, mss), which the guest adds."
    ),
    "'(skb_mstamp_get|skb_mstamp_us_delta|stamp_us|v64)'|struct skb_mstamp": (
        "struct skb_mstamp was removed in Linux 4.13. Its times are now integers in microseconds: "
        "read tp->tcp_mstamp, and subtract with tcp_stamp_us_delta()."
    ),
    "'(do_gettimeofday|getnstimeofday)'": (
        "do_gettimeofday was removed in Linux 5.0, and getnstimeofday in 5.6. Read "
        "tcp_sk(sk)->tcp_mstamp, in microseconds, or call ktime_get_real_ts64()."
    ),
}


def _errors(output: str) -> str:
    """The compiler's errors, without the quoted code and its guesses at what was meant."""
    lines = re.findall(r"(?m)^(?:ERROR: |\S.*?: error: ).*", output)
    return "\n".join(line.partition("; did you mean")[0] for line in lines)


def shims_for_errors(output: str) -> set[Shim]:
    return {shim for shim in FOR_ERRORS if re.search(shim.error, _errors(output))}


def advice_for_errors(output: str) -> list[str]:
    return [advice for error, advice in CHANGED.items() if re.search(error, _errors(output))]


def _knows_only_one_gso_size(names: Collection[str]) -> bool:
    return "GSO_MAX_SIZE" in names and "GSO_LEGACY_MAX_SIZE" not in names


def with_silent_shims(code: str, for_errors: Collection[Shim]) -> list[Shim]:
    """These shims, and those that the code needs although it compiles without them."""
    names, shims = set(c_tokens(code)), set(for_errors)
    our_flags = {"TCP_CONG_EAGER_APP_LIMITED", "TCP_CONG_WANTS_TLP_EVENTS"}
    if "skb_marked_lost" in names and not names & our_flags:
        shims.add(GOOGLE_HOOKS)
    if _knows_only_one_gso_size(names) and shims - {VEGAS}:
        shims.add(GSO_MAX_SIZE)
    return [shim for shim in ALL_SHIMS if shim in shims]


def notes_on_shims(code: str, shims: Collection[Shim]) -> list[str]:
    """What a user must know of how the module was built. Each note goes after its name."""
    notes = []
    if shims:
        notes.append(f"is built with shims: {'; '.join(shim.effect for shim in shims)}.")
    if _knows_only_one_gso_size(set(c_tokens(code))) and GSO_MAX_SIZE not in shims:
        notes.append(
            "uses GSO_MAX_SIZE, which is left at Linux 6.12's 512 KiB, since nothing shows that "
            "the module is older. If it expects 64 KiB, as before 5.19, write GSO_LEGACY_MAX_SIZE."
        )
    return notes
