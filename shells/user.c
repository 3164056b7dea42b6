// SPDX-License-Identifier: GPL-2.0-or-later
/* Starts a command as its user would on the host: the same files, folder, ids and environment. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "guest.h"

#define USER_ROOT "/user"
#define USUAL_TIMER_SLACK_NS 50000
#define CANNOT_RUN 126
#define NOT_FOUND 127

/* Reads a list of texts. The runner ends each with a zero byte, which no text can hold. */
static char **read_texts(const char *path)
{
	FILE *file = fopen(path, "re");
	char **texts = NULL;
	size_t count = 0, room;

	if (!file)
		must(-1, path);
	do {
		texts = reallocarray(texts, ++count, sizeof(*texts));
		if (!texts)
			must(-1, path);
		texts[count - 1] = NULL;
	} while (getdelim(&texts[count - 1], &room, '\0', file) > 0);
	texts[count - 1] = NULL;
	fclose(file);
	return texts;
}

static void bind_over(const char *from, const char *to)
{
	must(mount(from, to, NULL, MS_BIND | MS_REC, NULL), to);
}

void show_user_files(void)
{
	char *name = read_texts("/host.name")[0];

	must(sethostname(name, strlen(name)), "set the host name");
	mount_at("devpts", "/dev/pts");
	mount_at("tmpfs", "/dev/shm");
	must(symlink("/proc/self/fd", "/dev/fd"), "/dev/fd");
	must(symlink("fd/0", "/dev/stdin"), "/dev/stdin");
	must(symlink("fd/1", "/dev/stdout"), "/dev/stdout");
	must(symlink("fd/2", "/dev/stderr"), "/dev/stderr");

	mount_host_files(USER_ROOT, "user-root");
	bind_over("/dev", USER_ROOT "/dev");
	bind_over("/proc", USER_ROOT "/proc");
	bind_over("/sys", USER_ROOT "/sys");
	/* No name server can be reached. With this one, a lookup fails at once and sends nothing. */
	write_text("/dev/resolv.conf", "nameserver 127.0.0.9\n");
	must(chmod("/dev/resolv.conf", 0644), "/dev/resolv.conf");
}

/* Takes on the user's umask, user id, group and any further groups, given in this order. */
static void become_user(char **numbers)
{
	size_t count = 0;
	gid_t *groups;

	while (numbers[3 + count])
		count++;
	groups = alloca(count * sizeof(*groups));
	for (size_t i = 0; i < count; i++)
		groups[i] = atol(numbers[3 + i]);
	umask(atol(numbers[0]));
	must(setgroups(count, groups), "set the groups");
	must(setgid(atol(numbers[2])), "set the group");
	must(setuid(atol(numbers[1])), "set the user");
}

static void enter_user_root(void)
{
	must(chroot(USER_ROOT), "enter the user's files");
	/* After chroot, since the file is often a link. A host may also have none. */
	if (!access("/etc/resolv.conf", F_OK))
		bind_over("/dev/resolv.conf", "/etc/resolv.conf");
}

_Noreturn static void become_command(const char *arguments_path, const int *streams)
{
	char **arguments = read_texts(arguments_path), **ids = read_texts("/user.ids");
	char *folder = read_texts("/user.folder")[0];
	sigset_t none;

	environ = read_texts("/user.environment");
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		must(dup2(streams[fd], fd), "pass on a stream");
	closefrom(STDERR_FILENO + 1);
	must(setsid(), "start a session");
	if (!ioctl(STDIN_FILENO, TIOCSCTTY, 0))
		must(fchown(STDIN_FILENO, atol(ids[1]), -1), "hand over the terminal");
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	must(prctl(PR_SET_TIMERSLACK, USUAL_TIMER_SLACK_NS), "set the timer slack");

	enter_user_root();
	become_user(ids);
	must(chdir(folder), folder);
	execvp(arguments[0], arguments);
	dprintf(STDERR_FILENO, "cellbench: cannot run %s: %m\n", arguments[0]);
	_exit(errno == ENOENT ? NOT_FOUND : CANNOT_RUN);
}

/* Starts a command as the user, in a process group of its own. */
pid_t start_as_user(const char *arguments_path, int namespace, const int streams[3])
{
	pid_t pid;

	enter_namespace(namespace);
	pid = must(fork(), "fork");
	if (!pid)
		become_command(arguments_path, streams);
	return pid;
}
