// SPDX-License-Identifier: GPL-2.0
#include <linux/slab.h>
#include <linux/time.h>
#include <linux/unistd.h>
#include <os.h>

#include "host.h"

static struct host_file *attach(const char *stem, const char *suffix, struct openflags flags)
{
	struct host_file *file = kmalloc(sizeof(*file), GFP_KERNEL); /* most buffers stay untouched */

	if (!file)
		panic("cellbench: out of memory");
	file->position = file->length = 0;
	snprintf(file->name, sizeof(file->name), "%s.%s", stem, suffix);
	file->fd = os_open_file(file->name, flags, 0644);
	if (file->fd < 0)
		panic("cellbench: cannot open %s: error %d", file->name, file->fd);
	return file;
}

struct host_file *host_file_open(const char *stem, const char *suffix)
{
	return attach(stem, suffix, of_read(OPENFLAGS()));
}

struct host_file *host_file_create(const char *stem, const char *suffix)
{
	return attach(stem, suffix, of_create(of_write(OPENFLAGS())));
}

void host_file_refill(struct host_file *file, size_t least_bytes)
{
	while (file->length - file->position < least_bytes) {
		size_t kept = file->length - file->position;
		int got;

		memmove(file->buffer, file->buffer + file->position, kept);
		got = os_read_file(file->fd, file->buffer + kept, sizeof(file->buffer) - kept);
		if (got <= 0)
			panic("cellbench: %s ends early: error %d", file->name, got);
		file->position = 0;
		file->length = kept + got;
	}
}

void host_file_flush(struct host_file *file)
{
	int written = os_write_file(file->fd, file->buffer, file->length);

	if (written != file->length)
		panic("cellbench: cannot write %s; is the temporary folder full?", file->name);
	file->length = 0;
}

int host_read(int fd, void *data, int bytes)
{
	return os_read_file(fd, data, bytes);
}

int host_write(int fd, const void *data, int bytes)
{
	return os_write_file(fd, data, bytes);
}

int host_poll(struct pollfd *fds, int count, int timeout_ms)
{
	return syscall(__NR_poll, fds, count, timeout_ms);
}

int host_ioctl(int fd, unsigned int request, void *data)
{
	return os_ioctl_generic(fd, request, (unsigned long)data);
}

s64 host_now_ns(void)
{
	struct timespec64 time;

	syscall(__NR_clock_gettime, CLOCK_MONOTONIC, &time);
	return timespec64_to_ns(&time);
}

void host_sleep_ns(s64 time_ns)
{
	struct timespec64 time = ns_to_timespec64(time_ns);

	syscall(__NR_nanosleep, &time, NULL);
}
