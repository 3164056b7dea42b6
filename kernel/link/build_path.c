// SPDX-License-Identifier: GPL-2.0
/*
 * Builds a path from its line of the job: its name and options, then those of each stage.
 *
 *	down duration_ms=60000 ...|delay has_series=1 ...|bottleneck has_series=1 ...
 *
 * Every option must be given, and no other, so the runner and a stage cannot drift apart.
 */
#include <linux/kstrtox.h>

#include "path.h"

static const struct option path_options[] = {
	OPTION(struct path_options, duration_ms),
	OPTION(struct path_options, is_uplink),
	OPTION(struct path_options, is_smooth),
	OPTION(struct path_options, measured),
	OPTION(struct path_options, stops_flows),
	OPTION(struct path_options, logs_packets),
	OPTION(struct path_options, captures),
	{}
};

static const struct option common_options[] = { OPTION(struct stage, has_series), {} };

/* Sets each option from its NAME=NUMBER item in the text, and blanks that item out. */
static int take_options(const char *owner, const struct option *option, char *text, void *fields)
{
	for (; option && option->name; option++) {
		char key[48], *item;
		int key_length = snprintf(key, sizeof(key), " %s=", option->name), digits;

		item = strstr(text, key);
		if (!item || sscanf(item + key_length, "%llu%n", (u64 *)(fields + option->offset),
				    &digits) != 1) {
			pr_err("cellbench: the job gives %s no option %s\n", owner, option->name);
			return -EINVAL;
		}
		memset(item, ' ', key_length + digits);
	}
	return 0;
}

/* Moves the text's first word into the name, and blanks it out. */
static void take_name(char *text, char *name, size_t room)
{
	size_t length = strcspn(text, " ");

	strscpy(name, text, min(room, length + 1));
	memset(text, ' ', length);
}

static int refuse_leftovers(const char *owner, char *text)
{
	text = strim(text);
	if (*text)
		pr_err("cellbench: %s has no option %s\n", owner, text);
	return *text ? -EINVAL : 0;
}

static int add_stage(struct link_path *path, char *text)
{
	const struct stage_ops *ops;
	struct stage *stage;
	char name[32];

	take_name(text, name, sizeof(name));
	ops = find_stage_ops(name);
	if (!ops) {
		pr_err("cellbench: the stage %s is not listed in kernel/link/stages.c\n", name);
		return -EINVAL;
	}
	if (path->stage_count == MAX_STAGES)
		return -E2BIG;
	if (path->options.is_smooth && ops->advance && !ops->next_event_ns) {
		pr_err("cellbench: the stage %s needs next_event_ns for smooth service\n", name);
		return -EINVAL;
	}
	stage = kzalloc(sizeof(*stage) + ops->state_bytes, GFP_KERNEL);
	if (!stage)
		return -ENOMEM;
	*stage = (struct stage){ .ops = ops, .path = path, .position = path->stage_count };
	path->stages[path->stage_count++] = stage;
	return take_options(name, common_options, text, stage) ?:
	       take_options(name, ops->options, text, stage->state) ?:
	       refuse_leftovers(name, text) ?:
	       ops->init ? ops->init(stage) : 0;
}

int build_path(struct link_path *path, char *text)
{
	char *own = strsep(&text, "|");
	int error;

	take_name(own, path->name, sizeof(path->name));
	error = take_options(path->name, path_options, own, &path->options) ?:
		refuse_leftovers(path->name, own);
	while (text && !error)
		error = add_stage(path, strsep(&text, "|"));
	return error ?: path->options.measured < path->stage_count ? 0 : -EINVAL;
}
