/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The records, counters and constants that the guest shares with the runner.
 * guest/abi.py is the runner's side. A test compiles this file and compares the two.
 */
#ifndef CELLBENCH_ABI_H
#define CELLBENCH_ABI_H

#include <linux/types.h>

#define SERVER_ADDRESS "10.9.0.1"
#define MAX_FLOWS 250
#define MAX_STAGES 16	       /* in one direction */
#define MAX_QUALITIES 32       /* of a video */
#define FULL_PACKET_BYTES 1504 /* as the link counts it: the IP length plus 4 */
#define CELLREPLAY_OPPORTUNITY_BYTES 1400
#define CERTAIN_PPB 1000000000 /* a probability of 1 */
#define REQUEST_BYTES 328      /* for an open-loop transfer */
#define MOST_OPEN_CONNECTIONS 14000
#define HEARTBEAT_MS 20	       /* link.heartbeat grows by a byte this often, in virtual time */
#define LOG_LIMIT_BYTES 32000000
#define MAX_PROBES 32 /* in one run */
#define PROBE_NAME_BYTES 32

/* The path is a qdisc with this handle. Its classes take the bottleneck's queue and the pacer. */
#define PATH_HANDLE 0x10000
#define CLASS_QUEUE 1
#define CLASS_PACER 2

enum queue_kind { QUEUE_DROPTAIL, QUEUE_DROPHEAD, QUEUE_CODEL, QUEUE_PIE };

/* A program's devices under /dev, in the order of the module's parameter stream_fds. */
enum stream_index {
	STREAM_INPUT, STREAM_OUTPUT, STREAM_ERRORS, STREAM_SERVER_LOG, STREAM_SIGNALS, STREAM_COUNT
};

/* flows.plans: the number of flows as a __u32, then one of these for each. */
struct flow_plan {
	__u32 is_upward;
	__u32 stop_ms;
	__u32 own_down_delay_ms, own_up_delay_ms; /* beyond the path's */
};

/* flowN.arrivals: one for each open-loop transfer, in order of time, and then one of zeros. */
struct arrival_record {
	__u64 time_ns, bytes;
};

/* flowN.completions: one for each of those that finishes. They are numbered from 0. */
struct completion_record {
	__u64 time_ns, number;
};

/*
 * PATH.POSITION.series: blocks of this and its steps. A step is two little-endian numbers of
 * 0 to 4 bytes: for how many more milliseconds it lasts than one, and its value in units.
 */
struct series_block {
	__u32 step_count, repeat_bytes, value_bytes, unit;
};

enum fate {
	FATE_DEPARTED, /* from the bottleneck */
	FATE_DROPPED,  /* by the bottleneck's queue */
	FATE_LOST,     /* at random */
	FATE_QUEUED,   /* at the bottleneck when the run ended */
	FATE_DELAYED,  /* in an earlier stage when the run ended */
	FATE_DROPPED_BY_STAGE, /* by any other stage, whose position in the path is added */
};

/*
 * PATH.packets: one for each packet, written when its fate is known.
 * PATH.POSITION.packets: one for each that leaves a waiting stage, with its times in that stage.
 */
struct packet_record {
	__u32 order;	  /* of arrival at the bottleneck; 0 if it never arrived */
	__u32 arrival_ms; /* at the bottleneck; likewise */
	__u32 end_ms;
	__u16 size;
	__u8 flow;
	__u8 fate;
	__u32 wait_us; /* from arrival to end; it wraps after 71 minutes */
};

/* flows.samples: one for each flow at each interval. Counts run from the start. */
struct sample {
	__u64 received_bytes, pacing_bytes_per_s;
	__u32 time_ms, flow, srtt_us, cwnd, ssthresh, in_flight, retransmitted, receiver_limited_ms;
	__u16 tcp_state;
	__u16 timeouts;  /* it wraps, as the kernel's own count does */
	__u32 bbr_bytes; /* how much of the rest is filled: 0, 20 for BBRv1, or all */
	/* The kernel's struct tcp_bbr2_info */
	__u64 bw;
	__u32 min_rtt_us, pacing_gain, cwnd_gain;
	__u64 max_bw, bw_lo;
	__u8 mode, phase, variant_detail, version;
	__u32 inflight_lo, inflight_hi, extra_acked;
} __attribute__((packed));

enum probe_kind { PROBE_UNSET, PROBE_UNSIGNED, PROBE_SIGNED, PROBE_DOUBLE };

/* flows.probes: one for each sample, if any probe is set. flows.probe_names has the names. */
struct probe_values {
	__u64 values[MAX_PROBES];
	__u8 kinds[MAX_PROBES];
};

/* What an algorithm on the host is sent at each step of a connection. */
struct step_report {
	__u64 connection, flow;
	__u64 is_last; /* it then takes no answer */
	__u64 time_us, cwnd, pacing_bytes_per_s, in_flight, mss_bytes, tcp_state, is_app_limited;
	__u64 srtt_us, min_rtt_us, latest_rtt_us;
	__u64 sample_packets, sample_us; /* TCP's latest sample of the delivery rate */
	/* Counts from the connection's start. Those of packets wrap at 32 bits. */
	__u64 rtt_sum_us, rtt_count, sent, delivered, lost, retransmitted, ce_marks, timeouts;
};

/* Its answer: this, and then a step_probe for each probe. */
struct step_action {
	__u64 cwnd;		  /* 0: as before */
	__u64 pacing_bytes_per_s; /* 0: no pacing */
	__u64 interval_ms, probe_count;
};

struct step_probe {
	char name[PROBE_NAME_BYTES];
	__u64 bits; /* of a double */
};

/* PATH.totals: this, then stage_counters for each stage, then entry_counters for each flow. */
struct path_counters {
	__u64 duration_ms, stage_count;
	__u64 left, left_bytes;
	__u64 strays; /* packets of no flow, or from outside the run's window */
	__u64 longest_wait_ms, busiest_ms_bytes; /* at the bottleneck */
};

/* In packets on the wire, so a GSO packet counts as its segments. */
struct stage_counters {
	__u64 entered, left, dropped;
	__u64 held;	     /* when the run ended */
	__u64 offered_bytes; /* the capacity of a bottleneck */
	/* Beyond that, on a CellReplay link: its bursts' light opportunities, and what left by them */
	__u64 light_offered_bytes, light_bytes;
};

struct entry_counters {
	__u64 entered, entered_with_data;
	__u64 withheld; /* segments that the pacer holds, or that were sent after the flow's stop */
};

/* PATH.gro: for each flow, what a receiver with GRO gave to its stack. */
struct gro_counters {
	__u64 received;			   /* in packets on the wire */
	__u64 data_segments, data_packets; /* of TCP, after the warm-up: before and after merging */
};

/* flows.checkpoints: rising times in ms, each a __u32, and then a 0. */
enum moment { MOMENT_WARMED, MOMENT_STOPPED, MOMENT_ENDED, MOMENT_CHECKPOINT };

/* flows.totals: what a flow's sockets have counted, at each moment that the flow reaches. */
struct socket_counters {
	__u64 moment, time_ms, flow;
	__u64 has_sockets; /* if not, as for UDP or a program, the counts are not known */
	__u64 socket_closed;
	__u64 received_bytes, data_segments, sent_bytes, retransmitted_bytes, ce_marks;
	__u64 srtt_sum_us, srtt_count;
	__u64 receiver_limited_ms, sender_limited_ms;
	char algorithm[16];
};

#endif
