// SPDX-License-Identifier: GPL-2.0
/*
 * An algorithm's own variables. Setting one only stores it in the socket, from where it is
 * sampled with the rest. That reads no clock and allocates nothing, so it changes no result.
 */
#include <linux/ctype.h>
#include <linux/module.h>
#include <net/tcp.h>

#include "module.h"

static_assert(sizeof(struct probe_values) == sizeof_field(struct inet_connection_sock, icsk_ca_probes));

static char names[MAX_PROBES][PROBE_NAME_BYTES];
static u32 name_count;
static u64 unwritten_samples;
static struct host_file *names_file, *values_file;

void probes_init(void)
{
	names_file = host_file_create("flows", "probe_names");
	values_file = host_file_create("flows", "probes");
}

static bool is_valid(const char *name)
{
	size_t length = 0;

	while (isascii(name[length]) && (isalnum(name[length]) || name[length] == '_'))
		length++;
	return length && length < PROBE_NAME_BYTES && !name[length];
}

static u32 position_of(const char *name)
{
	for (u32 i = 0; i < name_count; i++)
		if (!strcmp(names[i], name))
			return i;
	if (!is_valid(name))
		panic("cellbench: \"%.60s\" is no name for a probe. Use 1 to %d letters, digits and _",
		      name, PROBE_NAME_BYTES - 1);
	if (name_count == MAX_PROBES)
		panic("cellbench: a run can have %d probes, and \"%s\" is one more. Remove some",
		      MAX_PROBES, name);
	strscpy(names[name_count], name);
	host_file_write(names_file, names[name_count], PROBE_NAME_BYTES);
	host_file_flush(names_file);
	return name_count++;
}

void probes_set(const struct sock *sk, const char *name, u64 bits, enum probe_kind kind)
{
	struct probe_values *probes = (void *)inet_csk(sk)->icsk_ca_probes;
	u32 position = position_of(name);

	probes->values[position] = bits;
	probes->kinds[position] = kind;
}

/* What cellbench_probe() of kernel/probe.h calls. */
void cellbench_set_probe(const struct sock *sk, const char *name, unsigned long long bits,
			 int is_negative);
void cellbench_set_probe(const struct sock *sk, const char *name, unsigned long long bits,
			 int is_negative)
{
	probes_set(sk, name, bits, is_negative ? PROBE_SIGNED : PROBE_UNSIGNED);
}
EXPORT_SYMBOL(cellbench_set_probe);

/* Writes a socket's values, or none for NULL. The file stays empty until there is a probe. */
void probes_sample(const struct sock *sk)
{
	static const struct probe_values none;

	if (!name_count) {
		unwritten_samples++;
		return;
	}
	for (; unwritten_samples; unwritten_samples--)
		host_file_write(values_file, &none, sizeof(none));
	host_file_write(values_file, sk ? (void *)inet_csk(sk)->icsk_ca_probes : &none, sizeof(none));
}

void probes_flush(void)
{
	host_file_flush(values_file);
}
