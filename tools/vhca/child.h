/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Running the user's program. It shares our terminal and process group, and
 * starts with the signal mask and actions that we were given.
 */
#ifndef VHCA_TOOL_CHILD_H
#define VHCA_TOOL_CHILD_H

#include <stdbool.h>
#include <sys/types.h>

#define EXIT_SIGNALED 128

/* From now on, a signal that asks us to end is for the child, and we outlive it. */
void child_take_signals(void);
/* The last such signal, or 0. For when no child runs. */
int child_interruption(void);

pid_t child_start(char **words);
/* Whether any child has got as far as the program. */
bool child_has_run(void);
/* Waits @ms at most. If the child has ended, *@status is what a shell would make of it. */
bool child_has_ended(pid_t child, unsigned int ms, int *status);

#endif /* VHCA_TOOL_CHILD_H */
