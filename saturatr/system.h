/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Time, signals, randomness and fatal errors. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

#define US 1000LL /* times are in ns */
#define MS (1000 * US)
#define SECOND (1000 * MS)
#define NEVER (INT64_MAX / 2)
#define COUNT(array) (sizeof(array) / sizeof(*(array)))

enum status { DONE, FAILED, BAD_INPUT };

void start_system(void);
int64_t now_ns(void);
int64_t wall_clock_lead_ns(int64_t now);
void sleep_ns(int64_t length_ns);
int interruptions(void);
void fill_random(void *bytes, size_t count);
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);
#define quit(status, ...) (say(__VA_ARGS__), exit(status))
