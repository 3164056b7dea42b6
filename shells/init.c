// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Process 1 of the guest: carries out one job and powers off. The root folder is
 * the run's folder on the host. The file "done" appears only if all went well.
 */
#include <fcntl.h>
#include <linux/random.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "guest.h"

/* Fixed moments after boot, so that a result does not depend on how long any step took. */
#define NETWORK_SETUP_NS (200 * NS_PER_MS)
#define TRACE_START_NS (1000 * NS_PER_MS)
/* Just after the link's tick, so that a flow's first packet belongs to millisecond 0. */
#define FLOW_LAG_NS 10000

static void prepare_system(void)
{
	int log = open("/output", O_RDWR | O_CREAT | O_APPEND, 0644);

	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		dup2(log, fd);
	mount_at("proc", "/proc");
	mount_at("sysfs", "/sys");
	mount_at("devtmpfs", "/dev");
	write_text("/proc/sys/vm/panic_on_oom", "1");
}

static void rewind_randomness(void)
{
	int fd = must(open("/dev/random", O_RDONLY), "/dev/random");

	must(ioctl(fd, RNDRESEEDCRNG), "reseed");
	close(fd);
}

static void prepare_path(const struct job *job, int server, int client)
{
	attach_path(server, NULL, job->down);
	attach_path(client, NULL, job->up);
	for (int i = 0; i < job->qdiscs.count; i++)
		attach_qdisc(server, client, job->qdiscs.items[i]);
	if (job->initial_window) {
		set_initial_window(server, CLIENT_ADDRESS, job->initial_window);
		set_initial_window(client, SERVER_ADDRESS, job->initial_window);
	}
	tune_tcp(server, job, &job->server_sysctls);
}

/* Runs a program's client, closes the window when it ends, and lets the link settle. */
static void follow_client(const struct job *job, int receivers, uint64_t start_ns, uint64_t end_ns)
{
	open_to_program(receivers, job);
	if (job->shells)
		route_only_to_server(receivers, "ingress");
	run_client(job, receivers, start_ns + FLOW_LAG_NS);
	sleep_until(monotonic_ns() + (job->drain_ms + 3) * NS_PER_MS);
	if (job->shells)
		await_empty_queue(end_ns);
}

static void run(const struct job *job)
{
	uint64_t start_ns = TRACE_START_NS, end_ns;
	int server, client, receivers;
	struct shells shells = { 0 };

	sleep_until(NETWORK_SETUP_NS);
	rewind_randomness();
	connect_server_and_client(&server, &client, job->mtu_bytes);
	receivers = client;
	if (job->program) {
		prepare_path(job, server, client);
		start_program(job, server, client);
		/* A slow server puts the start off by whole seconds. */
		while (start_ns < monotonic_ns() + TRACE_START_NS / 2)
			start_ns += TRACE_START_NS;
	}
	must(prctl(PR_SET_TIMERSLACK, 1), "set the timer slack");
	if (job->shells) {
		start_shells(&shells, client, job->shells);
		attach_path(shells.loss, "link-", job->tap);
		receivers = shells.link;
		enter_namespace(receivers);
		tell_link(&(struct command){ .kind = COMMAND_WATCH_SHELLS });
		start_ns = shells.base_ns + job->lead_in_ms * NS_PER_MS;
	}
	if (!job->program)
		prepare_path(job, server, client);
	tune_tcp(receivers, job, &job->client_sysctls);

	rewind_randomness(); /* again, so that an algorithm draws alike on both engines */
	start_flows(job, server, receivers, start_ns + FLOW_LAG_NS);
	tell_link(&(struct command){
		.kind = COMMAND_START,
		.start = { start_ns, job->duration_ms, job->warm_up_ms, job->sample_interval_ms },
	});
	end_ns = start_ns + (job->duration_ms + job->drain_ms + 2) * NS_PER_MS;
	if (job->program)
		follow_client(job, receivers, start_ns, end_ns);
	else
		sleep_until(end_ns);

	end_calls();
	/* Only now, so that a value is caught whatever replaced it. */
	check_sysctls(server, &job->server_sysctls);
	check_sysctls(receivers, &job->client_sysctls);
	save_counters(server, "server");
	save_counters(client, "client");
	if (job->shells) {
		save_counters(shells.delay, "mm-delay");
		save_counters(shells.loss, "mm-loss");
		save_counters(shells.link, "mm-link");
	}
	if (job->program)
		end_program();
}

int main(int argc, char **argv)
{
	static struct job job;

	if (!strcmp(basename(argv[0]), "iptables"))
		run_iptables_as_root(argv);
	if (argc == 2 && !strcmp(argv[1], "hold"))
		hold_shells_open();
	if (getpid() != 1)
		return 2; /* not in a guest */

	prepare_system();
	read_job(&job);
	load_modules(&job.modules, !job.flows.count);
	if (job.program)
		load_modules_for_program(job.flows.count - 1);
	if (job.flows.count)
		run(&job);
	write_text("/done", "done\n");
	power_off();
}
