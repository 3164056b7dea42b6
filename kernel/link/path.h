/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One direction of the emulated path. The stages come in the order of
 * "mm-delay D mm-loss ... mm-link UP DOWN":
 *
 *	downlink:  enter -> delay -> loss -> link -> leave
 *	uplink:    enter -> link -> loss -> delay -> leave
 *
 * An uplink that carries data has its loss before its link, as the downlink does.
 * When its duration is over, a path writes its books and passes nothing more.
 *
 * All of it runs in softirqs. The guest has one processor, so no lock is needed.
 */
#ifndef CELLBENCH_PATH_H
#define CELLBENCH_PATH_H

#include "chance.h"
#include "delay.h"
#include "link.h"
#include "module.h"
#include "options.h"
#include "records.h"

/* A path's books for one flow. */
struct account {
	u64 entered, entered_with_data;
	u64 withheld; /* segments that the pacer holds, or that were sent after the flow's stop */
};

struct link_path {
	struct list_head all;
	struct Qdisc *qdisc;
	struct Qdisc *pacer; /* the sender's own fq, if any */
	struct path_options options;
	struct host_file *slots, *log;
	struct delay_line delay;
	struct link link;
	struct chance chance;
	struct sk_buff_head leaving;
	struct hrtimer timer; /* smooth service has events between the ticks */
	struct slot slot;
	u32 now_ms;
	u64 now_ns; /* with slots, always a whole millisecond */
	bool running;
	struct account accounts[MAX_FLOWS];
	u64 arrived, left, dropped, lost, strays;
	u64 left_bytes, this_ms_bytes, busiest_ms_bytes, longest_wait_ns;
};

/* path.c */
int path_start(struct link_path *path);
void path_enter(struct link_path *path, struct sk_buff *skb);

/* queues.c */
struct Qdisc *mahimahi_queue(const struct link_path *path, struct netlink_ext_ack *extack);

/* ledger.c */
u32 flow_of(const struct sk_buff *skb, bool is_uplink);
bool carries_tcp_data(const struct sk_buff *skb);
void log_fate(struct link_path *path, const struct sk_buff *skb, enum fate fate);
void write_path_books(struct link_path *path, u64 inside);

static inline u32 segment_count(const struct sk_buff *skb)
{
	return skb_is_gso(skb) ? skb_shinfo(skb)->gso_segs : 1;
}

#endif
