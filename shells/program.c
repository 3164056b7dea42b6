// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A user's program as flow 0: a server beyond the link, and a client that starts at
 * trace time 0. The file "outcome" gets a line, NAME NUMBER, for each event.
 */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest.h"

#define LISTEN_LIMIT_MS 30000
#define LISTEN_POLL_MS 10
#define GRACE_MS 1000 /* from SIGTERM to SIGKILL */
#define TCP_LISTENING 0x0a
#define UDP_UNCONNECTED 0x07

static pid_t server_pid, client_pid; /* 0 once it has ended */
static bool server_failed;
static int outcome, children;

static int open_stream(enum stream_index index, int access)
{
	static const char *const names[STREAM_COUNT] = STREAM_NAMES;
	char path[40];

	snprintf(path, sizeof(path), "/dev/%s", names[index]);
	return must(open(path, access), path);
}

static void note(const char *name, int number)
{
	must(dprintf(outcome, "%s %d\n", name, number), "write the outcome");
}

static void reap(void)
{
	pid_t pid;
	int ending;

	while ((pid = waitpid(-1, &ending, WNOHANG)) > 0) {
		int status = WIFEXITED(ending) ? WEXITSTATUS(ending) : 128 + WTERMSIG(ending);

		if (pid == client_pid) {
			note("client_status", status);
			client_pid = 0;
		} else if (pid == server_pid) {
			note("server_status", status);
			server_failed = status;
			server_pid = 0;
		}
	}
}

static bool has_socket(const char *table, unsigned int wanted_state)
{
	char path[64], line[256];
	unsigned int state;
	bool found = false;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/thread-self/net/%s", table);
	file = fopen(path, "re");
	if (!file)
		must(-1, path);
	while (!found && fgets(line, sizeof(line), file))
		found = sscanf(line, "%*u: %*s %*s %x", &state) == 1 && state == wanted_state;
	fclose(file);
	return found;
}

static void await_listening(void)
{
	for (int waited_ms = 0; waited_ms < LISTEN_LIMIT_MS; waited_ms += LISTEN_POLL_MS) {
		sleep_until(monotonic_ns() + LISTEN_POLL_MS * NS_PER_MS);
		reap();
		if (server_failed || has_socket("tcp", TCP_LISTENING) || has_socket("tcp6", TCP_LISTENING) ||
		    has_socket("udp", UDP_UNCONNECTED) || has_socket("udp6", UDP_UNCONNECTED))
			return;
	}
	note("server_deaf_ms", LISTEN_LIMIT_MS);
}

/* Sets what holds for the whole guest. Only the first namespace has these settings. */
static void open_guest_to_program(int first_namespace, const struct job *job)
{
	char bytes[16];
	int allowed;

	enter_namespace(first_namespace);
	allowed = must(open("/proc/sys/net/ipv4/tcp_allowed_congestion_control", O_WRONLY),
		       "allow every algorithm");
	append_file("/proc/sys/net/ipv4/tcp_available_congestion_control", allowed);
	close(allowed);
	snprintf(bytes, sizeof(bytes), "%u", job->requested_buffer_bytes);
	write_text("/proc/sys/net/core/rmem_max", bytes);
	write_text("/proc/sys/net/core/wmem_max", bytes);
}

void open_to_program(int namespace, const struct job *job)
{
	enter_namespace(namespace);
	write_text("/proc/sys/net/ipv4/tcp_congestion_control", job->program);
	write_text("/proc/sys/net/ipv4/ping_group_range", "0 2147483647");
	write_text("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
	write_text("/proc/sys/net/ipv6/conf/lo/disable_ipv6", "0"); /* many expect ::1 */
}

/*
 * Starts a program's server, if any, and waits until it listens. Call it before any thread starts.
 */
void start_program(const struct job *job, int server, int client)
{
	sigset_t child;

	outcome = must(creat("/outcome", 0644), "create the outcome");
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child, NULL);
	children = must(signalfd(-1, &child, 0), "watch the children");
	show_user_files();

	open_guest_to_program(client, job);
	open_to_program(client, job);
	open_to_program(server, job);
	tell_link(&(struct command){ .kind = COMMAND_WATCH_PROGRAM });
	if (job->has_server) {
		int log = open_stream(STREAM_SERVER_LOG, O_WRONLY);
		int streams[] = { must(open("/dev/null", O_RDONLY), "/dev/null"), log, log };

		server_pid = start_as_user("/server.arguments", server, streams);
		await_listening();
	}
}

/* Passes on a signal that the runner got. Each byte from the host is the number of one. */
static void pass_on_signal(int signals)
{
	unsigned char number;

	if (must(read(signals, &number, 1), "read a signal") != 1)
		fail("the runner has gone");
	if (number == SIGWINCH)
		fit_terminal();
	else
		kill(-client_pid, number);
}

static void await_client(uint64_t end_ns)
{
	struct pollfd events[] = { { children, POLLIN, 0 },
				   { open_stream(STREAM_SIGNALS, O_RDONLY), POLLIN, 0 } };
	struct signalfd_siginfo child;
	uint64_t now_ns;

	while (client_pid && !server_failed && (now_ns = monotonic_ns()) < end_ns) {
		/* In steps, because poll oversleeps by a thousandth of its timeout. */
		uint64_t left_ms = (end_ns - now_ns) / NS_PER_MS;

		must(poll(events, 2, left_ms / 2 + 1), "wait for the client");
		if (events[1].revents)
			pass_on_signal(events[1].fd);
		if (events[0].revents)
			must(read(children, &child, sizeof(child)), "learn of a child");
		reap();
	}
}

static void save_algorithm_use(void)
{
	int file = must(creat("/algorithm_use", 0644), "create algorithm_use");

	append_file("/proc/algorithm_use", file);
	close(file);
}

/* Runs the client until it ends, the server fails or time is up, and then closes the window. */
void run_client(const struct job *job, int namespace, uint64_t start_ns)
{
	int streams[] = { open_stream(STREAM_INPUT, O_RDONLY), open_stream(STREAM_OUTPUT, O_WRONLY),
			  open_stream(STREAM_ERRORS, O_WRONLY) };

	sleep_until(start_ns);
	reap();
	if (job->has_terminal)
		open_terminal(streams);
	if (!server_failed)
		client_pid = start_as_user("/client.arguments", namespace, streams);
	await_client(start_ns + job->duration_ms * NS_PER_MS);
	tell_link(&(struct command){ .kind = COMMAND_FINISH });
	save_algorithm_use();
	if (client_pid)
		kill(-client_pid, job->has_terminal ? SIGHUP : SIGTERM);
}

/* Lets every process write out what it holds. */
void end_program(void)
{
	kill(-1, SIGTERM);
	sleep_until(monotonic_ns() + GRACE_MS * NS_PER_MS);
	kill(-1, SIGKILL);
	sleep_until(monotonic_ns() + NS_PER_MS);
	sync();
}
