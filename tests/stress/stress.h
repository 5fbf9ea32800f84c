/* SPDX-License-Identifier: GPL-2.0 */
#ifndef VHCA_STRESS_H
#define VHCA_STRESS_H

#include "verbs/machine.h"
#include "verbs/observe.h"

#define LOCKED_LIMIT (4 * MIB)

/* A number from the environment. */
u64 option(const char *name, u64 otherwise);
/* Zeroed, and the same for the processes that are forked later. */
void *new_shared(size_t size);
/* Drops all privileges, and sets LOCKED_LIMIT. Call it before the device is opened. */
void become_nobody(void);
/* The process ends when @body returns. */
pid_t start_process(void (*body)(void));
/* The process must exit with 0. */
void join_process(pid_t pid);

/*
 * A well-behaved process that sleeps on events of each vector, and checks every byte.
 * Start it before this process opens the device.
 */
void start_bystander(void);
/* Waits until the bystander has moved data on each vector once more. */
void await_bystander(void);
void stop_bystander(void);

#endif
