/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A stage of a path. It is given packets, and sooner or later calls stage_pass()
 * or stage_drop() for each. The path does all the counting and logging.
 */
#ifndef CELLBENCH_STAGE_H
#define CELLBENCH_STAGE_H

#include <net/sch_generic.h>

#include "series.h"

/* A u64 that the job sets by name. A list of them ends with an empty one. */
struct option {
	const char *name;
	size_t offset;
};

#define OPTION(type, field) { #field, offsetof(type, field) }

struct stage;

/* Only enqueue is required. A stage that holds packets needs the last three too. */
struct stage_ops {
	const char *name;	      /* that of the stage's Python class */
	size_t state_bytes;	      /* of stage->state, which begins zeroed */
	const struct option *options; /* the fields of that state which the job sets */
	bool drops_at_random;	      /* its drops count as random_drops */

	/* Called once the options are set. Returns 0 or an error. */
	int (*init)(struct stage *stage);
	/* Sees each packet as it enters the path, however far along the stage stands. */
	void (*on_entry)(struct stage *stage, struct sk_buff *skb);
	/* Takes a packet, and passes on at once whatever is due now. */
	void (*enqueue)(struct stage *stage, struct sk_buff *skb);
	/* Passes on what has become due: at each millisecond, and on a smooth path also between. */
	void (*advance)(struct stage *stage);
	/* On a smooth path, when to advance next within this millisecond, or U64_MAX. */
	u64 (*next_event_ns)(struct stage *stage);
	/* When the run is over, returns a packet that it still holds, or NULL. */
	struct sk_buff *(*drain)(struct stage *stage);
};

struct stage {
	const struct stage_ops *ops;
	struct link_path *path; /* has the time, as now_ms and now_ns */
	u32 position;
	bool takes_gso; /* init may set this, to get TCP's large packets whole */
	u64 has_series;
	struct series series;
	u32 series_value; /* that of the present millisecond */
	struct stage_counters counters;
	struct {
		struct sk_buff_head packets;
		u64 bytes;
		struct host_file *log;
	} waiting; /* for a stage that uses waiting.h */
	u64 state[];
};

/* What the path knows about a packet. It is all 0 as the packet enters. */
struct packet_state {
	u32 entry_loss_ppb; /* the probability of loss when it entered the path */
	u64 arrival_ns;	    /* at the bottleneck */
	u32 order;	    /* of that arrival */
	u32 truesize;	    /* its own, while a queue has the link's size in skb->truesize */
} __packed;

/* It lies in skb->cb, behind the part that a queue may overwrite. */
static inline struct packet_state *packet_state(const struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(struct qdisc_skb_cb) + sizeof(struct packet_state) > sizeof(skb->cb));
	return (struct packet_state *)(skb->cb + sizeof(struct qdisc_skb_cb));
}

static inline void *stage_state(struct stage *stage)
{
	return stage->state;
}

/* The packets that are in a stage now. */
static inline u64 held_count(const struct stage *stage)
{
	return stage->counters.entered - stage->counters.left - stage->counters.dropped;
}

static inline u32 ip_size(const struct sk_buff *skb)
{
	return skb->len - skb_network_offset(skb);
}

/* The size by which Mahimahi counts a packet, with the header of a TUN device. */
static inline u32 link_size(const struct sk_buff *skb)
{
	return ip_size(skb) + 4;
}

/* Asks for a packet that is soon to be served. At high rates it has left the processor's cache. */
static inline void prefetch_packet(const struct sk_buff *skb)
{
	prefetch(skb->data);
	prefetch(skb_shinfo(skb));
	prefetch(skb->next);
	prefetch(&skb->next->len);
	prefetch(&skb->next->head);
}

/* path.c */
void stage_pass(struct stage *stage, struct sk_buff *skb);
void stage_drop(struct stage *stage, struct sk_buff *skb);
void stage_count_drop(struct stage *stage, const struct sk_buff *skb); /* another frees it */
struct series stage_open_series(const struct stage *stage, const char *name);

/* stages.c */
const struct stage_ops *find_stage_ops(const char *name);

#endif
