// SPDX-License-Identifier: GPL-2.0-or-later
/* Loads modules, and writes down the parameters that each really has. */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest.h"

static void save_parameter(const char *module, const char *path, int to_fd)
{
	int fd = open(path, O_RDONLY);
	char value[512] = "";

	if (read(fd, value, sizeof(value) - 1) > 0)
		dprintf(to_fd, "%s %s %s\n", module, basename(path), strtok(value, "\n") ?: "");
	close(fd);
}

/*
 * Writes a module's parameters as lines of MODULE PARAMETER VALUE. Each takes six system calls, so
 * with a text of `settings`, those that it does not mention are left out.
 */
static void save_parameters(const char *module, const char *settings, int to_fd)
{
	char pattern[128];
	glob_t found;

	snprintf(pattern, sizeof(pattern), "/sys/module/%s/parameters/*", module);
	if (glob(pattern, 0, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (!settings || strstr(settings, basename(found.gl_pathv[i])))
			save_parameter(module, found.gl_pathv[i], to_fd);
	globfree(&found);
}

static void load_module(const char *name, const char *parameters)
{
	char path[80], action[100];
	int fd;

	snprintf(path, sizeof(path), "/%s.ko", name);
	snprintf(action, sizeof(action), "the module %s did not load", name);
	fd = must(open(path, O_RDONLY), path);
	must(syscall(SYS_finit_module, fd, parameters, 0), action);
	close(fd);
}

/* Loads what ss needs, and what tells which algorithms a program has chosen. */
void load_modules_for_program(int rival_count)
{
	char rivals[60];

	load_module("inet_diag", "");
	load_module("tcp_diag", "");
	load_module("udp_diag", "");
	snprintf(rivals, sizeof(rivals), "first_rival_port=%d rival_count=%d", FIRST_FLOW_PORT + 1,
		 rival_count);
	load_module("cellbench_algorithm_use", rivals);
}

/* Loads the modules, and fills the file "parameters": with all of them, or those that are set. */
void load_modules(const struct list *modules, bool saves_all)
{
	int report = must(creat("/parameters", 0644), "create parameters");

	for (int i = 0; i < modules->count; i++) {
		char *parameters = modules->items[i], *name = strsep(&parameters, " ");

		load_module(name, parameters ?: "");
		save_parameters(name, saves_all ? NULL : parameters ?: "", report);
	}
	close(report);
}
