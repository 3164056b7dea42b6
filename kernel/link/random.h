/* SPDX-License-Identifier: GPL-2.0 */
/* Random numbers. Each stage has a generator of its own, so that none shifts another's draws. */
#ifndef CELLBENCH_RANDOM_H
#define CELLBENCH_RANDOM_H

#include <linux/prandom.h>

#include "abi.h"

static inline void seed_generator(struct rnd_state *generator, u64 seed)
{
	prandom_seed_state(generator, seed);
	/* The first outputs still resemble the seed. */
	for (int i = 0; i < 16; i++)
		prandom_u32_state(generator);
}

/* Returns true with this probability, in parts per billion. For 0 it draws nothing. */
static inline bool happens(struct rnd_state *generator, u32 ppb)
{
	return ppb && reciprocal_scale(prandom_u32_state(generator), CERTAIN_PPB) < ppb;
}

#endif
