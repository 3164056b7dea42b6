// SPDX-License-Identifier: GPL-2.0-or-later
/* Sends and receives payload without copying any. */
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/param.h>

#include "flow.h"

/* Every system call is a trip through ptrace, so each moves a great deal. */
#define BYTES_PER_CALL (1 << 30)

void set_option(int fd, int level, int name, int value)
{
	must(setsockopt(fd, level, name, &value, sizeof(value)), "set a socket option");
}

void send_zeros(int fd, uint64_t bytes)
{
	tell_link(&(struct command){ .kind = COMMAND_SEND, .send = { bytes, fd } });
}

/* Receives bytes and discards them. With MSG_TRUNC nothing is copied, so there is no buffer. */
static uint64_t discard(int fd, uint64_t bytes)
{
	if (must(recv(fd, NULL, bytes, MSG_TRUNC | MSG_WAITALL), "receive") != (long)bytes)
		fail("a connection was closed");
	return bytes;
}

void receive_zeros(const struct flow *flow, int fd, uint64_t bytes, bool is_new)
{
	if (flow->autotunes) {
		while (bytes)
			bytes -= discard(fd, MIN(bytes, BYTES_PER_CALL));
		return;
	}
	if (is_new) {
		/* TCP sets its own clamp from the first segment, so ours must come after that. */
		bytes -= discard(fd, 1);
		set_option(fd, SOL_TCP, TCP_WINDOW_CLAMP, WINDOW_BYTES);
	}
	set_option(fd, SOL_SOCKET, SO_RCVLOWAT, UNREAD_BYTES);
	while (bytes > 2 * UNREAD_BYTES)
		bytes -= discard(fd, MIN(bytes - 2 * UNREAD_BYTES, BYTES_PER_CALL));
	/* A reader wakes only at the mark, so that must lie on the last byte. */
	if (bytes) {
		set_option(fd, SOL_SOCKET, SO_RCVLOWAT, bytes);
		must(poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, -1), "await the last byte");
		discard(fd, bytes);
	}
}
