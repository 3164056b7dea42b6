/* SPDX-License-Identifier: GPL-2.0 */
/* A connection's state, and the places where a variant can step in. */

#define UNIT 256    /* a gain of 1 */
#define BW_SHIFT 24
#define UNSET U32_MAX

enum bbr_mode { MODE_STARTUP, MODE_DRAIN, MODE_PROBE_BW, MODE_PROBE_RTT };

enum bbr_phase {
	PHASE_UP, PHASE_DOWN, PHASE_CRUISE, PHASE_REFILL,
	/* Only BBRv2+ enters these. */
	PHASE_PRE_UP, PHASE_GUARD, PHASE_POST_UP, PHASE_DOWN_SLIGHTLY,
	PHASE_COUNT
};

/* ACKs lag a round behind sending: this is the phase that they report on. */
enum bbr_ack_phase {
	ACKS_INIT, ACKS_REFILLING, ACKS_PROBE_STARTING, ACKS_PROBE_FEEDBACK, ACKS_PROBE_STOPPING
};

struct bbr {
	bool initialised; /* TCP calls some callbacks during the handshake, before init */
	enum bbr_mode mode;
	enum bbr_phase phase;
	enum bbr_ack_phase ack_phase;
	u64 phase_start_us;
	u32 pacing_gain, cwnd_gain;

	/* A round ends when a packet sent after its mark is delivered. */
	u32 round_mark, loss_round_mark, rounds_since_probe;
	bool round_start, loss_round_start;

	u32 sample_bw; /* of the ACK in hand */
	u32 bw_old, bw_new, bw_lo, bw_latest;
	u32 inflight_hi, inflight_lo, inflight_latest;
	bool loss_in_round, ecn_in_round, loss_in_cycle, ecn_in_cycle;

	u32 min_rtt_us, min_rtt_jiffies;
	u32 probe_rtt_min_us, probe_rtt_min_jiffies;
	u32 probe_rtt_deadline_jiffies;
	bool probe_rtt_has_deadline, probe_rtt_round_done;

	u32 full_bw, flat_rounds, loss_events, ecn_rounds;
	bool full_bw_reached;

	u32 probe_wait_us;
	u32 up_rounds, up_acks, up_cnt; /* inflight_hi grows by 1 for each up_cnt packets ACKed */
	bool bw_probe_samples, prev_probe_too_high, stopped_risky_probe;

	u64 epoch_start_us;
	u32 epoch_acked;
	u16 extra_acked[2];
	u8 extra_acked_slot, extra_acked_age;

	bool ecn_eligible;
	u32 ecn_alpha, alpha_delivered, alpha_delivered_ce;
	u32 receiver_ce_state, receiver_prior_rcv_nxt;

	u32 prior_cwnd, undo_bw_lo, undo_inflight_lo, undo_inflight_hi;
	u8 prev_ca_state;
	u32 init_cwnd;
	bool idle_restart, try_fast_path, has_seen_rtt;

	u64 variant_state[]; /* zeroed at init */
};

/* Every member is optional. */
struct bbr_variant {
	size_t state_bytes;
	u32 up_extra_cwnd_gain;
	bool ect_on_new_data_only; /* ACKs and retransmissions are not ECN-capable */
	void (*set_defaults)(void);
	void (*init)(struct sock *sk);

	/* Additions, in the order in which an ACK meets them */
	void (*ack_begins)(struct sock *sk, const struct rate_sample *rs);
	void (*bw_sampled)(struct sock *sk);
	void (*drained)(struct sock *sk);
	void (*entering_phase)(struct sock *sk, enum bbr_phase phase);
	void (*model_updated)(struct sock *sk, const struct rate_sample *rs);
	u32 (*extra_cwnd)(struct sock *sk);
	void (*forget_plateau)(struct sock *sk); /* on a timeout or an undo */
	void (*tail_loss_repaired)(struct sock *sk);
	void (*describe)(struct sock *sk, struct tcp_bbr2_info *info);

	/* Replacements for the core's rule */
	void (*check_plateau)(struct sock *sk, const struct rate_sample *rs);
	bool (*ages_bw_each_cycle)(struct sock *sk);
	bool (*probe_wait_is_over)(struct sock *sk);
	/* Returns whether it settled this ACK's change of phase, if any. */
	bool (*advance_phase)(struct sock *sk, u32 in_network);
	/* Decides whether UP goes on, once the stop for a risky probe is ruled out. */
	void (*judge_up)(struct sock *sk, u32 in_network);
};

static const struct bbr_variant variant;
static u32 phase_pacing_gain[PHASE_COUNT];

#define CALL_VARIANT(hook, ...) (variant.hook ? variant.hook(__VA_ARGS__) : (void)0)

static struct bbr *bbr_of(const struct sock *sk)
{
	return inet_csk_ca(sk);
}
