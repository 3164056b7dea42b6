/* SPDX-License-Identifier: GPL-2.0 */
/* How the guest's init controls the link module. */
#ifndef CELLBENCH_CONTROL_H
#define CELLBENCH_CONTROL_H

#include "abi.h"

#define CELLBENCH_QDISC "cellbench"
#define CELLBENCH_CONTROL "cellbench" /* under /proc; takes one command per write */

/* Flow n uses this port plus n on the server's side. NAT leaves that side alone. */
#define FIRST_FLOW_PORT 61000 /* above the ephemeral ports, and those that programs choose */

/*
 * These two make a receiver acknowledge every second segment, at once. It would
 * acknowledge each one while its window grew, and wait for a reader that lagged.
 */
#define WINDOW_BYTES 900000000
#define UNREAD_BYTES (1 << 20)

/* In the order of enum stream_index */
#define STREAM_NAMES { "host-input", "host-output", "host-errors", "host-server-log", "host-signals" }

enum command_kind {
	COMMAND_START,
	COMMAND_WATCH_SENDER,
	COMMAND_WATCH_RECEIVER,
	COMMAND_WATCH_PROGRAM, /* flow 0 is a program, whose server is in the caller's namespace */
	COMMAND_WATCH_SHELLS,  /* the caller's namespace is the one inside mm-link */
	COMMAND_SEND,	       /* returns once TCP has taken that many zeros */
	COMMAND_START_ARRIVALS,
	COMMAND_FINISH,	       /* the window ends with the next tick, if not before */
};

struct command {
	__u32 kind;
	union {
		struct start {
			__u64 monotonic_ns; /* trace time 0 */
			__u32 duration_ms, warm_up_ms;
			__u32 sample_interval_ms; /* 0: no samples */
		} start;
		struct {
			__u32 flow;
			__s32 fd;
		} watch;
		struct {
			__u64 bytes;
			__s32 fd;
		} send;
		struct start_arrivals {
			__u64 zero_ns; /* from which the flow's times count */
			__u32 flow, pool_size, autotunes;
			__s32 server_fd, client_fd;
		} arrivals;
	};
};

#endif
