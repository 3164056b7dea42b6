// SPDX-License-Identifier: GPL-2.0-or-later
#include <endian.h>
#include <string.h>

#include "siphash.h"

static uint64_t rotated(uint64_t word, int bits)
{
	return word << bits | word >> (64 - bits);
}

static void half_round(uint64_t *a, uint64_t *b, uint64_t *c, uint64_t *d, int b_bits, int d_bits)
{
	*a += *b;
	*c += *d;
	*b = rotated(*b, b_bits) ^ *a;
	*d = rotated(*d, d_bits) ^ *c;
	*a = rotated(*a, 32);
}

static void sip_rounds(uint64_t v[4], int rounds)
{
	while (rounds--) {
		half_round(&v[0], &v[1], &v[2], &v[3], 13, 16);
		half_round(&v[2], &v[1], &v[0], &v[3], 17, 21);
	}
}

uint64_t siphash(struct key key, const void *bytes, size_t count)
{
	uint64_t v[4] = { key.low ^ 0x736f6d6570736575, key.high ^ 0x646f72616e646f6d,
			  key.low ^ 0x6c7967656e657261, key.high ^ 0x7465646279746573 };

	for (size_t at = 0; at <= count; at += 8) {
		size_t left = count - at;
		uint64_t word = 0;

		memcpy(&word, (const char *)bytes + at, left < 8 ? left : 8);
		word = le64toh(word) | (left < 8 ? (uint64_t)count << 56 : 0);
		v[3] ^= word;
		sip_rounds(v, 2);
		v[0] ^= word;
	}
	v[2] ^= 0xff;
	sip_rounds(v, 4);
	return v[0] ^ v[1] ^ v[2] ^ v[3];
}
