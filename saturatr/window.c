// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A report is already old when it is used. Its age, up to the moment when a packet sent now would
 * reach the receiver through an empty queue, is the horizon, and
 *
 *   outstanding <= wanted queue + peak rate x horizon
 *
 * So when reports are late or stop, the window opens by itself and the queue stays full; when they
 * come and say that nothing arrives, it stays shut.
 *
 * A full queue hides the base delay. Now and then the sender lets it run empty, and sends probes.
 */
#include "window.h"

#define LEAD_IN_NS (200 * MS) /* only probes, for the first base delay */
#define EMPTY_NS (30 * MS) /* how long a drain leaves the queue empty */
#define STUCK_NS (200 * MS) /* a drain is given up when nothing arrives for so long */
#define STALE_NS (1000 * MS) /* or when its end could only be guessed */
#define LONGEST_DRAIN_NS (2 * SECOND)
/* Bursts at the speed of the sender's own line would overflow other queues than the link's. */
#define PACE_GAIN 3
#define MIN_PACE_BYTES_PER_S 3000000
#define LONGEST_BURST_NS (10 * MS)

static int64_t bytes_in(int64_t length_ns, int64_t bytes_per_s)
{
	return length_ns / US * bytes_per_s / (SECOND / US);
}

void take_report(struct window *window, const struct report *report, int64_t report_ns)
{
	if (report_ns <= window->report_ns)
		return;
	if (report->position_bytes > window->report.position_bytes)
		window->advanced_ns = report_ns;
	window->report = *report;
	window->report_ns = report_ns;
}

void start_window(struct window *window, int64_t now)
{
	window->paced_ns = now + LEAD_IN_NS;
	window->next_drain_ns = window->delay_every_ns ? now + window->delay_every_ns : NEVER;
}

static void steer_drain(struct window *window, int64_t data_end_bytes, int64_t horizon_ns,
			int64_t now)
{
	const struct report *report = &window->report;
	int64_t left_bytes = data_end_bytes - report->position_bytes;

	window->is_draining = now >= window->next_drain_ns;
	window->seems_empty =
		window->is_draining && left_bytes <= bytes_in(horizon_ns, report->recent_bytes_per_s);
	if (window->is_draining &&
	    (left_bytes <= bytes_in(horizon_ns - EMPTY_NS, report->recent_bytes_per_s) ||
	     left_bytes <= 0 || window->report_ns - window->advanced_ns > STUCK_NS ||
	     horizon_ns > STALE_NS || now - window->next_drain_ns > LONGEST_DRAIN_NS)) {
		window->next_drain_ns += window->delay_every_ns;
		window->is_draining = false;
	}
}

/*
 * Returns how many bytes the window and the pacing allow now. The caller subtracts what it sends
 * from `credit_bytes`. `data_end_bytes` is the position of the last full packet.
 */
int64_t sendable_bytes(struct window *window, int64_t position_bytes, int64_t data_end_bytes,
		       int64_t now)
{
	const struct report *report = &window->report;
	int64_t pace = MAX(MIN_PACE_BYTES_PER_S, PACE_GAIN * report->peak_bytes_per_s);
	int64_t horizon_ns = now - window->report_ns + report->least_transit_ns;
	int64_t window_bytes;

	window->seems_empty = now < window->paced_ns;
	if (!window->report_ns || window->seems_empty)
		return 0;
	window->credit_bytes += bytes_in(MIN(now - window->paced_ns, LONGEST_BURST_NS), pace);
	window->credit_bytes = MIN(window->credit_bytes, bytes_in(LONGEST_BURST_NS, pace));
	window->paced_ns = now;

	horizon_ns = MAX(0, MIN(horizon_ns, 2 * SILENCE_NS));
	steer_drain(window, data_end_bytes, horizon_ns, now);
	if (window->is_draining)
		return 0;
	window_bytes = report->wanted_queue_bytes + bytes_in(horizon_ns, report->peak_bytes_per_s);
	return MIN(window->credit_bytes, report->position_bytes + window_bytes - position_bytes);
}
