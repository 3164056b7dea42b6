// SPDX-License-Identifier: GPL-2.0
/*
 * One direction of the emulated path, as a qdisc. The stages come in the order
 * of "mm-delay D mm-loss ... mm-link UP DOWN":
 *
 *	downlink:  enter -> delay -> loss -> link -> leave
 *	uplink:    enter -> link -> loss -> delay -> leave
 *
 * When its duration is over, a path writes its books and passes nothing more.
 */
#include <linux/prandom.h>
#include <linux/tcp.h>
#include <net/gso.h>
#include <net/inet_ecn.h>
#include <net/ip.h>
#include <net/pkt_sched.h>

#include "delay.h"
#include "link.h"
#include "module.h"
#include "options.h"
#include "records.h"

#define CERTAIN_PPB 1000000000

struct link_path {
	struct list_head all;
	struct Qdisc *qdisc;
	struct path_options options;
	struct host_file *slots, *log;
	struct delay_line delay;
	struct link link;
	struct sk_buff_head leaving;
	struct rnd_state random;
	struct slot slot;
	u32 now_ms;
	bool running;
	u64 entered, entered_with_data, arrived, left, dropped, lost, strays;
	u32 longest_wait_ms;
	u64 left_bytes, this_ms_bytes, busiest_ms_bytes;
};

static LIST_HEAD(paths);

/* A queue may overwrite skb->cb, so the arrival rides in the time stamp. */
static void stamp_arrival(struct link_path *path, struct sk_buff *skb)
{
	skb->tstamp = path->arrived++ << 32 | path->now_ms;
}

static u32 arrival_ms(const struct sk_buff *skb)
{
	return lower_32_bits(skb->tstamp);
}

/* Returns MAX_FLOWS or more for a packet of no flow. TCP and UDP keep their ports alike. */
static u32 flow_by_port(const struct link_path *path, const struct sk_buff *skb)
{
	const struct iphdr *ip = ip_hdr(skb);
	const __be16 *ports = (const void *)ip + ip_hdrlen(skb);

	if (skb->protocol != htons(ETH_P_IP) ||
	    (ip->protocol != IPPROTO_TCP && ip->protocol != IPPROTO_UDP))
		return MAX_FLOWS;
	return ntohs(ports[path->options.is_uplink]) - FIRST_FLOW_PORT;
}

/* A program is flow 0, and owns every packet that is not of a bulk flow beside it. */
static u32 flow_of(const struct link_path *path, const struct sk_buff *skb)
{
	const struct iphdr *ip = ip_hdr(skb);
	u32 flow;

	if (!flows_have_program())
		return flow_by_port(path, skb);
	if (ip->protocol != IPPROTO_TCP || ip_is_fragment(ip))
		return 0;
	flow = flow_by_port(path, skb);
	return flows_is_watched(flow) ? flow : 0;
}

static bool carries_tcp_data(const struct sk_buff *skb)
{
	const struct iphdr *ip = ip_hdr(skb);
	const struct tcphdr *tcp = (const void *)ip + ip_hdrlen(skb);

	return ip->protocol == IPPROTO_TCP &&
	       ntohs(ip->tot_len) > ip_hdrlen(skb) + __tcp_hdrlen(tcp);
}

static void log_fate(struct link_path *path, const struct sk_buff *skb, enum fate fate)
{
	struct packet_record record = { .end_ms = path->now_ms, .fate = fate };

	if (!path->log)
		return;
	record.order = upper_32_bits(skb->tstamp);
	record.arrival_ms = arrival_ms(skb);
	record.size = link_size(skb);
	record.flow = flow_of(path, skb);
	host_file_write(path->log, &record, sizeof(record));
}

static void count_drop(struct sk_buff *skb)
{
	struct link_path *path = qdisc_priv(rcu_dereference_raw(skb->dev->qdisc));

	path->dropped++;
	log_fate(path, skb, FATE_DROPPED);
}

static bool lose_at_random(struct link_path *path, struct sk_buff *skb)
{
	if (!path->slot.loss_ppb ||
	    reciprocal_scale(prandom_u32_state(&path->random), CERTAIN_PPB) >= path->slot.loss_ppb)
		return false;
	path->lost++;
	log_fate(path, skb, FATE_LOST);
	kfree_skb(skb);
	return true;
}

static void leave(struct link_path *path, struct sk_buff *skb)
{
	log_fate(path, skb, FATE_DEPARTED);
	skb->tstamp = 0;
	if (path->options.captures && path->options.is_uplink)
		capture_packet(skb);
	path->left++;
	path->left_bytes += link_size(skb);
	path->qdisc->q.qlen++;
	__skb_queue_tail(&path->leaving, skb);
}

static void after_link(struct link_path *path, struct sk_buff *skb)
{
	u32 wait_ms = path->now_ms - arrival_ms(skb);

	path->longest_wait_ms = max(path->longest_wait_ms, wait_ms);
	path->this_ms_bytes += link_size(skb);
	path->busiest_ms_bytes = max(path->busiest_ms_bytes, path->this_ms_bytes);
	if (path->options.ce_threshold_ms && wait_ms > path->options.ce_threshold_ms)
		INET_ECN_set_ce(skb);
	if (!path->options.is_uplink)
		leave(path, skb);
	else if (!lose_at_random(path, skb))
		delay_hold(&path->delay, skb, path->now_ms + path->slot.delay_ms);
}

static void reach_link(struct link_path *path, struct sk_buff *skb)
{
	stamp_arrival(path, skb);
	if (path->options.has_link)
		link_arrive(&path->link, skb, count_drop);
	else
		after_link(path, skb);
}

static void release_delayed(struct link_path *path)
{
	struct sk_buff *skb;

	while ((skb = delay_release(&path->delay, path->now_ms))) {
		if (path->options.is_uplink)
			leave(path, skb);
		else if (!lose_at_random(path, skb))
			reach_link(path, skb);
	}
}

static void enter(struct link_path *path, struct sk_buff *skb)
{
	path->entered++;
	path->entered_with_data += carries_tcp_data(skb);
	skb_set_delivery_time(skb, 0, SKB_CLOCK_REALTIME);
	if (path->options.captures && !path->options.is_uplink)
		capture_packet(skb);
	if (path->options.is_uplink)
		reach_link(path, skb);
	else
		delay_hold(&path->delay, skb, path->now_ms + path->slot.delay_ms);
	release_delayed(path); /* a delay of 0 is already over */
}

/* Counts what is inside by taking it out, so that the count owes nothing to the counters. */
static u64 empty_out(struct link_path *path)
{
	u64 unlimited_bytes = U64_MAX, inside = 0;
	struct sk_buff *skb;

	for (; (skb = link_serve(&path->link, &unlimited_bytes)); inside++) {
		log_fate(path, skb, FATE_QUEUED);
		kfree_skb(skb);
	}
	for (u32 due_ms = 0; due_ms < path->delay.ring_size; due_ms++) {
		for (; (skb = delay_release(&path->delay, due_ms)); inside++) {
			log_fate(path, skb, FATE_DELAYED);
			kfree_skb(skb);
		}
	}
	return inside;
}

static void finish(struct link_path *path)
{
	u64 inside = empty_out(path);

	path->running = false;
	host_file_printf(books,
			 "path %s entered=%llu entered_with_data=%llu left=%llu dropped=%llu lost=%llu inside=%llu strays=%llu longest_wait_ms=%u left_bytes=%llu busiest_ms_bytes=%llu duration_ms=%u\n",
			 path->options.name, path->entered, path->entered_with_data, path->left,
			 path->dropped, path->lost, inside, path->strays, path->longest_wait_ms,
			 path->left_bytes, path->busiest_ms_bytes, path->options.duration_ms);
	host_file_flush(books);
	capture_flush();
	if (path->log)
		host_file_flush(path->log);
}

static void advance(struct link_path *path, u32 now_ms)
{
	struct sk_buff *skb;
	u64 budget_bytes;

	path->running = true;
	path->now_ms = now_ms;
	path->this_ms_bytes = 0;
	if (path->slots)
		host_file_read(path->slots, &path->slot, sizeof(path->slot));
	budget_bytes = (u64)path->slot.opportunities * OPPORTUNITY_BYTES;
	while ((skb = link_serve(&path->link, &budget_bytes)))
		after_link(path, skb);
	release_delayed(path);
	if (!skb_queue_empty(&path->leaving))
		__netif_schedule(path->qdisc);
}

/* Runs in a softirq, like enqueue and dequeue. The guest has one processor, so no lock is needed. */
void paths_tick(u32 now_ms)
{
	struct link_path *path;

	list_for_each_entry(path, &paths, all) {
		if (now_ms <= path->options.duration_ms)
			advance(path, now_ms);
		else if (path->running)
			finish(path);
	}
}

void paths_shorten(u32 by_ms)
{
	struct link_path *path;

	list_for_each_entry(path, &paths, all)
		path->options.duration_ms -= by_ms;
}

/* Always reports success: a sender must learn of a drop from the network, not from its own host. */
static int path_enqueue(struct sk_buff *skb, struct Qdisc *qdisc, struct sk_buff **to_free)
{
	struct link_path *path = qdisc_priv(qdisc);
	struct sk_buff *segments = skb, *next;

	if (!path->running || flow_of(path, skb) >= MAX_FLOWS) {
		path->strays++;
		__qdisc_drop(skb, to_free);
		return NET_XMIT_SUCCESS;
	}
	/* The packet has left its host; otherwise TCP Small Queues would throttle the sender. */
	skb_orphan(skb);
	if (skb_is_gso(skb)) {
		segments = skb_gso_segment(skb, netif_skb_features(skb) & ~NETIF_F_GSO_MASK);
		if (IS_ERR_OR_NULL(segments))
			panic("cellbench: cannot segment a packet");
		consume_skb(skb);
	}
	skb_list_walk_safe(segments, skb, next) {
		skb_mark_not_on_list(skb);
		enter(path, skb);
	}
	return NET_XMIT_SUCCESS;
}

static struct sk_buff *path_dequeue(struct Qdisc *qdisc)
{
	struct link_path *path = qdisc_priv(qdisc);
	struct sk_buff *skb = __skb_dequeue(&path->leaving);

	if (skb)
		qdisc->q.qlen--;
	return skb;
}

static int path_init(struct Qdisc *qdisc, struct nlattr *text, struct netlink_ext_ack *extack)
{
	char *items __free(kfree) = text ? nla_strdup(text, GFP_KERNEL) : NULL;
	struct link_path *path = qdisc_priv(qdisc);
	struct path_options *options = &path->options;

	if (!items || parse_options(options, items))
		return -EINVAL;
	if (delay_init(&path->delay, options->max_delay_ms, options->reorders))
		return -ENOMEM;
	path->link.queue = options->limit_packets ?
		fifo_create_dflt(qdisc, &pfifo_qdisc_ops, options->limit_packets, extack) :
		fifo_create_dflt(qdisc, &bfifo_qdisc_ops, options->limit_bytes, extack);
	if (IS_ERR(path->link.queue))
		return PTR_ERR(path->link.queue);

	path->qdisc = qdisc;
	__skb_queue_head_init(&path->leaving);
	prandom_seed_state(&path->random, options->seed);
	/* The generator's first outputs still resemble its seed. */
	for (int i = 0; i < 16; i++)
		prandom_u32_state(&path->random);
	if (options->has_slots)
		path->slots = host_file_open(options->name, "slots");
	if (options->logs_packets)
		path->log = host_file_create(options->name, "packets");
	if (options->captures)
		capture_start();
	list_add_tail(&path->all, &paths);
	return 0;
}

/* A path lasts as long as its guest, so there is nothing to destroy. */
struct Qdisc_ops path_qdisc_ops __read_mostly = {
	.id		= CELLBENCH_QDISC,
	.priv_size	= sizeof(struct link_path),
	.init		= path_init,
	.enqueue	= path_enqueue,
	.dequeue	= path_dequeue,
	.peek		= qdisc_peek_dequeued,
	.owner		= THIS_MODULE,
};
