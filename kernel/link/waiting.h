/* SPDX-License-Identifier: GPL-2.0 */
/*
 * For a stage that makes packets wait, first in, first out. Each packet's wait is logged
 * to PATH.POSITION.packets as it leaves. Most of these functions can be the stage's own ops.
 */
#ifndef CELLBENCH_WAITING_H
#define CELLBENCH_WAITING_H

#include "path.h"

int waiting_init(struct stage *stage);

/* Takes a packet. It leaves at this time, or after the packet ahead of it if that is later. */
void wait_until(struct stage *stage, struct sk_buff *skb, u64 due_ns);

/* Brings forward each packet that is due after this time. */
void waiting_hasten(struct stage *stage, u64 due_ns);

void waiting_advance(struct stage *stage);
u64 waiting_next_event_ns(struct stage *stage);
struct sk_buff *waiting_drain(struct stage *stage);

#endif
