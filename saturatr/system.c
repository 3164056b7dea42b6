// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

#include "system.h"

/* One Ctrl-C can come twice: from the terminal, and passed on by the program that started us. */
#define SAME_INTERRUPTION_NS (300 * MS)

static int64_t boot_date_ns;
static volatile sig_atomic_t interruption_count;

static int64_t read_clock_ns(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

/* Returns the time on a clock that starts at the date, never steps, and runs on during suspend. */
int64_t now_ns(void)
{
	return boot_date_ns + read_clock_ns(CLOCK_BOOTTIME);
}

/* Returns how far the wall clock, by which the kernel stamps datagrams, is ahead of now_ns(). */
int64_t wall_clock_lead_ns(int64_t now)
{
	static int64_t lead_ns;
	int64_t wall = read_clock_ns(CLOCK_REALTIME);

	/* Either a step, or we lost the processor between two readings. Only a step shows twice. */
	while (llabs(wall - now - lead_ns) > 200 * US) {
		now = now_ns();
		wall = read_clock_ns(CLOCK_REALTIME);
		if (now_ns() - now < 200 * US)
			lead_ns = wall - now;
	}
	return lead_ns;
}

void sleep_ns(int64_t length_ns)
{
	if (length_ns)
		nanosleep(&(struct timespec){ length_ns / SECOND, length_ns % SECOND }, NULL);
}

static void count_interruption(int number)
{
	static int64_t last_ns;
	int64_t now = now_ns();

	(void)number;
	if (now - last_ns > SAME_INTERRUPTION_NS)
		interruption_count++;
	last_ns = now;
}

int interruptions(void)
{
	return interruption_count;
}

void start_system(void)
{
	struct sigaction action = { .sa_handler = count_interruption }, hangup;

	boot_date_ns = read_clock_ns(CLOCK_REALTIME) - read_clock_ns(CLOCK_BOOTTIME);
	sigfillset(&action.sa_mask);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGHUP, NULL, &hangup);
	if (hangup.sa_handler != SIG_IGN) /* nohup */
		sigaction(SIGHUP, &action, NULL);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
}

void fill_random(void *bytes, size_t count)
{
	for (size_t done = 0; done < count;) {
		ssize_t got = getrandom((char *)bytes + done, count - done, 0);

		if (got < 0 && errno != EINTR)
			quit(FAILED, "Cannot get random numbers: %s.", strerror(errno));
		done += MAX(got, 0);
	}
}

void say(const char *format, ...)
{
	char line[2000];
	va_list values;

	va_start(values, format);
	vsnprintf(line, sizeof(line), format, values);
	va_end(values);
	fprintf(stderr, "%s\n", line);
}
