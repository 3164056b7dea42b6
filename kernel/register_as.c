// SPDX-License-Identifier: GPL-2.0
/*
 * Linked into every algorithm, whose call to tcp_register_congestion_control() the
 * build sends here. The algorithm then registers under its module's name, so two
 * builds of one unchanged source can compete, each with its own parameters. This is also
 * where the shims that concern its table of callbacks take effect.
 */
#undef tcp_register_congestion_control
#include <linux/module.h>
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

static void call_with_two_arguments(struct sock *sk, u32 ack, int flag, const struct rate_sample *rs)
{
	inet_csk(sk)->icsk_ca_ops->cong_control_before_6_10(sk, rs);
}

static void apply_shims(struct tcp_congestion_ops *ops)
{
	if (ops->cong_control_before_6_10)
		ops->cong_control = call_with_two_arguments;
	if (IS_ENABLED(SHIM_GOOGLE_HOOKS) && ops->skb_marked_lost)
		ops->flags |= TCP_CONG_EAGER_APP_LIMITED | TCP_CONG_WANTS_TLP_EVENTS;
}

int register_under_module_name(struct tcp_congestion_ops *ops)
{
	static bool registered;

	if (registered) {
		pr_err("cellbench: the module registers several algorithms; give each its own file\n");
		return -EEXIST;
	}
	if (!ops->undo_cwnd) {
		pr_err("cellbench: the module has no undo_cwnd, which is required since Linux 4.10. "
		       "Add .undo_cwnd = tcp_reno_undo_cwnd\n");
		return -EINVAL;
	}
	registered = true;
	apply_shims(ops);
	strscpy_pad(ops->name, KBUILD_MODNAME, sizeof(ops->name));
	return tcp_register_congestion_control(ops) ?: register_second_name(ops);
}
