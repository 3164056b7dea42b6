// SPDX-License-Identifier: GPL-2.0
/*
 * A bottleneck that serves light and heavy loads differently, by the rules of CellReplay's
 * release (Sentosa, Chandrasekaran, Godfrey, Hassanieh, NSDI 2025). It holds the base delay too.
 *
 * - A burst keeps the base delay and the train of the millisecond in which it begins.
 * - Each offset of that train is a light opportunity, which takes whole packets.
 * - Each packet is given a planned time and a lane. It is heavy once the train is over.
 * - At its planned time, a light packet leaves if the heavy queue is empty. Any other joins
 *   that queue, which is served as in bottleneck.c, and is the only place that drops.
 *
 * The series is the heavy budget of each millisecond, in bytes. link/cellreplay.py describes
 * the other four files.
 */
#include "path.h"

struct burst {
	const u32 *offsets_ms; /* NULL before the first packet */
	u32 offset_count;
	s64 start_ms, delay_ms;
	u32 opportunity, room_bytes; /* the present light one, and what is left of it */
	s64 last_ms;		     /* the latest packet's planned time, before its correction */
};

struct cellreplay {
	u64 idle_ms; /* a longer pause ends a burst */
	u64 train_numbers;
	u64 limit_bytes;
	u64 limit_packets; /* when set, replaces limit_bytes */
	u64 drops_head;
	/* The original's fault, which only the test against its output asks for. */
	u64 drops_block_light_lane;

	s32 corrections_ms[CELLREPLAY_OPPORTUNITY_BYTES + 1]; /* by a packet's size */
	u32 *trains;
	struct series delays, train_places;
	u32 delay_ms, train_place; /* for a burst that begins now */

	struct burst burst;
	s64 floor_ms;	/* the latest planned time, which no packet may come before */
	s64 arrival_ms; /* the latest end of a base delay, likewise */
	struct sk_buff_head planned, queue;
	u64 queued_bytes;
	struct sk_buff *in_transit;
	u32 unpaid_bytes;
	bool has_served; /* a heavy packet has left in this millisecond */
};

struct plan {
	s64 time_ms;
	bool is_light;
} __packed;

static struct plan *plan_of(const struct sk_buff *skb)
{
	qdisc_cb_private_validate(skb, sizeof(struct plan));
	return (struct plan *)qdisc_skb_cb(skb)->data;
}

static void read_table(const struct stage *stage, const char *name, u32 *numbers, size_t count)
{
	struct series series = stage_open_series(stage, name);

	while (count--)
		*numbers++ = series_next(&series);
}

static int cellreplay_init(struct stage *stage)
{
	struct cellreplay *link = stage_state(stage);

	link->trains = kvcalloc(link->train_numbers, sizeof(*link->trains), GFP_KERNEL);
	if (!link->trains)
		return -ENOMEM;
	read_table(stage, "trains", link->trains, link->train_numbers);
	read_table(stage, "corrections", (u32 *)link->corrections_ms, ARRAY_SIZE(link->corrections_ms));
	link->delays = stage_open_series(stage, "delays");
	link->train_places = stage_open_series(stage, "train_places");
	__skb_queue_head_init(&link->planned);
	__skb_queue_head_init(&link->queue);
	return 0;
}

static void begin_burst(struct stage *stage)
{
	struct cellreplay *link = stage_state(stage);
	const u32 *train = &link->trains[link->train_place];

	link->burst = (struct burst){
		.offset_count = train[0],
		.offsets_ms = &train[1],
		.start_ms = stage->path->now_ms,
		.delay_ms = link->delay_ms,
		.room_bytes = CELLREPLAY_OPPORTUNITY_BYTES,
	};
	stage->counters.light_offered_bytes += train[0] * CELLREPLAY_OPPORTUNITY_BYTES;
}

/* Gives a packet the first light opportunity that has room and has not gone by, if there is one. */
static struct plan plan_in_burst(struct burst *burst, s64 now_ms, u32 size)
{
	const u32 *offsets_ms = burst->offsets_ms;

	for (; burst->opportunity < burst->offset_count; burst->opportunity++) {
		s64 time_ms = burst->start_ms + offsets_ms[burst->opportunity];

		if (time_ms >= now_ms && size <= burst->room_bytes) {
			burst->room_bytes -= size;
			return (struct plan){ time_ms + burst->delay_ms, .is_light = true };
		}
		burst->room_bytes = CELLREPLAY_OPPORTUNITY_BYTES;
	}
	return (struct plan){ now_ms + max_t(s64, burst->delay_ms, offsets_ms[burst->offset_count - 1]) };
}

static void plan_packet(struct stage *stage, struct sk_buff *skb)
{
	struct cellreplay *link = stage_state(stage);
	s64 now_ms = stage->path->now_ms, correction_ms = link->corrections_ms[link_size(skb)];
	struct burst *burst = &link->burst;
	struct plan plan;

	if (!burst->offsets_ms || now_ms + burst->delay_ms > burst->last_ms + (s64)link->idle_ms)
		begin_burst(stage);
	plan = plan_in_burst(burst, now_ms, link_size(skb));
	burst->last_ms = plan.time_ms;

	if (plan.time_ms + correction_ms < link->floor_ms)
		correction_ms = 0;
	plan.time_ms += correction_ms;
	if (plan.time_ms < link->floor_ms)
		plan = (struct plan){ link->floor_ms };
	link->floor_ms = plan.time_ms;
	*plan_of(skb) = plan;

	/* Its queuing delay counts from the end of its base delay, as if a delay stage came first. */
	link->arrival_ms = max3(link->arrival_ms, now_ms, now_ms + burst->delay_ms + correction_ms);
	packet_state(skb)->arrival_ns = link->arrival_ms * NSEC_PER_MSEC;
}

static struct sk_buff *unqueue(struct cellreplay *link, struct sk_buff *skb)
{
	__skb_unlink(skb, &link->queue);
	link->queued_bytes -= link_size(skb);
	return skb;
}

static void join_queue(struct stage *stage, struct sk_buff *skb)
{
	struct cellreplay *link = stage_state(stage);

	__skb_queue_tail(&link->queue, skb);
	link->queued_bytes += link_size(skb);
	while (link->limit_packets ? skb_queue_len(&link->queue) > link->limit_packets :
				     link->queued_bytes > link->limit_bytes)
		stage_drop(stage, unqueue(link, link->drops_head ? skb_peek(&link->queue) : skb));
}

static bool is_light_lane_open(struct stage *stage)
{
	const struct cellreplay *link = stage_state(stage);

	if (link->drops_block_light_lane && stage->counters.dropped)
		return false;
	return skb_queue_empty(&link->queue) && !link->in_transit && !link->has_served;
}

static void take_due_packets(struct stage *stage)
{
	struct cellreplay *link = stage_state(stage);
	struct sk_buff *skb;

	while ((skb = skb_peek(&link->planned)) && plan_of(skb)->time_ms <= stage->path->now_ms) {
		__skb_unlink(skb, &link->planned);
		if (plan_of(skb)->is_light && is_light_lane_open(stage)) {
			stage->counters.light_bytes += link_size(skb);
			stage_pass(stage, skb);
		} else {
			join_queue(stage, skb);
		}
	}
}

/* Takes the packet in transit, or else the head of the heavy queue, if there is either. */
static struct sk_buff *take_heavy(struct cellreplay *link)
{
	struct sk_buff *skb = link->in_transit;

	link->in_transit = NULL;
	if (!skb && (skb = skb_peek(&link->queue)))
		link->unpaid_bytes = link_size(unqueue(link, skb));
	return skb;
}

static void serve_heavy_queue(struct stage *stage, u32 budget_bytes)
{
	struct cellreplay *link = stage_state(stage);
	struct sk_buff *skb;

	link->has_served = false;
	while (budget_bytes && (skb = take_heavy(link))) {
		if (link->unpaid_bytes > budget_bytes) {
			link->unpaid_bytes -= budget_bytes;
			link->in_transit = skb;
			return;
		}
		budget_bytes -= link->unpaid_bytes;
		link->has_served = true;
		stage_pass(stage, skb);
	}
}

static void cellreplay_enqueue(struct stage *stage, struct sk_buff *skb)
{
	struct cellreplay *link = stage_state(stage);

	if (link_size(skb) > CELLREPLAY_OPPORTUNITY_BYTES)
		panic("cellbench: a packet of %u bytes is over CellReplay's MTU", ip_size(skb));
	plan_packet(stage, skb);
	__skb_queue_tail(&link->planned, skb);
	take_due_packets(stage); /* a delay of 0 is already over */
}

static void cellreplay_advance(struct stage *stage)
{
	struct cellreplay *link = stage_state(stage);

	link->delay_ms = series_next(&link->delays);
	link->train_place = series_next(&link->train_places);
	stage->counters.offered_bytes += stage->series_value;
	serve_heavy_queue(stage, stage->series_value);
	take_due_packets(stage);
}

static struct sk_buff *cellreplay_drain(struct stage *stage)
{
	struct cellreplay *link = stage_state(stage);

	return take_heavy(link) ?: __skb_dequeue(&link->planned);
}

const struct stage_ops cellreplay_ops = {
	.name = "cellreplay",
	.state_bytes = sizeof(struct cellreplay),
	.options = (const struct option[]){
		OPTION(struct cellreplay, idle_ms),
		OPTION(struct cellreplay, train_numbers),
		OPTION(struct cellreplay, limit_bytes),
		OPTION(struct cellreplay, limit_packets),
		OPTION(struct cellreplay, drops_head),
		OPTION(struct cellreplay, drops_block_light_lane),
		{}
	},
	.init = cellreplay_init,
	.enqueue = cellreplay_enqueue,
	.advance = cellreplay_advance,
	.drain = cellreplay_drain,
};
