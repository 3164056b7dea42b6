// SPDX-License-Identifier: GPL-2.0
/* Drucker et al.'s ablation. With this threshold, loss almost never sets inflight_hi. */
#include "bbr/core.h"

static void set_defaults(void)
{
	SET_DEFAULT(loss_thresh, 255);
}

static const struct bbr_variant variant = { .set_defaults = set_defaults };

MODULE_DESCRIPTION("BBRv2 without its upper bound");
