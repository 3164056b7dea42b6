// SPDX-License-Identifier: GPL-2.0
/*
 * Holds virtual time back to the host's clock. The guest stays in virtual time, so a
 * slow host cannot change what the link does; it only makes the guest fall behind.
 */
#include <linux/module.h>

#include "module.h"

/* A shorter lag is made up by hurrying. A longer one is skipped, and logged in link.lags. */
#define LONGEST_LAG_NS (250 * NSEC_PER_MSEC)

bool real_time;
module_param(real_time, bool, 0);

static struct host_file *lags; /* a line for each, in ms */
static s64 host_start_ns;

void real_time_init(void)
{
	if (real_time)
		lags = host_file_create("link", "lags");
}

void real_time_await(u32 now_ms)
{
	s64 host_ns = host_now_ns(), lag_ns;
	char line[24];

	if (!now_ms)
		host_start_ns = host_ns;
	lag_ns = host_ns - host_start_ns - now_ms * NSEC_PER_MSEC;
	if (lag_ns < 0) {
		host_sleep_ns(-lag_ns);
	} else if (lag_ns > LONGEST_LAG_NS) {
		host_start_ns += lag_ns;
		host_file_write(lags, line, sprintf(line, "%lld\n", lag_ns / NSEC_PER_MSEC));
		host_file_flush(lags);
	}
}
