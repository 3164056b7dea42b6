/* SPDX-License-Identifier: GPL-2.0-or-later */
/* SipHash-2-4 (Aumasson and Bernstein, 2012): a keyed hash, which signs our datagrams. */
#pragma once
#include <stddef.h>
#include <stdint.h>

struct key {
	uint64_t low, high;
};

uint64_t siphash(struct key key, const void *bytes, size_t count);
