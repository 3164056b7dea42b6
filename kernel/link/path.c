// SPDX-License-Identifier: GPL-2.0
/* Moves packets and time along a path's chain of stages, and counts the packets at each. */
#include <net/gso.h>
#include <net/pkt_sched.h>

#include "path.h"

#define for_each_stage(stage, path) \
	for (int i_ = 0; i_ < (path)->stage_count && ((stage) = (path)->stages[i_]); i_++)
#define for_each_stage_reverse(stage, path) \
	for (int i_ = (path)->stage_count; i_-- && ((stage) = (path)->stages[i_]);)

static LIST_HEAD(paths);

/*
 * Returns the list of a packet's segments. TCP sends several as one GSO packet, which
 * stays whole for as long as the stages allow, since that is cheaper.
 */
static struct sk_buff *split(struct sk_buff *whole)
{
	struct packet_state state = *packet_state(whole);
	struct sk_buff *segments;

	if (!skb_is_gso(whole))
		return whole;
	segments = skb_gso_segment(whole, netif_skb_features(whole) & ~NETIF_F_GSO_MASK);
	if (IS_ERR_OR_NULL(segments))
		panic("cellbench: no memory to segment a packet");
	consume_skb(whole);
	/* Segmenting writes over part of the state. */
	for (struct sk_buff *skb = segments; skb; skb = skb->next)
		*packet_state(skb) = state;
	return segments;
}

/* Takes the first packet off a list. */
static struct sk_buff *take_first(struct sk_buff **list)
{
	struct sk_buff *skb = *list;

	if (skb) {
		*list = skb->next;
		skb_mark_not_on_list(skb);
	}
	return skb;
}

static void leave(struct link_path *path, struct sk_buff *skb)
{
	if (path->options.captures && path->options.is_uplink)
		capture_packet(skb);
	path->counters.left++;
	path->counters.left_bytes += link_size(skb);
	path->qdisc->q.qlen++;
	__skb_queue_tail(&path->leaving, skb);
}

/* Gives a packet to a stage as it is. Without a stage, it leaves the path. */
static __always_inline void enter(struct link_path *path, struct stage *stage, struct sk_buff *skb)
{
	if (!stage)
		return leave(path, skb);
	if (is_measured(stage)) {
		packet_state(skb)->arrival_ns = path->now_ns;
		packet_state(skb)->order = stage->counters.entered;
	}
	stage->counters.entered += segment_count(skb);
	stage->ops->enqueue(stage, skb);
}

static noinline void enter_split(struct link_path *path, struct stage *stage, struct sk_buff *whole)
{
	struct sk_buff *list = split(whole), *skb;

	while ((skb = take_first(&list)))
		enter(path, stage, skb);
}

/* Gives a packet to the stage at this position, in segments unless that stage takes it whole. */
static __always_inline void hand_to(struct link_path *path, u32 position, struct sk_buff *skb)
{
	struct stage *stage = position < path->stage_count ? path->stages[position] : NULL;

	if (skb_is_gso(skb) && !(stage && stage->takes_gso))
		enter_split(path, stage, skb);
	else
		enter(path, stage, skb);
}

static void record_departure(struct link_path *path, const struct sk_buff *skb)
{
	u64 wait_ms = (path->now_ns - packet_state(skb)->arrival_ns) / NSEC_PER_MSEC;
	struct path_counters *counters = &path->counters;

	log_fate(path, skb, FATE_DEPARTED);
	path->this_ms_bytes += link_size(skb);
	counters->longest_wait_ms = max(counters->longest_wait_ms, wait_ms);
	counters->busiest_ms_bytes = max(counters->busiest_ms_bytes, path->this_ms_bytes);
}

void stage_pass(struct stage *stage, struct sk_buff *skb)
{
	stage->counters.left += segment_count(skb);
	if (is_measured(stage))
		record_departure(stage->path, skb);
	hand_to(stage->path, stage->position + 1, skb);
}

/* Whether this stage's packets have been logged already, as they left the measured stage. */
static bool is_logged(const struct stage *stage)
{
	return stage->position <= stage->path->options.measured;
}

void stage_count_drop(struct stage *stage, const struct sk_buff *skb)
{
	stage->counters.dropped += segment_count(skb);
	if (is_measured(stage))
		log_fate(stage->path, skb, FATE_DROPPED);
	else if (is_logged(stage) && stage->ops->drops_at_random)
		log_fate(stage->path, skb, FATE_LOST);
	else if (is_logged(stage))
		log_fate(stage->path, skb, FATE_DROPPED_BY_STAGE + stage->position);
}

void stage_drop(struct stage *stage, struct sk_buff *whole)
{
	struct sk_buff *list = split(whole), *skb;

	while ((skb = take_first(&list))) {
		stage_count_drop(stage, skb);
		kfree_skb(skb);
	}
}

/* Advances each stage, the last one first: a link serves before that moment's arrivals. */
static void advance_stages(struct link_path *path)
{
	struct stage *stage;

	for_each_stage_reverse(stage, path)
		if (stage->ops->advance)
			stage->ops->advance(stage);
}

/* Brings a smooth path up to a moment of the present millisecond, or to its end. */
static void catch_up(struct link_path *path, u64 now_ns)
{
	path->now_ns = clamp_t(u64, now_ns, path->now_ns, (path->now_ms + 1ULL) * NSEC_PER_MSEC);
	advance_stages(path);
}

static void await_next_event(struct link_path *path)
{
	u64 next_ns = U64_MAX;
	struct stage *stage;

	for_each_stage(stage, path)
		if (stage->ops->next_event_ns)
			next_ns = min(next_ns, stage->ops->next_event_ns(stage));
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

static void capture_segments(struct sk_buff *whole)
{
	struct sk_buff *list = split(pskb_copy(whole, GFP_ATOMIC)), *skb;

	while ((skb = take_first(&list))) {
		capture_packet(skb);
		consume_skb(skb);
	}
}

void path_enter(struct link_path *path, struct sk_buff *skb)
{
	const struct path_options *options = &path->options;
	struct stage *stage;

	/* The packet has left its host; otherwise TCP Small Queues would throttle the sender. */
	skb_orphan(skb);
	skb_set_delivery_time(skb, 0, SKB_CLOCK_REALTIME);
	skb->mark = 0;
	*packet_state(skb) = (struct packet_state){};
	if (options->captures && !options->is_uplink)
		capture_segments(skb);
	if (options->is_smooth)
		catch_up(path, clock_now_ns());
	for_each_stage(stage, path)
		if (stage->ops->on_entry)
			stage->ops->on_entry(stage, skb);
	hand_to(path, 0, skb);
	if (options->is_smooth)
		await_next_event(path);
}

/* A measured stage that holds the base delay dates a packet's arrival from the end of that. */
static u8 fate_of_held(const struct stage *stage, struct sk_buff *skb)
{
	if (is_measured(stage) && packet_state(skb)->arrival_ns <= stage->path->now_ns)
		return FATE_QUEUED;
	packet_state(skb)->arrival_ns = packet_state(skb)->order = 0;
	return FATE_DELAYED;
}

/* Counts what a stage holds by taking it out, so that the count owes nothing to the others. */
static void drain(struct stage *stage)
{
	struct sk_buff *list, *skb;

	while (stage->ops->drain && (list = stage->ops->drain(stage))) {
		list = split(list);
		while ((skb = take_first(&list))) {
			stage->counters.held++;
			if (is_logged(stage))
				log_fate(stage->path, skb, fate_of_held(stage, skb));
			kfree_skb(skb);
		}
	}
}

static void finish(struct link_path *path)
{
	struct stage *stage;

	path->running = false;
	for_each_stage_reverse(stage, path)
		drain(stage);
	path->counters.duration_ms = path->options.duration_ms;
	path->counters.stage_count = path->stage_count;
	host_file_write(path->totals, &path->counters, sizeof(path->counters));
	for_each_stage(stage, path)
		host_file_write(path->totals, &stage->counters, sizeof(stage->counters));
	host_file_write(path->totals, path->entries, flow_count * sizeof(*path->entries));
	host_file_flush(path->totals);
	if (path->log)
		host_file_flush(path->log);
	capture_flush();
	received_log_flush();
}

static void begin_millisecond(struct link_path *path, u32 now_ms)
{
	struct stage *stage;

	if (path->options.is_smooth && now_ms)
		catch_up(path, U64_MAX);
	path->running = true;
	path->now_ms = now_ms;
	path->now_ns = (u64)now_ms * NSEC_PER_MSEC;
	path->this_ms_bytes = 0;
	for_each_stage(stage, path)
		if (stage->has_series)
			stage->series_value = series_next(&stage->series);
	advance_stages(path);
	send_on(path);
}

void paths_tick(u32 now_ms)
{
	struct link_path *path;

	list_for_each_entry(path, &paths, all) {
		if (now_ms <= path->options.duration_ms)
			begin_millisecond(path, now_ms);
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

struct series stage_open_series(const struct stage *stage, const char *name)
{
	char suffix[24];

	snprintf(suffix, sizeof(suffix), "%u.%s", stage->position, name);
	return (struct series){ .file = host_file_open(stage->path->name, suffix) };
}

void path_start(struct link_path *path)
{
	struct stage *stage;

	__skb_queue_head_init(&path->leaving);
	hrtimer_init(&path->timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
	path->timer.function = between_ticks;
	for_each_stage(stage, path) {
		if (stage->has_series)
			stage->series = stage_open_series(stage, "series");
	}
	path->totals = host_file_create(path->name, "totals");
	if (path->options.logs_packets)
		path->log = host_file_create(path->name, "packets");
	if (path->options.captures)
		capture_start();
	list_add_tail(&path->all, &paths);
}
