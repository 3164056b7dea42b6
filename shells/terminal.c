// SPDX-License-Identifier: GPL-2.0-or-later
/* A terminal of the guest's own, for job control and line editing. The host's is raw meanwhile. */
#include <pthread.h>
#include <pty.h>
#include <unistd.h>

#include "guest.h"

struct relay {
	int from, to;
};

static struct relay keys, screen;

static void *relay(void *argument)
{
	const struct relay *ends = argument;
	char buffer[4096];
	ssize_t bytes;

	while ((bytes = read(ends->from, buffer, sizeof(buffer))) > 0)
		if (write(ends->to, buffer, bytes) != bytes)
			break;
	return NULL;
}

void fit_terminal(void)
{
	struct winsize size;

	if (!ioctl(screen.to, TIOCGWINSZ, &size))
		must(ioctl(screen.from, TIOCSWINSZ, &size), "resize the terminal");
}

/* Puts the new terminal in the place of each stream that leads to the host's. */
void open_terminal(int streams[3])
{
	pthread_t thread;
	int master, slave;

	must(openpty(&master, &slave, NULL, NULL, NULL), "open a terminal");
	keys = (struct relay){ streams[STDIN_FILENO], master };
	screen = (struct relay){ master, streams[STDOUT_FILENO] };
	fit_terminal();
	if (pthread_create(&thread, NULL, relay, &keys) || pthread_create(&thread, NULL, relay, &screen))
		fail("cannot start a thread");
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (isatty(streams[fd]))
			streams[fd] = slave;
}
