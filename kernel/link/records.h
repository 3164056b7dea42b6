/* SPDX-License-Identifier: GPL-2.0 */
/* The binary files that the runner and the module exchange. See guest/records.py for its side. */
#ifndef CELLBENCH_RECORDS_H
#define CELLBENCH_RECORDS_H

#include <linux/inet_diag.h>

/* NAME.slots: one for each millisecond from 0 to the duration. */
struct slot {
	u32 budget_bytes; /* to spend now or, with smooth service, until the next slot */
	u32 delay_ms;
	u32 loss_ppb;
};

/* flows.plans: their count as a u32, then one for each flow. */
struct flow_plan {
	u32 is_upward;
	u32 stop_ms;
	u32 own_delay_ms[2]; /* down and up, beyond the slots' */
};

enum fate {
	FATE_DEPARTED,
	FATE_DROPPED, /* by the queue */
	FATE_LOST,    /* at random */
	FATE_QUEUED,  /* still, at the end */
	FATE_DELAYED, /* still, at the end */
};

/* NAME.packets: one for each packet, written when its fate is known. */
struct packet_record {
	u32 order;	/* of arrival at the link */
	u32 arrival_ms; /* at the link */
	u32 end_ms;
	u16 size;
	u8 flow;
	u8 fate;
	u32 wait_us; /* from arrival to end; it wraps after 71 minutes */
};

/* flows.samples: one for each flow at each interval. Counters run from the start. */
struct sample {
	u64 received_bytes;
	u64 pacing_bytes_per_s;
	u32 time_ms;
	u32 flow;
	u32 srtt_us;
	u32 cwnd;
	u32 in_flight;
	u32 retransmitted;
	u32 receiver_limited_ms;
	u32 tcp_state;
	u32 bbr_bytes; /* how much of bbr is filled: 0, 20 for BBRv1, or all */
	struct tcp_bbr2_info bbr;
};

#endif
