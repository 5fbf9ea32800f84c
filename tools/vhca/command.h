/* SPDX-License-Identifier: GPL-2.0 */
/* What a command is, and the commands. */
#ifndef VHCA_TOOL_COMMAND_H
#define VHCA_TOOL_COMMAND_H

#include <stdbool.h>

/* The command line. An option that was not given is NULL or false. */
struct arguments {
	const char *device;
	const char *address;
	bool json;
	bool reset;
	char **words;	/* behind the command, up to a NULL */
};

struct command {
	const char *name;
	const char *synopsis;
	const char *help;
	/* The letters of its own options in main.c's table. */
	const char *options;
	bool takes_words;
	/* It runs alone. */
	bool keeps_journal;
	void (*run)(const struct arguments *arguments);
};

extern const struct command up_command, down_command, status_command, set_command;

#endif /* VHCA_TOOL_COMMAND_H */
