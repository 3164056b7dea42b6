/* SPDX-License-Identifier: GPL-2.0 */
/* Stands before every algorithm. It includes nothing, so the algorithm's own order of headers holds. */
#define CELLBENCH 1

struct sock;
void cellbench_set_probe(const struct sock *sk, const char *name, unsigned long long bits,
			 int is_negative);

/* Sets the column probe_NAME of the time series to an integer of any type, until it is set again. */
#define cellbench_probe(sk, name, value)						\
	do {										\
		__auto_type cellbench_value = (value) + 0;				\
		cellbench_set_probe(sk, name, cellbench_value, cellbench_value < 0);	\
	} while (0)
