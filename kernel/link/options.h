/* SPDX-License-Identifier: GPL-2.0 */
/* A path's settings. They come as text: its name, then key=number items. */
#ifndef CELLBENCH_OPTIONS_H
#define CELLBENCH_OPTIONS_H

#include <linux/kstrtox.h>
#include <linux/string.h>

struct path_options {
	char name[16];
	u32 duration_ms;
	u32 is_uplink;
	u32 has_slots;	     /* without NAME.slots, packets pass at once */
	u32 has_link;
	u32 limit_bytes;
	u32 limit_packets;   /* when set, replaces limit_bytes */
	u32 ce_threshold_ms; /* mark ECN packets that waited longer; 0: never */
	u32 max_delay_ms;
	u32 reorders;
	u32 seed;
	u32 logs_packets;    /* to NAME.packets; for a downlink only */
	u32 captures;	     /* at the server's end */
};

static inline int parse_options(struct path_options *options, char *text)
{
#define KEY(field) { #field, &options->field }
	const struct { const char *key; u32 *value; } keys[] = {
		KEY(duration_ms), KEY(is_uplink), KEY(has_slots), KEY(has_link),
		KEY(limit_bytes), KEY(limit_packets), KEY(ce_threshold_ms), KEY(max_delay_ms),
		KEY(reorders), KEY(seed), KEY(logs_packets), KEY(captures),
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
