// SPDX-License-Identifier: GPL-2.0
/* Random loss, independent or in bursts. The series is its probability, in parts per billion. */
#include "path.h"
#include "random.h"

struct loss {
	u64 seed;
	u64 goes_by_entry;  /* uses the probability of when a packet entered the path, not of now */
	u64 burst_end_ppb;  /* when set, the series is the probability that a burst begins */
	u64 burst_loss_ppb;

	struct rnd_state random;
	bool in_burst;
};

static int loss_init(struct stage *stage)
{
	struct loss *loss = stage_state(stage);

	seed_generator(&loss->random, loss->seed);
	return 0;
}

static void loss_on_entry(struct stage *stage, struct sk_buff *skb)
{
	packet_state(skb)->entry_loss_ppb = stage->series_value;
}

/* Takes one step of Gilbert and Elliott's two states. Outside a burst, nothing is lost. */
static bool is_lost_in_burst(struct loss *loss, u32 begin_ppb)
{
	if (happens(&loss->random, loss->in_burst ? loss->burst_end_ppb : begin_ppb))
		loss->in_burst = !loss->in_burst;
	return loss->in_burst && happens(&loss->random, loss->burst_loss_ppb);
}

static void loss_enqueue(struct stage *stage, struct sk_buff *skb)
{
	struct loss *loss = stage_state(stage);
	u32 ppb = loss->goes_by_entry ? packet_state(skb)->entry_loss_ppb : stage->series_value;
	bool is_bursty = loss->burst_end_ppb && ppb < CERTAIN_PPB; /* an outage loses everything */

	if (is_bursty ? is_lost_in_burst(loss, ppb) : happens(&loss->random, ppb))
		stage_drop(stage, skb);
	else
		stage_pass(stage, skb);
}

const struct stage_ops loss_ops = {
	.name = "loss",
	.state_bytes = sizeof(struct loss),
	.options = (const struct option[]){
		OPTION(struct loss, seed),
		OPTION(struct loss, goes_by_entry),
		OPTION(struct loss, burst_end_ppb),
		OPTION(struct loss, burst_loss_ppb),
		{}
	},
	.drops_at_random = true,
	.init = loss_init,
	.on_entry = loss_on_entry,
	.enqueue = loss_enqueue,
};
