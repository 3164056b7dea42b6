// SPDX-License-Identifier: GPL-2.0-or-later
/* When each transfer or video segment began and ended. measure/transfers.py reads it. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "flow.h"

static int transfer_log(void)
{
	static int fd;

	if (!fd)
		fd = must(open("/transfers", O_WRONLY | O_APPEND | O_CLOEXEC), "/transfers");
	return fd;
}

void log_transfer_start(const struct flow *flow, uint64_t bytes, int quality)
{
	must(dprintf(transfer_log(), "%u %" PRIu64 " %" PRIu64 " %d\n", flow->index,
		     monotonic_ns() - flow->zero_ns, bytes, quality), "log a transfer");
}

void log_transfer_end(const struct flow *flow)
{
	must(dprintf(transfer_log(), "%u %" PRIu64 "\n", flow->index, monotonic_ns() - flow->zero_ns),
	     "log a transfer");
}
