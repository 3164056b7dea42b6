// SPDX-License-Identifier: GPL-2.0
/* Moves packets through the stages that path.h describes. */
#include <net/gso.h>
#include <net/inet_ecn.h>
#include <net/pkt_sched.h>

#include "path.h"

#define MILLIONTHS 1000000

static LIST_HEAD(paths);

/* TCP sends several segments as one packet. They stay so in the delay line, where that is cheaper. */
static struct sk_buff *split(struct sk_buff *skb)
{
	struct sk_buff *segments;

	if (!skb_is_gso(skb))
		return skb;
	segments = skb_gso_segment(skb, netif_skb_features(skb) & ~NETIF_F_GSO_MASK);
	if (IS_ERR_OR_NULL(segments))
		panic("cellbench: no memory to segment a packet");
	consume_skb(skb);
	return segments;
}

static void each_segment(struct link_path *path, struct sk_buff *whole,
			 void (*stage)(struct link_path *path, struct sk_buff *skb))
{
	struct sk_buff *segments = split(whole), *skb, *next;

	skb_list_walk_safe(segments, skb, next) {
		skb_mark_not_on_list(skb);
		stage(path, skb);
	}
}

static void count_drop(struct sk_buff *skb)
{
	struct link_path *path = qdisc_priv(rcu_dereference_raw(skb->dev->qdisc));

	path->dropped++;
	log_fate(path, skb, FATE_DROPPED);
}

static bool lose_at_random(struct link_path *path, struct sk_buff *skb)
{
	const struct path_options *options = &path->options;
	u32 ppb = options->is_uplink ? path->slot.loss_ppb : skb->mark;
	bool is_lost = options->burst_end_ppb && ppb < CERTAIN_PPB ?
		lost_in_burst(&path->chance, ppb, options->burst_end_ppb, options->burst_loss_ppb) :
		happens(&path->chance.loss, ppb);

	if (is_lost) {
		path->lost++;
		log_fate(path, skb, FATE_LOST);
		kfree_skb(skb);
	}
	return is_lost;
}

static void hold(struct link_path *path, struct sk_buff *skb)
{
	const struct path_options *options = &path->options;
	u64 delay_ns = (u64)path->slot.delay_ms * NSEC_PER_MSEC, own_ms = 0;

	/* A downlink loses by the moment of sending, or a changing delay would shift its loss. */
	skb->mark = path->slot.loss_ppb;
	if (options->jitter_us)
		delay_ns += draw_jitter_ns(&path->chance, options->jitter_us, options->jitter_spread_us);
	if (options->jitter_us && !options->is_smooth)
		delay_ns = rounddown(delay_ns + NSEC_PER_MSEC / 2, NSEC_PER_MSEC);
	if (path->slots)
		own_ms = flow_plans[flow_of(skb, options->is_uplink)].own_delay_ms[options->is_uplink];
	delay_hold(&path->delay, skb, path->now_ns + delay_ns, own_ms * NSEC_PER_MSEC);
}

static void leave(struct link_path *path, struct sk_buff *skb)
{
	skb->tstamp = skb->mark = 0;
	if (path->options.captures && path->options.is_uplink)
		capture_packet(skb);
	path->left++;
	path->left_bytes += link_size(skb);
	path->qdisc->q.qlen++;
	__skb_queue_tail(&path->leaving, skb);
}

static void after_link(struct link_path *path, struct sk_buff *skb)
{
	const struct path_options *options = &path->options;
	u64 wait_ns = path->now_ns - skb->tstamp;

	log_fate(path, skb, FATE_DEPARTED);
	path->longest_wait_ns = max(path->longest_wait_ns, wait_ns);
	path->this_ms_bytes += link_size(skb);
	path->busiest_ms_bytes = max(path->busiest_ms_bytes, path->this_ms_bytes);
	if (options->ce_threshold_us && wait_ns > (u64)options->ce_threshold_us * NSEC_PER_USEC)
		INET_ECN_set_ce(skb);
	if (!options->is_uplink)
		leave(path, skb);
	else if (options->loses_first || !lose_at_random(path, skb))
		hold(path, skb);
}

static void spend(struct link_path *path, u64 *budget_bytes)
{
	struct sk_buff *skb;

	while ((skb = link_serve(&path->link, budget_bytes)))
		after_link(path, skb);
}

/* Bytes per millisecond are millionths of a byte per nanosecond. */
static void serve_smoothly(struct link_path *path)
{
	struct link *link = &path->link;
	u64 budget_bytes;

	link->credit += (path->now_ns - link->credited_until_ns) * path->slot.budget_bytes;
	link->credited_until_ns = path->now_ns;
	budget_bytes = link->credit / MILLIONTHS;
	spend(path, &budget_bytes);
	link->credit = budget_bytes * MILLIONTHS + link->credit % MILLIONTHS;
	if (!link_is_busy(link))
		link->credit = min(link->credit, (u64)path->options.burst_bytes * MILLIONTHS);
}

static void reach_link(struct link_path *path, struct sk_buff *skb)
{
	if (path->options.loses_first && lose_at_random(path, skb))
		return;
	/* A queue may overwrite skb->cb, so the arrival rides in these. */
	skb->tstamp = path->now_ns;
	skb->mark = path->arrived++;
	if (!path->options.has_link)
		return after_link(path, skb);
	link_arrive(&path->link, skb, count_drop);
	if (path->options.is_smooth && !path->link.in_transit)
		serve_smoothly(path);
}

static void release_delayed(struct link_path *path)
{
	struct sk_buff *skb;

	while ((skb = delay_release(&path->delay, path->now_ms, path->now_ns)))
		each_segment(path, skb, path->options.is_uplink ? leave : reach_link);
}

/* Brings smooth service up to a moment of the present millisecond, or to its end. */
static void catch_up(struct link_path *path, u64 now_ns)
{
	path->now_ns = clamp_t(u64, now_ns, path->now_ns, (path->now_ms + 1ULL) * NSEC_PER_MSEC);
	serve_smoothly(path);
	release_delayed(path);
}

static void await_next_event(struct link_path *path)
{
	u64 next_ns = delay_next_ns(&path->delay, path->now_ms);
	const struct link *link = &path->link;

	if (link->in_transit && path->slot.budget_bytes) {
		u64 owed = (u64)link->unpaid_bytes * MILLIONTHS - link->credit;

		next_ns = min(next_ns, path->now_ns + DIV_ROUND_UP(owed, path->slot.budget_bytes));
	}
	if (next_ns < (path->now_ms + 1ULL) * NSEC_PER_MSEC)
		clock_wake_at(&path->timer, next_ns);
}

static void send_on(struct link_path *path)
{
	if (path->options.is_smooth)
		await_next_event(path);
	if (!skb_queue_empty(&path->leaving))
		__netif_schedule(path->qdisc);
}

static enum hrtimer_restart between_ticks(struct hrtimer *timer)
{
	struct link_path *path = container_of(timer, struct link_path, timer);

	if (path->running) {
		catch_up(path, clock_now_ns());
		send_on(path);
	}
	return HRTIMER_NORESTART;
}

static void capture_and_free(struct link_path *path, struct sk_buff *skb)
{
	capture_packet(skb);
	consume_skb(skb);
}

void path_enter(struct link_path *path, struct sk_buff *skb)
{
	const struct path_options *options = &path->options;

	/* The packet has left its host; otherwise TCP Small Queues would throttle the sender. */
	skb_orphan(skb);
	skb_set_delivery_time(skb, 0, SKB_CLOCK_REALTIME);
	if (options->captures && !options->is_uplink)
		each_segment(path, pskb_copy(skb, GFP_ATOMIC), capture_and_free);
	if (options->is_smooth)
		catch_up(path, clock_now_ns());
	if (options->is_uplink)
		each_segment(path, skb, reach_link);
	else if (options->jitter_us)
		each_segment(path, skb, hold);
	else
		hold(path, skb);
	release_delayed(path); /* a delay of 0 is already over */
	if (options->is_smooth)
		await_next_event(path);
}

static void end_in_delay(struct link_path *path, struct sk_buff *skb)
{
	if (!path->options.is_uplink)
		log_fate(path, skb, FATE_DELAYED);
	kfree_skb(skb);
}

/* Counts what is inside by taking it out, so that the count owes nothing to the counters. */
static void finish(struct link_path *path)
{
	u64 unlimited_bytes = U64_MAX, inside = 0;
	struct sk_buff *skb;

	path->running = false;
	for (; (skb = link_serve(&path->link, &unlimited_bytes)); inside++) {
		log_fate(path, skb, FATE_QUEUED);
		kfree_skb(skb);
	}
	for (u32 due_ms = 0; due_ms < path->delay.ring_size; due_ms++) {
		while ((skb = __skb_dequeue(delay_list(&path->delay, due_ms)))) {
			inside += segment_count(skb);
			each_segment(path, skb, end_in_delay);
		}
	}
	write_path_books(path, inside);
	capture_flush();
	ledger_flush();
}

static void advance(struct link_path *path, u32 now_ms)
{
	u64 budget_bytes;

	if (path->options.is_smooth && now_ms)
		catch_up(path, U64_MAX);
	path->running = true;
	path->now_ms = now_ms;
	path->now_ns = (u64)now_ms * NSEC_PER_MSEC;
	path->this_ms_bytes = 0;
	if (path->slots)
		host_file_read(path->slots, &path->slot, sizeof(path->slot));
	budget_bytes = path->options.is_smooth ? 0 : path->slot.budget_bytes;
	spend(path, &budget_bytes);
	release_delayed(path);
	send_on(path);
}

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

int path_start(struct link_path *path)
{
	const struct path_options *options = &path->options;

	if (delay_init(&path->delay, options->max_delay_ms, options->reorders))
		return -ENOMEM;
	__skb_queue_head_init(&path->leaving);
	hrtimer_init(&path->timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
	path->timer.function = between_ticks;
	seed_generator(&path->chance.loss, options->seed);
	seed_generator(&path->chance.jitter, ~options->seed);
	if (options->has_slots)
		path->slots = host_file_open(options->name, "slots");
	if (options->logs_packets)
		path->log = host_file_create(options->name, "packets");
	if (options->captures)
		capture_start();
	list_add_tail(&path->all, &paths);
	return 0;
}
