// SPDX-License-Identifier: GPL-2.0
/* The functions that Vegas exports, for a module that builds on them, as YeAH does. */
#include <linux/module.h>

/* Vegas itself is not registered, and its parameters are not the module's. */
#undef module_init
#undef module_exit
#undef module_param
#undef MODULE_PARM_DESC
#define module_init(function) static void *const __maybe_unused unused_init = function
#define module_exit(function) static void *const __maybe_unused unused_exit = function
#define module_param(name, type, permissions)
#define MODULE_PARM_DESC(name, text)

#include <tcp_vegas.c>
