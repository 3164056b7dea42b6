/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CELLBENCH_QUEUES_H
#define CELLBENCH_QUEUES_H

#include "path.h"

struct queue_options {
	u64 kind;	 /* enum queue_kind */
	u64 target_ms;	 /* CoDel's target, and PIE's qdelay_ref */
	u64 interval_ms; /* CoDel's interval, and PIE's max_burst */
	u64 limit_bytes;
	u64 limit_packets; /* when set, replaces limit_bytes */
	u64 seed;
};

/* Makes one of Mahimahi's queues. The options must last as long as the queue. */
struct Qdisc *mahimahi_queue(const struct link_path *path, const struct queue_options *options);

#endif
