// SPDX-License-Identifier: GPL-2.0-or-later
/* System calls that either work or end the guest with a reason. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "guest.h"

#define NS_PER_S 1000000000

void power_off(void)
{
	if (getpid() == 1)
		reboot(RB_POWER_OFF);
	_exit(1); /* a helper inside the shells */
}

void fail(const char *format, ...)
{
	char reason[500];
	va_list values;

	va_start(values, format);
	vsnprintf(reason, sizeof(reason), format, values);
	va_end(values);
	dprintf(STDERR_FILENO, "cellbench: %s\n", reason);
	power_off();
}

long must(long result, const char *action)
{
	if (result < 0 && errno == ETIMEDOUT)
		fail("a connection gave up, as it may where a sysctl allows fewer retries (%s)", action);
	if (result < 0)
		fail("%s: %s", action, strerror(errno));
	return result;
}

void write_text(const char *path, const char *text)
{
	int fd = must(open(path, O_WRONLY | O_CREAT, 0644), path);

	must(write(fd, text, strlen(text)), path);
	close(fd);
}

void append_file(const char *from, int to_fd)
{
	static char buffer[1 << 16];
	int fd = must(open(from, O_RDONLY), from);
	ssize_t bytes;

	while ((bytes = must(read(fd, buffer, sizeof(buffer)), from)))
		if (write(to_fd, buffer, bytes) != bytes)
			fail("cannot copy %s; is the temporary folder full?", from);
	close(fd);
}

void mount_at(const char *type, const char *folder)
{
	must(mkdir(folder, 0755), folder);
	must(mount(type, folder, type, 0, NULL), folder);
}

/* Mounts a host folder without access times, whose updates would take virtual time. */
void mount_host_files(const char *folder, const char *link_to_root)
{
	must(mkdir(folder, 0755), folder);
	must(mount("hostfs", folder, "hostfs", MS_NOATIME, link_to_root), folder);
}

uint64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

void sleep_until(uint64_t monotonic_ns)
{
	struct timespec time = { monotonic_ns / NS_PER_S, monotonic_ns % NS_PER_S };

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR)
		;
}

void tell_link(const struct command *command)
{
	static int fd;

	if (!fd)
		fd = must(open("/proc/" CELLBENCH_CONTROL, O_WRONLY | O_CLOEXEC), "find the link");
	/* A plain write would lock the file, and a command may take long. */
	must(pwrite(fd, command, sizeof(*command), 0), "command the link");
}
