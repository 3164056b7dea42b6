// SPDX-License-Identifier: GPL-2.0
/*
 * Mahimahi's queues, by its rules and in its whole milliseconds. All are first in,
 * first out. Its CoDel and PIE differ from the RFCs and from Linux's.
 */
#include <net/pkt_sched.h>

#include "queues.h"
#include "random.h"

#define PIE_UPDATE_MS 30
#define PIE_MEASURED_BYTES 16384
#define PIE_CERTAIN (1LL << 32)

struct codel {
	u32 droppable_from_ms; /* 0: no packet is late */
	u32 next_drop_ms, drops, drops_at_entry;
	bool is_dropping;
};

struct pie {
	struct rnd_state random;
	s64 probability; /* of PIE_CERTAIN */
	s64 bytes_per_ms, allowance_ms;
	s64 delay_ms, previous_delay_ms; /* as estimated at the last update, and at the one before */
	u32 updated_ms, measuring_since_ms, measured_bytes;
	bool is_measuring;
};

struct queue {
	const struct link_path *path;
	const struct queue_options *options;
	struct codel codel;
	struct pie pie;
};

static bool is_over(const struct Qdisc *qdisc, const struct queue_options *options, u32 more_bytes)
{
	return options->limit_packets ? qdisc->q.qlen + !!more_bytes > options->limit_packets :
					(u64)qdisc->qstats.backlog + more_bytes > options->limit_bytes;
}

static struct sk_buff *codel_take(struct Qdisc *qdisc, bool *is_droppable)
{
	struct queue *queue = qdisc_priv(qdisc);
	const struct link_path *path = queue->path;
	struct sk_buff *skb = qdisc_dequeue_head(qdisc);
	struct codel *codel = &queue->codel;

	*is_droppable = false;
	if (qdisc->qstats.backlog <= FULL_PACKET_BYTES ||
	    path->now_ns - packet_state(skb)->arrival_ns < queue->options->target_ms * NSEC_PER_MSEC)
		codel->droppable_from_ms = 0;
	else if (!codel->droppable_from_ms)
		codel->droppable_from_ms = path->now_ms + queue->options->interval_ms;
	else
		*is_droppable = path->now_ms >= codel->droppable_from_ms;
	return skb;
}

static u32 codel_spacing_ms(u64 interval_ms, u32 drops)
{
	return int_sqrt64(interval_ms * interval_ms / drops);
}

/* Dequeues by Mahimahi's CoDel, which always delivers the head, and drops the packet behind it. */
static struct sk_buff *codel_dequeue(struct Qdisc *qdisc)
{
	struct queue *queue = qdisc_priv(qdisc);
	u32 now_ms = queue->path->now_ms, interval_ms = queue->options->interval_ms;
	struct codel *codel = &queue->codel;
	bool is_droppable;
	struct sk_buff *head = codel_take(qdisc, &is_droppable);

	if (codel->is_dropping) {
		codel->is_dropping = is_droppable;
		while (codel->is_dropping && now_ms >= codel->next_drop_ms) {
			kfree_skb(codel_take(qdisc, &codel->is_dropping));
			codel->drops++;
			if (codel->is_dropping)
				codel->next_drop_ms += codel_spacing_ms(interval_ms, codel->drops);
		}
	} else if (is_droppable) {
		u32 since_entry = codel->drops - codel->drops_at_entry;
		bool was_recent = now_ms - codel->next_drop_ms < 16 * interval_ms;

		kfree_skb(codel_take(qdisc, &is_droppable));
		codel->is_dropping = true;
		codel->drops = codel->drops_at_entry = since_entry > 1 && was_recent ? since_entry : 1;
		codel->next_drop_ms = now_ms + codel_spacing_ms(interval_ms, codel->drops);
	}
	return head;
}

static void pie_update(struct Qdisc *qdisc)
{
	struct queue *queue = qdisc_priv(qdisc);
	s64 target_ms = queue->options->target_ms;
	struct pie *pie = &queue->pie;

	for (; queue->path->now_ms - pie->updated_ms > PIE_UPDATE_MS; pie->updated_ms += PIE_UPDATE_MS) {
		s64 delay_ms = pie->bytes_per_ms ? qdisc->qstats.backlog / pie->bytes_per_ms : 0;
		s64 eighths = delay_ms - target_ms + 10 * (delay_ms - pie->delay_ms);
		s64 divisor = pie->probability < PIE_CERTAIN / 100 ? 128 :
			      pie->probability < PIE_CERTAIN / 10 ? 32 : 16;

		pie->previous_delay_ms = pie->delay_ms;
		pie->delay_ms = delay_ms;
		pie->probability += eighths * (PIE_CERTAIN / 8 / divisor);
		pie->probability = clamp_t(s64, pie->probability, 0, PIE_CERTAIN);
		if (!delay_ms && !pie->previous_delay_ms && !qdisc->q.qlen)
			pie->probability = pie->probability * 98 / 100;
		pie->allowance_ms = max_t(s64, 0, pie->allowance_ms - PIE_UPDATE_MS);
		if (!pie->probability && pie->bytes_per_ms &&
		    max(delay_ms, pie->previous_delay_ms) < target_ms / 2) {
			pie->bytes_per_ms = 0;
			pie->is_measuring = false;
			pie->allowance_ms = queue->options->interval_ms;
		}
	}
}

static bool pie_drops_arrival(struct Qdisc *qdisc)
{
	struct queue *queue = qdisc_priv(qdisc);
	struct pie *pie = &queue->pie;

	if (pie->allowance_ms || qdisc->qstats.backlog < 2 * FULL_PACKET_BYTES ||
	    (pie->previous_delay_ms < (s64)queue->options->target_ms / 2 &&
	     pie->probability < PIE_CERTAIN / 5))
		return false;
	return prandom_u32_state(&pie->random) < pie->probability;
}

static void pie_open_measurement(struct pie *pie, u32 queued_bytes, u32 now_ms)
{
	pie->is_measuring = queued_bytes >= PIE_MEASURED_BYTES;
	pie->measuring_since_ms = now_ms;
	pie->measured_bytes = 0;
}

static struct sk_buff *pie_dequeue(struct Qdisc *qdisc)
{
	struct queue *queue = qdisc_priv(qdisc);
	struct sk_buff *skb = qdisc_dequeue_head(qdisc);
	u32 now_ms = queue->path->now_ms, taken_ms;
	struct pie *pie = &queue->pie;

	if (!pie->is_measuring)
		pie_open_measurement(pie, qdisc->qstats.backlog, now_ms);
	pie->measured_bytes += qdisc_pkt_len(skb);
	taken_ms = now_ms - pie->measuring_since_ms;
	if (pie->is_measuring && pie->measured_bytes > PIE_MEASURED_BYTES && taken_ms) {
		s64 rate = pie->measured_bytes / taken_ms, before = pie->bytes_per_ms;

		pie->bytes_per_ms = before ? before - before / 8 + rate / 8 : rate;
		pie->allowance_ms = max_t(s64, 0, pie->allowance_ms - taken_ms);
		pie_open_measurement(pie, qdisc->qstats.backlog, now_ms);
	}
	pie_update(qdisc);
	return skb;
}

static int queue_enqueue(struct sk_buff *skb, struct Qdisc *qdisc, struct sk_buff **to_free)
{
	const struct queue_options *options = ((struct queue *)qdisc_priv(qdisc))->options;

	if (options->kind == QUEUE_DROPHEAD) {
		qdisc_enqueue_tail(skb, qdisc);
		while (is_over(qdisc, options, 0))
			kfree_skb(qdisc_dequeue_head(qdisc));
		return NET_XMIT_SUCCESS;
	}
	if (options->kind == QUEUE_PIE)
		pie_update(qdisc);
	if (is_over(qdisc, options, qdisc_pkt_len(skb)) ||
	    (options->kind == QUEUE_PIE && pie_drops_arrival(qdisc)))
		return qdisc_drop(skb, qdisc, to_free);
	return qdisc_enqueue_tail(skb, qdisc);
}

/* Takes the next packet from a queue that is not empty. After the run, it drops no more. */
static struct sk_buff *queue_dequeue(struct Qdisc *qdisc)
{
	const struct queue *queue = qdisc_priv(qdisc);

	if (qdisc->q.qlen > 2)
		prefetch_packet(qdisc->q.head->next);
	if (queue->options->kind == QUEUE_CODEL && queue->path->running)
		return codel_dequeue(qdisc);
	return queue->options->kind == QUEUE_PIE ? pie_dequeue(qdisc) : qdisc_dequeue_head(qdisc);
}

static struct Qdisc_ops queue_ops = {
	.id		= "mahimahi",
	.priv_size	= sizeof(struct queue),
	.enqueue	= queue_enqueue,
	.dequeue	= queue_dequeue,
	.peek		= qdisc_peek_dequeued,
	.owner		= THIS_MODULE,
};

struct Qdisc *mahimahi_queue(const struct link_path *path, const struct queue_options *options)
{
	struct Qdisc *qdisc = qdisc_create_dflt(path->qdisc->dev_queue, &queue_ops,
						TC_H_MAKE(path->qdisc->handle, CLASS_QUEUE), NULL);

	if (qdisc) {
		struct queue *queue = qdisc_priv(qdisc);

		queue->path = path;
		queue->options = options;
		seed_generator(&queue->pie.random, options->seed);
	}
	return qdisc;
}
