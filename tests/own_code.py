"""Small algorithms in C and in Python, written as users would."""

from pathlib import Path
from textwrap import dedent, indent

from cellbench.results.columns import MEASURED

MODULE = """\
#include <linux/module.h>
#include <net/tcp.h>
#include <linux/inet_diag.h>
{code}
static struct tcp_congestion_ops ops = {{
	.name = "mine",
	.owner = THIS_MODULE,
	{callbacks}
}};

static int __init start(void)
{{
	return tcp_register_congestion_control(&ops);
}}

module_init(start);
MODULE_LICENSE("GPL");
"""
RENO = {
    "ssthresh": "tcp_reno_ssthresh",
    "undo_cwnd": "tcp_reno_undo_cwnd",
    "cong_avoid": "tcp_reno_cong_avoid",
}


def module(name, code="", **callbacks):
    """Writes Reno with this code, which begins at line 4, and with these callbacks."""
    lines = "\n\t".join(f".{key} = {each}," for key, each in (RENO | callbacks).items() if each)
    Path(f"{name}.c").write_text(MODULE.format(code=dedent(code).strip(), callbacks=lines))
    return f"{name}.c"


def on_each_ack(name, statements, before=""):
    """Writes Reno that also does this on each ACK. Without `before`, that is at line 6."""
    head = "static void acked(struct sock *sk, const struct ack_sample *sample)"
    code = f"{dedent(before)}{head}\n{{\n{dedent(statements).strip()}\n}}"
    return module(name, code, pkts_acked="acked")


def script(name, step, members="", top=""):
    """Writes a class whose step does this. Without the other two, that begins at line 3."""
    members, step = indent(dedent(members), " " * 4), indent(dedent(step).strip(), " " * 8)
    text = f"{dedent(top)}class Algorithm:\n{members}    def step(self, seen):\n{step}\n"
    Path(f"{name}.py").write_text(text)
    return f"{name}.py"


def metrics(runs, algorithm):
    """All that was measured of an algorithm's flows, in a form that can be compared."""
    rows = runs[runs["algorithm"] == algorithm]
    assert len(rows)
    return rows[list(MEASURED)].fillna(-1).to_numpy().tolist()


def series_of(results, algorithm):
    return results.series(results.runs.set_index("algorithm")["run"][algorithm])


def log_of(results, row=0):
    return (results.run_folder(results.runs["run"][row]) / "guest.log").read_text()
