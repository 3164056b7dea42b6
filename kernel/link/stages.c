// SPDX-License-Identifier: GPL-2.0
/* The stages that a job can name. Their order in a path is the job's. */
#include "stage.h"

extern const struct stage_ops bottleneck_ops, delay_ops, loss_ops, policer_ops, tap_ops;
extern const struct stage_ops handover_ops, harq_ops, promotion_ops, uplink_grant_ops, wired_ops;
extern const struct stage_ops cellreplay_ops, gro_ops;

static const struct stage_ops *const all_stages[] = {
	&bottleneck_ops, &delay_ops, &loss_ops, &policer_ops, &tap_ops,
	&handover_ops, &harq_ops, &promotion_ops, &uplink_grant_ops, &wired_ops,
	&cellreplay_ops, &gro_ops,
};

const struct stage_ops *find_stage_ops(const char *name)
{
	for (int i = 0; i < ARRAY_SIZE(all_stages); i++)
		if (!strcmp(all_stages[i]->name, name))
			return all_stages[i];
	return NULL;
}
