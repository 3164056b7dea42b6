/* SPDX-License-Identifier: GPL-2.0 */
/* What the guest's init and the link module agree on. */
#ifndef CELLBENCH_INTERFACE_H
#define CELLBENCH_INTERFACE_H

#include <linux/types.h>

#define CELLBENCH_QDISC "cellbench"
#define CELLBENCH_CONTROL "cellbench" /* under /proc; takes one command per write */

/* Flow n uses this port plus n on the server's side. NAT leaves that side alone. */
#define FIRST_FLOW_PORT 5000
#define MAX_FLOWS 250

enum command_kind { COMMAND_START, COMMAND_WATCH_SENDER, COMMAND_WATCH_RECEIVER };

struct command {
	__u32 kind;
	union {
		struct {
			__u64 monotonic_ns; /* trace time 0 */
			__u32 duration_ms;
			__u32 sample_interval_ms; /* 0: no samples */
		} start;
		struct {
			__u32 flow;
			__s32 fd;
		} watch;
	};
};

#endif
