// SPDX-License-Identifier: GPL-2.0-or-later
/* The job's own sysctls of one end. Each item is a name, a space, and numbers with spaces between. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "guest.h"

struct sysctl {
	char name[80], value[80];
};

static void replace_all(char *text, char old, char new)
{
	while ((text = strchr(text, old)))
		*text = new;
}

/* Parses an item, and opens its file in the current namespace. */
static int open_sysctl(const char *item, struct sysctl *sysctl, int flags)
{
	char path[100];

	if (sscanf(item, "%79s %79[^\n]", sysctl->name, sysctl->value) != 2)
		fail("job: a bad sysctl");
	snprintf(path, sizeof(path), "/proc/sys/%s", sysctl->name);
	replace_all(path, '.', '/');
	return must(open(path, flags), sysctl->name);
}

/* Sets them in the current namespace. */
void set_sysctls(const struct list *items)
{
	for (int i = 0; i < items->count; i++) {
		struct sysctl sysctl;
		int fd = open_sysctl(items->items[i], &sysctl, O_WRONLY);

		if (write(fd, sysctl.value, strlen(sysctl.value)) < 0)
			fail("the kernel refused the sysctl %s = %s (%s). Give a value in its range",
			     sysctl.name, sysctl.value, strerror(errno));
		close(fd);
	}
}

/* Reads them back, and fails if one has another value. With any, it stays in that namespace. */
void check_sysctls(int namespace, const struct list *items)
{
	for (int i = 0; i < items->count; i++) {
		struct sysctl sysctl;
		char shown[sizeof(sysctl.value)] = "";
		int fd;

		enter_namespace(namespace);
		fd = open_sysctl(items->items[i], &sysctl, O_RDONLY);
		must(read(fd, shown, sizeof(shown) - 1), sysctl.name);
		close(fd);
		replace_all(shown, '\t', ' ');
		shown[strcspn(shown, "\n")] = '\0';
		if (strcmp(shown, sysctl.value))
			fail("the sysctl %s was set to %s, but reads back as %s", sysctl.name,
			     sysctl.value, shown);
	}
}
