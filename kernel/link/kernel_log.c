// SPDX-License-Identifier: GPL-2.0
/*
 * Writes each of the kernel's messages to the host, since its own buffer keeps only the last few
 * thousand. Past a limit, only those last ones follow, as the guest ends.
 */
#include <linux/console.h>
#include <linux/kmsg_dump.h>

#include "module.h"

static int log_fd;
static u64 kept_bytes, kept_until; /* the number of the first message that was not kept */

static void write_message(struct console *console, const char *text, unsigned int bytes)
{
	if (kept_bytes >= LOG_LIMIT_BYTES)
		return;
	host_write(log_fd, text, bytes);
	kept_bytes += bytes;
	kept_until = console->seq + 1;
}

static void say_left_out(u64 count)
{
	char line[100];

	host_write(log_fd, line, sprintf(line, "[%llu messages are left out: the log is over %d MB]\n",
					 count, LOG_LIMIT_BYTES / 1000000));
}

static void write_last_messages(struct kmsg_dumper *unused, struct kmsg_dump_detail *detail)
{
	struct kmsg_dump_iter position;
	static char text[2048];
	size_t bytes;

	if (kept_bytes < LOG_LIMIT_BYTES)
		return;
	kmsg_dump_rewind(&position);
	position.cur_seq = kept_until;
	while (kmsg_dump_get_line(&position, false, text, sizeof(text), &bytes)) {
		if (position.cur_seq - 1 > kept_until)
			say_left_out(position.cur_seq - 1 - kept_until);
		host_write(log_fd, text, bytes);
		kept_until = position.cur_seq;
	}
}

int kernel_log_init(void)
{
	static struct console console = { .name = "host", .write = write_message, .flags = CON_ENABLED };
	static struct kmsg_dumper dumper = { .dump = write_last_messages };

	log_fd = host_file_create("kernel", "log")->fd;
	console_loglevel = CONSOLE_LOGLEVEL_MIN; /* or the log would begin with its own announcement */
	register_console(&console);
	console_loglevel = CONSOLE_LOGLEVEL_DEBUG;
	return kmsg_dump_register(&dumper);
}
