// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "guest.h"

static void append(struct list *list, char *item)
{
	if (list->count == sizeof(list->items) / sizeof(*list->items))
		fail("job: too many items");
	list->items[list->count++] = item;
}

static void take(struct job *job, const char *key, char *text)
{
	if (!strcmp(key, "module"))
		append(&job->modules, text);
	else if (!strcmp(key, "flow"))
		append(&job->flows, text);
	else if (!strcmp(key, "qdisc"))
		append(&job->qdiscs, text);
	else if (!strcmp(key, "server_sysctl"))
		append(&job->server_sysctls, text);
	else if (!strcmp(key, "client_sysctl"))
		append(&job->client_sysctls, text);
	else if (!strcmp(key, "program"))
		job->program = text;
	else if (!strcmp(key, "has_server"))
		job->has_server = atoi(text);
	else if (!strcmp(key, "has_terminal"))
		job->has_terminal = atoi(text);
	else if (!strcmp(key, "down"))
		job->down = text;
	else if (!strcmp(key, "up"))
		job->up = text;
	else if (!strcmp(key, "shells"))
		job->shells = text;
	else if (!strcmp(key, "tap"))
		job->tap = text;
	else if (!strcmp(key, "lead_in_ms"))
		job->lead_in_ms = atoi(text);
	else if (!strcmp(key, "duration_ms"))
		job->duration_ms = atoi(text);
	else if (!strcmp(key, "drain_ms"))
		job->drain_ms = atoi(text);
	else if (!strcmp(key, "sample_interval_ms"))
		job->sample_interval_ms = atoi(text);
	else if (!strcmp(key, "ecn"))
		job->ecn = atoi(text);
	else if (!strcmp(key, "receive_buffer_bytes"))
		job->receive_buffer_bytes = atoi(text);
	else if (!strcmp(key, "send_buffer_bytes"))
		job->send_buffer_bytes = atoi(text);
	else if (!strcmp(key, "requested_buffer_bytes"))
		job->requested_buffer_bytes = atoi(text);
	else if (!strcmp(key, "initial_window"))
		job->initial_window = atoi(text);
	else if (!strcmp(key, "mtu_bytes"))
		job->mtu_bytes = atoi(text);
	else if (!strcmp(key, "warm_up_ms"))
		job->warm_up_ms = atoi(text);
	else
		fail("job: unknown key %s", key);
}

void read_job(struct job *job)
{
	FILE *file = fopen("/job", "re");
	char *key, *text;

	if (!file)
		fail("there is no job");
	while (fscanf(file, " %ms %m[^\n]", &key, &text) == 2)
		take(job, key, text);
	fclose(file);
}
