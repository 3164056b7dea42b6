/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The core that BBRv2 and all its variants share. It is BBRv2 (alpha).
 *
 * The model is two estimates and three bounds:
 *
 *	max_bw       the highest delivery rate of the last one or two probe cycles
 *	min_rtt      the lowest RTT of the last 10 seconds
 *	inflight_hi  the volume at which probing last met too much loss or ECN
 *	bw_lo,       short-term bounds, cut in each round with loss, and lifted
 *	inflight_lo  by the next probe
 *
 *	bw          = min(max_bw, bw_lo)
 *	pacing rate = pacing_gain * bw
 *	cwnd        = min(cwnd_gain * bw * min_rtt, inflight_hi, inflight_lo)
 *
 *	STARTUP -> DRAIN -> PROBE_BW: DOWN -> CRUISE -> REFILL -> UP -> DOWN ...
 *	any mode -> PROBE_RTT, after 5 seconds without a new lowest RTT
 *
 * Volumes are in packets, gains in 1/256, and rates in packets per microsecond
 * times 2^24. A variant includes this file and defines "variant" (see state.h).
 */
#include <linux/inet_diag.h>
#include <linux/module.h>
#include <linux/random.h>
#include <net/tcp.h>
#include <tcp_dctcp.h>

/* BBRv3 sets this to 3. Its one-line differences stand in the core, beside the rule they change. */
#ifndef BBR_VERSION
#define BBR_VERSION 2
#endif

#include "parameters.h"
#include "state.h"
#include "model.h"
#include "phases.h"
#include "signals.h"
#include "modes.h"
#include "control.h"
#include "callbacks.h"
