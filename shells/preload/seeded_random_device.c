// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * mm-loss seeds itself from std::random_device, which asks the processor.
 * Preloaded in the guest, this asks the guest's seeded kernel instead.
 */
#include <stdlib.h>
#include <sys/random.h>

unsigned int next_value(void *device) __asm__("_ZNSt13random_device9_M_getvalEv");

unsigned int next_value(void *device __attribute__((unused)))
{
	unsigned int value;

	if (getrandom(&value, sizeof(value), 0) != sizeof(value))
		abort();
	return value;
}
