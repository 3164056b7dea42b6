// SPDX-License-Identifier: GPL-2.0
/*
 * The module carries out init's commands. It ticks each millisecond of trace time,
 * whether or not anything is due or recorded, so recording cannot move any other event.
 */
#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <net/pkt_sched.h>

#include "module.h"

#define HEARTBEAT_LAG_NS (20 * NSEC_PER_MSEC) /* of the host's time */

static struct host_file *heartbeat; /* grows as virtual time passes, for the runner's watchdog */
static struct hrtimer timer;
static u32 next_ms, end_ms;

/* Adds a beat. A write costs more than several ticks, so most wait for the next few. */
static void beat(void)
{
	static s64 written_ns;

	host_file_write(heartbeat, ".", 1);
	/* The watchdog of a program tells the time from the beats. */
	if (flows_have_program() || host_now_ns() - written_ns > HEARTBEAT_LAG_NS) {
		host_file_flush(heartbeat);
		written_ns = host_now_ns();
	}
}

static enum hrtimer_restart tick(struct hrtimer *unused)
{
	static bool has_rested;

	/* Time also creeps on in a loop that waits for it, which must not pass for progress. */
	has_rested |= is_idle_task(current) || flows_have_program();
	if (next_ms % HEARTBEAT_MS == 0 && has_rested) {
		has_rested = false;
		beat();
	}
	if (real_time && next_ms <= end_ms)
		real_time_await(next_ms);
	if (real_time || next_ms % HEARTBEAT_MS == 0)
		streams_wake_readers();
	if (next_ms)
		flows_record(next_ms - 1);
	steps_tick(next_ms, end_ms);
	paths_tick(next_ms++);
	hrtimer_add_expires_ns(&timer, NSEC_PER_MSEC);
	return HRTIMER_RESTART;
}

static void finish_early(void)
{
	u32 by_ms = end_ms - min(end_ms, next_ms);

	end_ms -= by_ms;
	flows_shorten(by_ms);
	paths_shorten(by_ms);
}

static int start(const struct start *start)
{
	if (!clock_start_at(start->monotonic_ns))
		return -ETIME;
	end_ms = start->duration_ms;
	flows_start(start);
	clock_wake_at(&timer, 0);
	return 0;
}

static ssize_t write_handler(struct file *file, const char __user *data, size_t bytes,
			     loff_t *offset)
{
	struct command command;

	if (bytes != sizeof(command) || copy_from_user(&command, data, bytes))
		return -EINVAL;
	switch (command.kind) {
	case COMMAND_START:
		return start(&command.start) ?: bytes;
	case COMMAND_WATCH_SENDER:
	case COMMAND_WATCH_RECEIVER:
		return flows_watch(command.watch.flow, command.watch.fd,
				   command.kind == COMMAND_WATCH_SENDER) ?: bytes;
	case COMMAND_SEND:
		return send_zeros(command.send.fd, command.send.bytes) ?: bytes;
	case COMMAND_START_ARRIVALS:
		return arrivals_start(&command.arrivals) ?: bytes;
	case COMMAND_WATCH_PROGRAM:
		flows_watch_program();
		return bytes;
	case COMMAND_WATCH_SHELLS:
		received_log_start();
		return bytes;
	case COMMAND_FINISH:
		finish_early();
		return bytes;
	}
	return -EINVAL;
}

static const struct proc_ops control_ops = { .proc_write = write_handler };

static int __init cellbench_init(void)
{
	heartbeat = host_file_create("link", "heartbeat");
	hrtimer_init(&timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
	timer.function = tick;
	if (!proc_create(CELLBENCH_CONTROL, 0200, NULL, &control_ops))
		return -ENOMEM;
	flows_init();
	probes_init();
	real_time_init();
	return kernel_log_init() ?: sender_init() ?: streams_init() ?: steps_init() ?:
	       register_qdisc(&path_qdisc_ops);
}

module_init(cellbench_init);
MODULE_DESCRIPTION("A trace-driven link with Mahimahi's rules");
MODULE_LICENSE("GPL");
