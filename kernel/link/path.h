/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One direction of the emulated path: a chain of stages, in the order that the job
 * gives. One of them is measured. Each packet is logged once, as it leaves that
 * stage or fails to.
 *
 * When its duration is over, a path writes its counters and passes nothing more.
 * All of it runs in softirqs. The guest has one processor, so no lock is needed.
 */
#ifndef CELLBENCH_PATH_H
#define CELLBENCH_PATH_H

#include "module.h"
#include "stage.h"

struct path_options {
	u64 duration_ms;
	u64 is_uplink;
	u64 is_smooth;	  /* time is exact, rather than in whole milliseconds */
	u64 measured;	  /* the position of the measured stage */
	u64 stops_flows;  /* withholds the data that a flow sends after its stop */
	u64 logs_packets; /* to NAME.packets */
	u64 captures;	  /* at the server's end */
};

struct link_path {
	char name[8];
	struct path_options options;
	struct stage *stages[MAX_STAGES];
	u32 stage_count;

	struct list_head all;
	struct Qdisc *qdisc;
	struct Qdisc *pacer;  /* the sender's own fq, if any */
	struct Qdisc **queue; /* where one of Linux's may replace the measured stage's queue */
	struct sk_buff_head leaving;
	struct hrtimer timer; /* for the events between the ticks of a smooth path */
	u32 now_ms;
	u64 now_ns;
	bool running;

	struct host_file *log, *totals;
	struct path_counters counters;
	struct entry_counters entries[MAX_FLOWS];
	u64 this_ms_bytes; /* that have left the measured stage */
};

/* build_path.c */
int build_path(struct link_path *path, char *text);

/* path.c */
void path_start(struct link_path *path);
void path_enter(struct link_path *path, struct sk_buff *skb);

/* packet_log.c */
u32 flow_of(const struct sk_buff *skb, bool is_uplink);
bool carries_tcp_data(const struct sk_buff *skb);
void log_packet(struct host_file *log, const struct link_path *path, const struct sk_buff *skb,
		u64 arrival_ns, u8 fate);

static inline void log_fate(struct link_path *path, const struct sk_buff *skb, u8 fate)
{
	if (path->log)
		log_packet(path->log, path, skb, packet_state(skb)->arrival_ns, fate);
}

static inline struct stage *measured_stage(const struct link_path *path)
{
	return path->stages[path->options.measured];
}

static inline bool is_measured(const struct stage *stage)
{
	return stage->position == stage->path->options.measured;
}

static inline u32 segment_count(const struct sk_buff *skb)
{
	return skb_is_gso(skb) ? skb_shinfo(skb)->gso_segs : 1;
}

#endif
