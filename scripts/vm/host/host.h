/* SPDX-License-Identifier: GPL-2.0 */
#ifndef HOST_H
#define HOST_H

#include <sys/types.h>

#include "../protocol.h"

/* main.c. A socket's path must be short, so it is relative. */
int listen_at(const char *path);
/* Returns -1 if nobody listens. */
int connect_to(const char *path);
void die_with_parent(pid_t parent, int signal);

/* supervise.c */
int supervisor_run(int argc, char **argv);

/* state.c. @qmp is QEMU's monitor. The guest is saved to the file "state" in @dir. */
bool state_save(int qmp, const char *dir);
bool state_restore(int qmp, const char *dir);

#endif
