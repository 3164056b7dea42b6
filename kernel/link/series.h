/* SPDX-License-Identifier: GPL-2.0 */
/* Reads a stage's series: a number for each millisecond. abi.h has the form of its file. */
#ifndef CELLBENCH_SERIES_H
#define CELLBENCH_SERIES_H

#include "abi.h"
#include "host.h"

struct series {
	struct host_file *file;
	struct series_block block; /* its step_count is of the steps not yet read */
	u32 value, left_ms;	   /* of the present step */
};

static inline u32 series_read_number(struct series *series, u32 bytes)
{
	u32 number = 0;

	for (u32 i = 0; i < bytes; i++) {
		u8 byte;

		host_file_read(series->file, &byte, 1);
		number |= (u32)byte << 8 * i;
	}
	return number;
}

/* Returns the number of the next millisecond. */
static inline u32 series_next(struct series *series)
{
	struct series_block *block = &series->block;

	if (series->left_ms) {
		series->left_ms--;
		return series->value;
	}
	if (!block->step_count)
		host_file_read(series->file, block, sizeof(*block));
	block->step_count--;
	series->left_ms = series_read_number(series, block->repeat_bytes);
	series->value = series_read_number(series, block->value_bytes) * block->unit;
	return series->value;
}

#endif
