"""The guest's net.ipv4.tcp_* and net.core.*: those that can be set, and why the others cannot.

tests/guest/test_sysctl_names.py checks the names and the defaults against the real guest.
"""

from difflib import get_close_matches

from cellbench.support.errors import BadInput, suggest

Defaults = dict[str, int | None]  # None: it depends on the run


def _tcp(**defaults: int | None) -> Defaults:
    return {f"net.ipv4.tcp_{name}": value for name, value in defaults.items()}


def _names(prefix: str, endings: str) -> list[str]:
    return [prefix + ending for ending in endings.split()]


OF_PACING = _tcp(pacing_ca_ratio=120, pacing_ss_ratio=200)
_OF_ANY_SENDER = OF_PACING | _tcp(
    base_mss=1024,
    early_retrans=3,
    frto=2,
    max_reordering=300,
    min_rtt_wlen=300,
    min_snd_mss=48,
    min_tso_segs=2,
    mtu_probe_floor=48,
    mtu_probing=0,
    notsent_lowat=2**32 - 1,
    probe_interval=600,
    probe_threshold=8,
    recovery=1,
    reordering=3,
    retrans_collapse=1,
    retries1=3,
    retries2=255,
    rto_min_us=200_000,
    sack=1,
    slow_start_after_idle=1,
    thin_linear_timeouts=0,
    timestamps=1,
    tso_rtt_log=9,
    tso_win_divisor=3,
    window_scaling=1,
    wmem=None,
)
# The client opens every connection, and the server accepts it.
OF_CLIENT = _tcp(ecn_fallback=0, syn_linear_timeouts=4, syn_retries=127)
OF_SERVER = _tcp(synack_retries=127)
# Linux saves a connection's metrics as it closes, which only those of arrivals and programs do.
OF_CLOSING = _tcp(no_metrics_save=1, no_ssthresh_metrics_save=1)
# The built-in flows use none of these features.
OF_PROGRAMS: Defaults = {"net.core.somaxconn": 4096, "net.core.optmem_max": 131072} | _tcp(
    abort_on_overflow=0,
    autocorking=1,
    challenge_ack_limit=2**31 - 1,
    fastopen=1,
    fin_timeout=60,
    invalid_ratelimit=500,
    keepalive_intvl=75,
    keepalive_probes=9,
    keepalive_time=7200,
    max_syn_backlog=None,
    max_tw_buckets=None,
    migrate_req=0,
    orphan_retries=0,
    rfc1337=0,
    stdurg=0,
)
SETTABLE = _OF_ANY_SENDER | OF_CLIENT | OF_SERVER | OF_CLOSING | OF_PROGRAMS

_NO_BEARING = "this has no bearing on how TCP sends over the emulated path. Remove it."
_REASONS = {
    "each flow chooses its own algorithm, so this would be ignored. Use the key `algorithms`.": (
        _names("net.ipv4.tcp_", "congestion_control allowed_congestion_control")
    ),
    'the link is the qdisc, so this would be ignored. For fq at the sender, set pacing = "fq". '
    "For the bottleneck's queue, use the key `queue`.": ["net.core.default_qdisc"],
    "ECN needs both ends, and a queue that marks. Use the key `ecn` or `ce_threshold`.": [
        "net.ipv4.tcp_ecn"
    ],
    "this limits what an end receives, and [sysctl] is for the sender. "
    'Use the key `socket_buffers`, such as "android-lte" or "4MB".': ["net.ipv4.tcp_rmem"],
    "this has one value for both ends, and does not limit a buffer that TCP tunes. "
    "Use the key `socket_buffers`, or net.ipv4.tcp_wmem for the sender alone.": _names(
        "net.core.", "rmem_default rmem_max wmem_default wmem_max"
    ),
    "this acts only where data is received, and [sysctl] is for the sender. Remove it.": _names(
        "net.ipv4.tcp_",
        """app_win backlog_ack_defer comp_sack_delay_ns comp_sack_nr comp_sack_slack_ns dsack
        moderate_rcvbuf pingpong_thresh shrink_window workaround_signed_windows""",
    ),
    "the guest's Linux has this only for old scripts, and ignores it. Remove it.": _names(
        "net.ipv4.tcp_", "adv_win_scale fack low_latency"
    ),
    "this limits what waits in the sender's own device, where nothing waits here. "
    "For the bottleneck's queue, use the key `buffer`.": ["net.ipv4.tcp_limit_output_bytes"],
    "this can only be read. Remove it.": _names(
        "net.ipv4.tcp_", "available_congestion_control available_ulp ehash_entries"
    ),
    "this has one value for the whole guest, so it would change the receiver and the emulated "
    "path too. Remove it.": [
        *_names("net.ipv4.tcp_", "mem max_orphans"),
        *_names(
            "net.core.",
            """busy_poll busy_read dev_weight dev_weight_rx_bias dev_weight_tx_bias
            devconf_inherit_init_net fb_tunnels_only_for_init_net gro_normal_batch
            high_order_alloc_disable max_skb_frags mem_pcpu_rsv message_burst message_cost
            netdev_budget netdev_budget_usecs netdev_max_backlog netdev_rss_key
            netdev_tstamp_prequeue netdev_unregister_timeout_secs skb_defer_max tstamp_allow_data
            warnings""",
        ),
    ],
    _NO_BEARING: [
        "net.core.txrehash",
        *_names(
            "net.ipv4.tcp_",
            """child_ehash_entries early_demux fastopen_blackhole_timeout_sec fastopen_key
            fwmark_accept plb_cong_thresh plb_enabled plb_idle_rehash_rounds plb_rehash_rounds
            plb_suspend_rto_sec reflect_tos tw_reuse""",
        ),
    ],
}
REFUSED = {name: reason for reason, names in _REASONS.items() for name in names}
LISTED_PREFIXES = ("net.ipv4.tcp_", "net.core.")


def require_settable(name: str) -> None:
    """Raises BadInput with the reason, or with the nearest name, unless [sysctl] can set this."""
    if name in SETTABLE:
        return
    if name in REFUSED:
        raise BadInput(REFUSED[name])
    # By their last parts, or the prefix that they share would make any two names near.
    known = {each.rpartition(".")[2]: each for each in (*SETTABLE, *REFUSED)}
    last = name.rpartition(".")[2].lower()
    nearest = get_close_matches(last, known, n=1, cutoff=0.7)
    nearest = nearest or get_close_matches(f"tcp_{last}", known, n=1, cutoff=0.9)
    hint = f"Did you mean {known[nearest[0]]}?" if nearest else ""
    if name.startswith(LISTED_PREFIXES):
        raise BadInput(f"the guest has no such sysctl. {hint or suggest(name, known.values())}")
    raise BadInput(
        "this is none of TCP's sysctls, which begin with net.ipv4.tcp_ or net.core. "
        f"{hint or 'Remove it.'}"
    )
