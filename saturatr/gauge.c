// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The queue has to last from a sudden rise in the rate until the sender hears of it:
 *
 *   queue = QUEUE_MS of the highest rate of the last 10 s
 *
 * A buffer that overflows shortens it. Where the buffer allows, the queue is at first made longer
 * than that, which shows that later losses are the link's and not of our making.
 */
#include "gauge.h"

#define QUEUE_MS 250
#define MIN_QUEUE_BYTES 30000
#define BIN_MS 100
#define PEAK_BINS 20
#define RECENT_MS 200
#define GROWTH_MS 50 /* of the peak rate: how far the queue may exceed twice the longest so far */
#define ROUND_BYTES 100000 /* loss is judged over this much, or a queue's length if that is more */
#define OVERFLOW_PCT 15
#define OVERFLOW_MEMORY_NS (10 * SECOND)
#define DRIFT_DIVISOR 5000 /* two clocks drift apart by less than 200 parts per million */

static int64_t arrived_by(const struct gauge *gauge, int64_t time_ms)
{
	time_ms = MAX(time_ms, gauge->history_end_ms - HISTORY_MS + 1);
	return time_ms > gauge->history_end_ms ? gauge->arrived_bytes :
						 gauge->arrived_by_ms[(uint64_t)time_ms % HISTORY_MS];
}

static void add_to_history(struct gauge *gauge, int bytes, int64_t time_ms)
{
	gauge->history_end_ms = MAX(gauge->history_end_ms, time_ms - HISTORY_MS);
	while (gauge->history_end_ms < time_ms)
		gauge->arrived_by_ms[++gauge->history_end_ms % HISTORY_MS] = gauge->arrived_bytes;
	gauge->arrived_bytes += bytes;
	gauge->arrived_by_ms[gauge->history_end_ms % HISTORY_MS] = gauge->arrived_bytes;

	/* Only data opens a bin, so the rates from before an outage or a pause are remembered. */
	if (time_ms >= gauge->bin_end_ms && bytes >= MIN_PACKET_BYTES) {
		gauge->bin_end_ms = time_ms + BIN_MS;
		gauge->bin_bytes[gauge->bin_count++ % RATE_BINS] = 0;
	}
	if (time_ms < gauge->bin_end_ms)
		gauge->bin_bytes[(gauge->bin_count - 1) % RATE_BINS] += bytes;
}

static void judge_round(struct gauge *gauge, int64_t now)
{
	int64_t sent_bytes = gauge->report.position_bytes - gauge->round_position_bytes;
	int64_t lost_bytes = sent_bytes - (gauge->arrived_bytes - gauge->round_arrived_bytes);

	if (sent_bytes < MAX(ROUND_BYTES, gauge->held_bytes))
		return;
	if (100 * lost_bytes > OVERFLOW_PCT * sent_bytes)
		gauge->overflowed_ns = now;
	gauge->round_position_bytes = gauge->report.position_bytes;
	gauge->round_arrived_bytes = gauge->arrived_bytes;
}

void gauge_arrival(struct gauge *gauge, int64_t position_bytes, int bytes, int64_t sent_ns,
		   int64_t arrival_ns)
{
	struct report *report = &gauge->report;
	int64_t transit_ns = arrival_ns - sent_ns;
	int64_t drift_ns = (arrival_ns - gauge->last_arrival_ns) / DRIFT_DIVISOR;
	int64_t queued_ms;

	report->least_transit_ns =
		gauge->packets++ ? MIN(transit_ns, report->least_transit_ns + drift_ns) : transit_ns;
	report->queue_delay_ns = transit_ns - report->least_transit_ns;
	report->position_bytes = MAX(report->position_bytes, position_bytes);
	gauge->last_arrival_ns = arrival_ns;
	add_to_history(gauge, bytes, arrival_ns / MS);
	queued_ms = (arrival_ns - report->queue_delay_ns) / MS;
	gauge->held_bytes = MAX(gauge->held_bytes, gauge->arrived_bytes - arrived_by(gauge, queued_ms));
	judge_round(gauge, arrival_ns);
}

static int64_t peak_bytes_per_s(const struct gauge *gauge, int bins)
{
	int64_t most = 0;

	for (int64_t bin = MAX(0, gauge->bin_count - bins); bin < gauge->bin_count; bin++)
		most = MAX(most, gauge->bin_bytes[bin % RATE_BINS]);
	return MIN(most * (1000 / BIN_MS), MAX_RATE_BYTES_PER_S);
}

static int64_t wanted_queue_bytes(const struct gauge *gauge, int64_t now)
{
	int64_t peak = peak_bytes_per_s(gauge, RATE_BINS), held = gauge->held_bytes;
	int64_t wanted = MAX(MIN_QUEUE_BYTES, peak * QUEUE_MS / 1000);

	if (now - gauge->overflowed_ns < OVERFLOW_MEMORY_NS)
		return MIN(wanted, MAX(held * 6 / 10, 4 * MAX_PACKET_BYTES));
	if (held < wanted * 14 / 10)
		wanted *= 2;
	return MIN(wanted, MAX(MIN_QUEUE_BYTES, 2 * held + peak * GROWTH_MS / 1000));
}

void update_report(struct gauge *gauge, int64_t now)
{
	int64_t recent_bytes = gauge->arrived_bytes - arrived_by(gauge, now / MS - RECENT_MS);

	gauge->report.recent_bytes_per_s = MIN(recent_bytes * 1000 / RECENT_MS, MAX_RATE_BYTES_PER_S);
	gauge->report.peak_bytes_per_s = peak_bytes_per_s(gauge, PEAK_BINS);
	gauge->report.wanted_queue_bytes = wanted_queue_bytes(gauge, now);
}
