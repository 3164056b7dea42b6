/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How much the sender may send now. */
#pragma once
#include "wire.h"

#define SILENCE_NS (4 * SECOND) /* no data goes to a peer that has not been heard for so long */

struct window {
	struct report report; /* the newest */
	int64_t report_ns; /* when it was made, by the receiver's clock; 0 if there is none */
	int64_t advanced_ns; /* when its position last moved, by that clock too */
	int64_t delay_every_ns, next_drain_ns;
	bool is_draining, seems_empty;
	int64_t paced_ns, credit_bytes;
};

void take_report(struct window *window, const struct report *report, int64_t report_ns);
void start_window(struct window *window, int64_t now);
int64_t sendable_bytes(struct window *window, int64_t position_bytes, int64_t data_end_bytes,
		       int64_t now);
