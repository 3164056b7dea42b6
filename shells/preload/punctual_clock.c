// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Gives Mahimahi's shells a host with perfect timers.
 *
 * A shell wants to wake as a millisecond begins, but asks poll for whole milliseconds
 * from now, and so drifts until it skips one. Here it wakes when it wanted to.
 *
 * It also reads the clock several times for each packet, each a system call in the
 * guest. Virtual time passes only while it waits, so one reading after that is enough.
 */
#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_MS 1000000L
/* Linux may end a wait 0.1% late. A shell that wakes early just waits again. */
#define LONGEST_WAIT_MS 100

static bool is_in_event_loop, is_remembered;
static struct timespec remembered;

int clock_gettime(clockid_t clock, struct timespec *now)
{
	if (!is_in_event_loop || clock != CLOCK_REALTIME)
		return syscall(SYS_clock_gettime, clock, now);
	if (!is_remembered && syscall(SYS_clock_gettime, clock, &remembered))
		return -1;
	is_remembered = true;
	*now = remembered;
	return 0;
}

int poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
	struct timespec wait = { 0, MIN(timeout_ms, LONGEST_WAIT_MS) * NS_PER_MS };
	bool is_timed = is_remembered && timeout_ms > 0;

	is_in_event_loop = !strncmp(program_invocation_short_name, "mm-", 3);
	is_remembered = false;
	if (!is_timed)
		return syscall(SYS_poll, fds, count, timeout_ms);
	wait.tv_nsec -= remembered.tv_nsec % NS_PER_MS;
	return ppoll(fds, count, &wait, NULL);
}
