// SPDX-License-Identifier: GPL-2.0
/* Passes every packet on at once. It is the measured stage of a path that has no bottleneck. */
#include "path.h"

const struct stage_ops tap_ops = {
	.name = "tap",
	.enqueue = stage_pass,
};
