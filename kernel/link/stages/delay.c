// SPDX-License-Identifier: GPL-2.0
/*
 * Propagation delay and jitter. The series is the delay in milliseconds.
 *
 * Packets wait in a ring with a list for each millisecond, each list in order of due
 * time. As in netem and fq, skb->tstamp holds that time.
 */
#include "path.h"
#include "random.h"

struct delay {
	u64 max_delay_ms;
	u64 jitter_us, jitter_spread_us, seed;
	u64 reorders; /* may a packet overtake when the delay falls? */

	struct rnd_state random;
	struct sk_buff_head *ring;
	u32 ring_size; /* a power of 2 */
	u32 drained_lists;
	u64 latest_due_ns;
};

static struct sk_buff_head *list_at(struct delay *delay, u64 time_ms)
{
	return &delay->ring[time_ms & (delay->ring_size - 1)];
}

static int delay_init(struct stage *stage)
{
	struct delay *delay = stage_state(stage);

	stage->takes_gso = !delay->jitter_us;
	seed_generator(&delay->random, delay->seed);
	delay->ring_size = roundup_pow_of_two(delay->max_delay_ms + 2);
	delay->ring = kvcalloc(delay->ring_size, sizeof(*delay->ring), GFP_KERNEL);
	if (!delay->ring)
		return -ENOMEM;
	for (u32 i = 0; i < delay->ring_size; i++)
		__skb_queue_head_init(&delay->ring[i]);
	return 0;
}

/*
 * Draws from a normal distribution, as the sum of 12 uniform draws. It is cut at 0
 * and at twice the mean, which leaves the mean as it is.
 */
static u64 draw_jitter_ns(struct delay *delay)
{
	s64 mean_ns = delay->jitter_us * NSEC_PER_USEC, sum = -6 * U16_MAX;
	s64 spread_ns = delay->jitter_spread_us * NSEC_PER_USEC;

	for (int i = 0; i < 12; i++)
		sum += prandom_u32_state(&delay->random) >> 16;
	return mean_ns + clamp_t(s64, sum * spread_ns >> 16, -mean_ns, mean_ns);
}

static u64 due_ns_of(struct stage *stage, const struct sk_buff *skb)
{
	const struct link_path *path = stage->path;
	const struct flow_plan *flow = &flow_plans[flow_of(skb, path->options.is_uplink)];
	u64 own_ms = path->options.is_uplink ? flow->own_up_delay_ms : flow->own_down_delay_ms;
	u64 delay_ns = (u64)stage->series_value * NSEC_PER_MSEC, due_ns;
	struct delay *delay = stage_state(stage);

	if (delay->jitter_us)
		delay_ns += draw_jitter_ns(delay);
	if (delay->jitter_us && !path->options.is_smooth)
		delay_ns = rounddown(delay_ns + NSEC_PER_MSEC / 2, NSEC_PER_MSEC);
	due_ns = path->now_ns + delay_ns;
	delay->latest_due_ns = max(delay->latest_due_ns, due_ns);
	/* A flow's own further delay is outside the rule on order: other flows do not wait for it. */
	return (delay->reorders ? due_ns : delay->latest_due_ns) + own_ms * NSEC_PER_MSEC;
}

static u64 delay_next_event_ns(struct stage *stage)
{
	const struct sk_buff *first = skb_peek(list_at(stage_state(stage), stage->path->now_ms));

	return first ? first->tstamp : U64_MAX;
}

static void delay_advance(struct stage *stage)
{
	while (delay_next_event_ns(stage) <= stage->path->now_ns) {
		struct sk_buff_head *list = list_at(stage_state(stage), stage->path->now_ms);
		struct sk_buff *skb = __skb_dequeue(list);

		if (list->qlen > 1)
			prefetch_packet(list->next);
		skb->tstamp = 0;
		stage_pass(stage, skb);
	}
}

static void delay_enqueue(struct stage *stage, struct sk_buff *skb)
{
	struct sk_buff_head *list;
	struct sk_buff *before;

	skb->tstamp = due_ns_of(stage, skb);
	list = list_at(stage_state(stage), skb->tstamp / NSEC_PER_MSEC);
	skb_queue_reverse_walk(list, before)
		if (before->tstamp <= skb->tstamp)
			break;
	__skb_queue_after(list, before, skb);
	delay_advance(stage); /* a delay of 0 is already over */
}

static struct sk_buff *delay_drain(struct stage *stage)
{
	struct delay *delay = stage_state(stage);

	for (; delay->drained_lists < delay->ring_size; delay->drained_lists++)
		if (!skb_queue_empty(&delay->ring[delay->drained_lists]))
			return __skb_dequeue(&delay->ring[delay->drained_lists]);
	return NULL;
}

const struct stage_ops delay_ops = {
	.name = "delay",
	.state_bytes = sizeof(struct delay),
	.options = (const struct option[]){
		OPTION(struct delay, max_delay_ms),
		OPTION(struct delay, jitter_us),
		OPTION(struct delay, jitter_spread_us),
		OPTION(struct delay, seed),
		OPTION(struct delay, reorders),
		{}
	},
	.init = delay_init,
	.enqueue = delay_enqueue,
	.advance = delay_advance,
	.next_event_ns = delay_next_event_ns,
	.drain = delay_drain,
};
