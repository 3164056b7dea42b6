/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The receiver's view of the link, from which it tells the sender how long a queue to keep. */
#pragma once
#include "wire.h"

#define HISTORY_MS 16384
#define RATE_BINS 100

struct gauge {
	struct report report;
	int64_t packets, arrived_bytes, last_arrival_ns;
	int64_t arrived_by_ms[HISTORY_MS], history_end_ms; /* a ring */
	int64_t bin_bytes[RATE_BINS], bin_count, bin_end_ms; /* a ring, without the empty bins */
	int64_t held_bytes; /* the longest queue that a packet has come through */
	int64_t round_position_bytes, round_arrived_bytes, overflowed_ns;
};

void gauge_arrival(struct gauge *gauge, int64_t position_bytes, int bytes, int64_t sent_ns,
		   int64_t arrival_ns);
void update_report(struct gauge *gauge, int64_t now);
