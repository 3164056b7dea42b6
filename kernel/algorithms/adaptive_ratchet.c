// SPDX-License-Identifier: GPL-2.0
/*
 * Our reading of adaptive BBRv2, and not the rule in Drucker et al.'s paper.
 * As in adaptive.c, REFILL sets inflight_hi to what the last round delivered,
 * but here it never lowers a bound that is set.
 */
#include "bbr/core.h"

static void set_defaults(void)
{
	SET_DEFAULT(loss_thresh, 255);
}

static void entering_phase(struct sock *sk, enum bbr_phase phase)
{
	struct bbr *bbr = bbr_of(sk);

	/* inflight_latest is 0 from the start of DOWN until the next sample. */
	if (phase != PHASE_REFILL || !bbr->inflight_latest)
		return;
	if (bbr->inflight_hi == UNSET || bbr->inflight_latest > bbr->inflight_hi)
		bbr->inflight_hi = bbr->inflight_latest;
}

static const struct bbr_variant variant = {
	.set_defaults	= set_defaults,
	.entering_phase	= entering_phase,
};

MODULE_DESCRIPTION("Adaptive BBRv2 with a ratchet: cellbench's reading, not the paper's");
