// SPDX-License-Identifier: GPL-2.0
/*
 * A program's standard streams: devices that lead to file descriptors on the host.
 *
 * In virtual time, waiting for the host stops the clock, so a result does not depend
 * on how fast input comes or output is taken. In real time, a reader just sleeps.
 */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/sched/signal.h>
#include <linux/termios.h>

#include "module.h"

#define FOREVER (-1)

struct stream {
	struct miscdevice device;
	wait_queue_head_t readers;
	int fd;
	bool is_terminal;
};

static const char *const names[STREAM_COUNT] = STREAM_NAMES;
static struct stream streams[STREAM_COUNT];
static u8 buffer[1 << 16];

static int stream_fds[STREAM_COUNT], stream_count;
module_param_array(stream_fds, int, &stream_count, 0);

static struct stream *stream_of(struct file *file)
{
	return container_of(file->private_data, struct stream, device);
}

static bool host_is_ready(const struct stream *stream, short events, int timeout_ms)
{
	struct pollfd wanted = { stream->fd, events };

	return host_poll(&wanted, 1, timeout_ms) > 0;
}

static bool holds_the_clock(const struct stream *stream)
{
	return stream == &streams[STREAM_INPUT] && !real_time;
}

/* Whether a read can go ahead. Unless the input is typed, it can: the clock will wait for it. */
static bool is_readable(const struct stream *stream)
{
	return (holds_the_clock(stream) && !stream->is_terminal) || host_is_ready(stream, POLLIN, 0);
}

static void hold_until_input_or_signal(void)
{
	struct pollfd either[] = {
		{ streams[STREAM_INPUT].fd, POLLIN }, { streams[STREAM_SIGNALS].fd, POLLIN }
	};

	while (host_poll(either, ARRAY_SIZE(either), FOREVER) <= 0)
		;
}

static ssize_t stream_read(struct file *file, char __user *data, size_t bytes, loff_t *offset)
{
	struct stream *stream = stream_of(file);
	u8 *chunk __free(kfree) = kmalloc(PAGE_SIZE, GFP_KERNEL);
	int got;

	if (!chunk)
		return -ENOMEM;
	if (file->f_flags & O_NONBLOCK && !is_readable(stream))
		return -EAGAIN;
	if (holds_the_clock(stream))
		hold_until_input_or_signal();
	if (wait_event_interruptible(stream->readers, host_is_ready(stream, POLLIN, 0)))
		return -ERESTARTSYS;
	got = host_read(stream->fd, chunk, min(bytes, PAGE_SIZE));
	return got > 0 && copy_to_user(data, chunk, got) ? -EFAULT : got;
}

static int write_to_host(const struct stream *stream, const u8 *data, int bytes)
{
	int written;

	while ((written = host_write(stream->fd, data, bytes)) == -EAGAIN || written == -EINTR)
		host_is_ready(stream, POLLOUT, FOREVER);
	return written;
}

/* Writes all the bytes to the host, as a pipe would: some programs expect no short write. */
static ssize_t stream_write(struct file *file, const char __user *data, size_t bytes, loff_t *offset)
{
	static DEFINE_MUTEX(buffer_lock);
	size_t done = 0;

	guard(mutex)(&buffer_lock);
	while (done < bytes) {
		int part = min(bytes - done, sizeof(buffer));

		if (copy_from_user(buffer, data + done, part))
			return done ?: -EFAULT;
		part = write_to_host(stream_of(file), buffer, part);
		if (part == -EPIPE)
			send_sig(SIGPIPE, current, 0);
		if (part < 0)
			return done ?: part;
		done += part;
	}
	return done;
}

static __poll_t stream_poll(struct file *file, poll_table *table)
{
	struct stream *stream = stream_of(file);

	if (!(file->f_mode & FMODE_READ))
		return EPOLLOUT | EPOLLWRNORM;
	poll_wait(file, &stream->readers, table);
	return is_readable(stream) ? EPOLLIN | EPOLLRDNORM : 0;
}

/* Answers the requests by which a program sees that it has a terminal, and how wide that is. */
static long stream_ioctl(struct file *file, unsigned int request, unsigned long address)
{
	union { struct termios modes; struct winsize size; } answer;
	size_t bytes = request == TCGETS ? sizeof(answer.modes) : sizeof(answer.size);

	if ((request != TCGETS && request != TIOCGWINSZ) ||
	    host_ioctl(stream_of(file)->fd, request, &answer))
		return -ENOTTY;
	return copy_to_user((void __user *)address, &answer, bytes) ? -EFAULT : 0;
}

static const struct file_operations stream_ops = {
	.owner		= THIS_MODULE,
	.open		= stream_open,
	.read		= stream_read,
	.write		= stream_write,
	.poll		= stream_poll,
	.unlocked_ioctl	= stream_ioctl,
};

/* Wakes the readers that have input. The clock calls it, since the host raises no interrupt. */
void streams_wake_readers(void)
{
	for (struct stream *stream = streams; stream < streams + stream_count; stream++)
		if (waitqueue_active(&stream->readers) && host_is_ready(stream, POLLIN, 0))
			wake_up_interruptible(&stream->readers);
}

int streams_init(void)
{
	int error = 0;

	for (int i = 0; i < stream_count && !error; i++) {
		struct stream *stream = &streams[i];
		struct termios modes;

		stream->device = (struct miscdevice){
			.minor = MISC_DYNAMIC_MINOR, .name = names[i], .fops = &stream_ops, .mode = 0666
		};
		init_waitqueue_head(&stream->readers);
		stream->fd = stream_fds[i];
		stream->is_terminal = !host_ioctl(stream->fd, TCGETS, &modes);
		error = misc_register(&stream->device);
	}
	return error;
}
