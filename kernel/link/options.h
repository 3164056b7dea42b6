/* SPDX-License-Identifier: GPL-2.0 */
/* A path's settings. They come as text: its name, then key=number items. */
#ifndef CELLBENCH_OPTIONS_H
#define CELLBENCH_OPTIONS_H

#include <linux/kstrtox.h>
#include <linux/string.h>

enum queue_kind { QUEUE_DROPTAIL, QUEUE_DROPHEAD, QUEUE_CODEL, QUEUE_PIE };

struct path_options {
	char name[16];
	u32 duration_ms;
	u32 is_uplink;
	u32 has_slots;	     /* without NAME.slots, packets pass at once */
	u32 has_link;
	u32 is_smooth;
	u32 burst_bytes;     /* that smooth service may save up */
	u32 queue;	     /* enum queue_kind */
	u32 target_ms;	     /* CoDel's target, and PIE's qdelay_ref */
	u32 interval_ms;     /* CoDel's interval, and PIE's max_burst */
	u32 limit_bytes;
	u32 limit_packets;   /* when set, replaces limit_bytes */
	u32 ce_threshold_us; /* mark ECN packets that waited longer; 0: never */
	u32 max_delay_ms;
	u32 jitter_us, jitter_spread_us;
	u32 reorders;
	u32 loses_first;     /* before the link */
	u32 burst_end_ppb;   /* when set, a slot's loss is the chance that a burst begins */
	u32 burst_loss_ppb;
	u32 seed;
	u32 logs_packets;    /* to NAME.packets */
	u32 captures;	     /* at the server's end */
};

static inline int parse_options(struct path_options *options, char *text)
{
#define KEY(field) { #field, &options->field }
	const struct { const char *key; u32 *value; } keys[] = {
		KEY(duration_ms), KEY(is_uplink), KEY(has_slots), KEY(has_link), KEY(is_smooth),
		KEY(burst_bytes), KEY(queue), KEY(target_ms), KEY(interval_ms), KEY(limit_bytes),
		KEY(limit_packets), KEY(ce_threshold_us), KEY(max_delay_ms), KEY(jitter_us),
		KEY(jitter_spread_us), KEY(reorders), KEY(loses_first), KEY(burst_end_ppb),
		KEY(burst_loss_ppb), KEY(seed), KEY(logs_packets), KEY(captures),
	};
#undef KEY

	strscpy(options->name, strsep(&text, " "));
	while (text) {
		char *value = strsep(&text, " ");
		const char *key = strsep(&value, "=");
		int i = 0;

		while (i < ARRAY_SIZE(keys) && strcmp(keys[i].key, key))
			i++;
		if (i == ARRAY_SIZE(keys) || !value || kstrtou32(value, 10, keys[i].value))
			return -EINVAL;
	}
	return 0;
}

#endif
