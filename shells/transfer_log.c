// SPDX-License-Identifier: GPL-2.0-or-later
/* When each transfer or video segment began and ended. engines/transfers.py reads it. */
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

void note_begun(const struct flow *flow, uint64_t bytes, int quality)
{
	must(dprintf(transfer_log(), "%u %" PRIu64 " %" PRIu64 " %d\n", flow->index,
		     monotonic_ns() - flow->zero_ns, bytes, quality), "note a transfer");
}

void note_ended(const struct flow *flow)
{
	must(dprintf(transfer_log(), "%u %" PRIu64 "\n", flow->index, monotonic_ns() - flow->zero_ns),
	     "note a transfer");
}
