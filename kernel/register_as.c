// SPDX-License-Identifier: GPL-2.0
/*
 * Linked into every algorithm, whose call to tcp_register_congestion_control() the
 * build sends here. The algorithm then registers under its module's name, so two
 * builds of one unchanged source can compete, each with its own parameters.
 */
#undef tcp_register_congestion_control
#include <net/tcp.h>

int register_under_module_name(struct tcp_congestion_ops *ops);

/* Lets a program ask for a built-in algorithm by its usual name, where a module's must differ. */
static int register_second_name(const struct tcp_congestion_ops *ops)
{
#ifdef SECOND_NAME
	static struct tcp_congestion_ops copy;

	copy = *ops;
	strscpy_pad(copy.name, __stringify(SECOND_NAME), sizeof(copy.name));
	return tcp_register_congestion_control(&copy);
#else
	return 0;
#endif
}

int register_under_module_name(struct tcp_congestion_ops *ops)
{
	static bool registered;

	if (registered) {
		pr_err("cellbench: the module registers several algorithms; give each its own file\n");
		return -EEXIST;
	}
	registered = true;
	strscpy_pad(ops->name, KBUILD_MODNAME, sizeof(ops->name));
	return tcp_register_congestion_control(ops) ?: register_second_name(ops);
}
