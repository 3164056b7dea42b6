// SPDX-License-Identifier: GPL-2.0
/* Trace time, which begins when init says so. */
#include <linux/hrtimer.h>

#include "module.h"

static u64 start_ns;

/* Sets trace time 0. Returns false unless this is the first call and the time lies ahead. */
bool clock_start_at(u64 monotonic_ns)
{
	if (start_ns || monotonic_ns <= ktime_get_ns())
		return false;
	start_ns = printk_time_zero_ns = monotonic_ns;
	return true;
}

u64 clock_now_ns(void)
{
	return ktime_get_ns() - start_ns;
}

void clock_wake_at(struct hrtimer *sleeper, u64 time_ns)
{
	if (!hrtimer_is_queued(sleeper) || hrtimer_get_expires_ns(sleeper) > start_ns + time_ns)
		hrtimer_start(sleeper, start_ns + time_ns, HRTIMER_MODE_ABS_SOFT);
}
