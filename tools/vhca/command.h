/* SPDX-License-Identifier: GPL-2.0 */
/* What a command is, and the commands. */
#ifndef VHCA_TOOL_COMMAND_H
#define VHCA_TOOL_COMMAND_H

#include <getopt.h>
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
	/* Prints what "vhca NAME --help" has beyond @help. May be NULL. */
	void (*print_details)(void);
	/* The letters of those options in main.c's table that the command takes. */
	const char *options;
	/*
	 * A command whose words are a program to run has its own table of options, which
	 * applies from the command's name to the first word, and includes --device and --help.
	 */
	const struct option *program_options;
	void (*take_option)(int letter, const char *value);
	bool takes_words;
	/* The command runs with the journal locked. */
	bool locks_journal;
	void (*run)(const struct arguments *arguments);
};

extern const struct command up_command, down_command, status_command, set_command;
extern const struct command check_command, fault_command;

#endif /* VHCA_TOOL_COMMAND_H */
