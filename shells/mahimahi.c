// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Starts Mahimahi's own shells, nested, in the client's namespace. The runner has
 * laid out the files that they expect; what needs the guest's root is done here.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "guest.h"

#define USER_ID 1000 /* the shells refuse to be called by root */
#define INNER_PID_FILE "/tmp/inner.pid"
#define STARTUP_LIMIT_MS 3000

/* Copies a program into the guest as setuid root, which the host's files cannot be. */
static void install_setuid(const char *name)
{
	char from[64], to[64];
	int fd;

	snprintf(from, sizeof(from), "/mahimahi/%s", name);
	snprintf(to, sizeof(to), "/usr/bin/%s", name);
	fd = must(creat(to, 0755), to);
	append_file(from, fd);
	must(fchmod(fd, 04755), to);
	close(fd);
}

static void prepare_files(void)
{
	mount_host_files("/host", "host-root");
	mount_at("tmpfs", "/tmp");
	mount_at("tmpfs", "/run");
	mount_at("tmpfs", "/usr/bin");
	install_setuid("mm-delay");
	install_setuid("mm-loss");
	install_setuid("mm-link");
	must(chmod("/dev/net/tun", 0666), "/dev/net/tun");
}

static void run_as_user(char *command_line)
{
	char *environment[] = { "PATH=/usr/bin", "HOME=/tmp", NULL };
	char *argv[32];
	int count = 0;

	while (command_line && count < 31)
		argv[count++] = strsep(&command_line, " ");
	argv[count] = NULL;
	if (!setgid(USER_ID) && !setuid(USER_ID))
		execve(argv[0], argv, environment);
	must(-1, argv[0]);
}

/* Reads the number from the first line that matches the format; false if there is none yet. */
static bool scan_file(const char *path, const char *format, int64_t *value)
{
	FILE *file = fopen(path, "r");
	bool found = false;
	char line[1024];

	while (file && !found && fgets(line, sizeof(line), file))
		found = sscanf(line, format, value) == 1;
	if (file)
		fclose(file);
	return found;
}

static int64_t await_number(const char *path, const char *format)
{
	int64_t value;

	for (int waited_ms = 0; waited_ms < STARTUP_LIMIT_MS; waited_ms += 10) {
		if (scan_file(path, format, &value))
			return value;
		sleep_until(monotonic_ns() + 10 * NS_PER_MS);
	}
	fail("Mahimahi's shells did not start");
}

/* Opens the namespace of *pid, and moves *pid up to its first ancestor outside that. */
static int leave_shell(int64_t *pid)
{
	struct stat inside, ancestor;
	char path[64];
	int namespace;

	snprintf(path, sizeof(path), "/proc/%" PRId64 "/ns/net", *pid);
	namespace = must(open(path, O_RDONLY), path);
	must(fstat(namespace, &inside), path);
	do {
		snprintf(path, sizeof(path), "/proc/%" PRId64 "/status", *pid);
		*pid = await_number(path, "PPid: %" SCNd64);
		snprintf(path, sizeof(path), "/proc/%" PRId64 "/ns/net", *pid);
		must(stat(path, &ancestor), path);
	} while (ancestor.st_ino == inside.st_ino);
	return namespace;
}

/* mm-link's time 0. It counts whole ms of the wall clock, which here is whole seconds ahead. */
static uint64_t base_time_ns(const char *log)
{
	int64_t wall_ms = await_number(log, "# init timestamp: %" SCNd64) +
			  await_number(log, "# base timestamp: %" SCNd64);
	struct timespec wall;
	uint64_t now_ns = monotonic_ns();

	clock_gettime(CLOCK_REALTIME, &wall);
	now_ns = wall.tv_sec * 1000 * NS_PER_MS + wall.tv_nsec - now_ns;
	return (wall_ms - now_ns / NS_PER_MS) * NS_PER_MS;
}

void start_shells(struct shells *shells, int client, char *command_line)
{
	int64_t pid;

	prepare_files();
	enter_namespace(client);
	write_text("/proc/sys/net/ipv4/ip_forward", "1");
	if (!must(fork(), "fork"))
		run_as_user(command_line);

	pid = await_number(INNER_PID_FILE, "%" SCNd64);
	shells->base_ns = base_time_ns("/down.log");
	shells->link = leave_shell(&pid);
	shells->loss = leave_shell(&pid);
	shells->delay = leave_shell(&pid);
	lengthen_device_queues(client);
	lengthen_device_queues(shells->delay);
	lengthen_device_queues(shells->loss);
	lengthen_device_queues(shells->link);
}

/* Whether the queue is empty. Two opportunities in a row without a departure prove that. */
static bool log_shows_empty_queue(int log)
{
	char tail[64] = "", *last;
	off_t size = must(lseek(log, 0, SEEK_END), "find the end of mm-link's log");

	must(pread(log, tail, sizeof(tail) - 1, size - sizeof(tail) + 1), "read mm-link's log");
	last = strrchr(tail, '#');
	if (!last || strpbrk(last, "+-"))
		return false;
	*last = '\0';
	last = strrchr(tail, '#');
	return last && !strpbrk(last, "+-");
}

/*
 * Waits until mm-link's queue is empty, which the trace's last burst ensures. No more may arrive.
 */
void await_empty_queue(uint64_t latest_ns)
{
	int log = must(open("/down.log", O_RDONLY), "/down.log");

	while (monotonic_ns() < latest_ns && !log_shows_empty_queue(log))
		sleep_until(monotonic_ns() + 10 * NS_PER_MS);
	sleep_until(monotonic_ns() + 2 * NS_PER_MS); /* for the last departure to be delivered */
	close(log);
}

/* The innermost command. Init makes the receivers' sockets in this process's namespace. */
void hold_shells_open(void)
{
	char pid[16];

	snprintf(pid, sizeof(pid), "%d\n", getpid());
	write_text(INNER_PID_FILE, pid);
	for (;;)
		pause();
}

/* Runs iptables with root as the real user too. Since 2021 it refuses to run as setuid. */
void run_iptables_as_root(char **argv)
{
	must(setuid(0), "become root");
	execv("/usr/sbin/iptables-legacy", argv);
	fail("cannot run iptables-legacy");
}
