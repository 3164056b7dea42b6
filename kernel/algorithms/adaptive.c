// SPDX-License-Identifier: GPL-2.0
/*
 * Adaptive BBRv2 (Drucker et al.). Each probe starts from what the last round
 * delivered, so random loss cannot ratchet inflight_hi down.
 */
#include "bbr/core.h"

DEFINE_PARAM(adapt_at_refill, 1, 0, 1, "bool", "", "set inflight_hi to inflight_latest at REFILL");

static void set_defaults(void)
{
	SET_DEFAULT(loss_thresh, 255);
}

static void entering_phase(struct sock *sk, enum bbr_phase phase)
{
	struct bbr *bbr = bbr_of(sk);

	/* inflight_latest is 0 from the start of DOWN until the next sample. */
	if (phase == PHASE_REFILL && PARAM(adapt_at_refill) && bbr->inflight_latest)
		bbr->inflight_hi = bbr->inflight_latest;
}

static const struct bbr_variant variant = {
	.set_defaults	= set_defaults,
	.entering_phase	= entering_phase,
};

MODULE_DESCRIPTION("Adaptive BBRv2");
