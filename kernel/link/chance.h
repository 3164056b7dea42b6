/* SPDX-License-Identifier: GPL-2.0 */
/* A path's random choices. Loss and jitter draw apart, so that neither shifts the other. */
#ifndef CELLBENCH_CHANCE_H
#define CELLBENCH_CHANCE_H

#include <linux/prandom.h>

#define CERTAIN_PPB 1000000000

struct chance {
	struct rnd_state loss, jitter;
	bool in_bad_state;
};

static inline void seed_generator(struct rnd_state *generator, u64 seed)
{
	prandom_seed_state(generator, seed);
	/* The first outputs still resemble the seed. */
	for (int i = 0; i < 16; i++)
		prandom_u32_state(generator);
}

static inline bool happens(struct rnd_state *generator, u32 ppb)
{
	return ppb && reciprocal_scale(prandom_u32_state(generator), CERTAIN_PPB) < ppb;
}

/* Gilbert and Elliott's two states, a step for each packet. The good one loses nothing. */
static inline bool lost_in_burst(struct chance *chance, u32 enter_ppb, u32 leave_ppb, u32 loss_ppb)
{
	if (happens(&chance->loss, chance->in_bad_state ? leave_ppb : enter_ppb))
		chance->in_bad_state = !chance->in_bad_state;
	return chance->in_bad_state && happens(&chance->loss, loss_ppb);
}

/* Normal, as the sum of 12 uniform draws. It is cut at 0 and at twice the mean, which keeps that. */
static inline u64 draw_jitter_ns(struct chance *chance, u32 mean_us, u32 spread_us)
{
	s64 mean_ns = (s64)mean_us * NSEC_PER_USEC, sum = -6 * U16_MAX;

	for (int i = 0; i < 12; i++)
		sum += prandom_u32_state(&chance->jitter) >> 16;
	return mean_ns + clamp_t(s64, sum * spread_us * NSEC_PER_USEC >> 16, -mean_ns, mean_ns);
}

#endif
