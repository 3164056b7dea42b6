/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CELLBENCH_MODULE_H
#define CELLBENCH_MODULE_H

#include <net/sch_generic.h>

#include "host_file.h"
#include "interface.h"

/* clock.c */
extern struct host_file *books;
u64 clock_now_ns(void);

/* path.c */
extern struct Qdisc_ops path_qdisc_ops;
void paths_tick(u32 now_ms);

/* flows.c */
void flows_start(u32 duration_ms, u32 sample_interval_ms);
int flows_watch(u32 flow, int fd, bool is_sender);
void flows_look(u32 finished_ms);

/* capture.c */
void capture_start(void);
void capture_packet(const struct sk_buff *skb);
void capture_flush(void);

#endif
