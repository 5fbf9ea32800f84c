// SPDX-License-Identifier: GPL-2.0
/* The vhca command: its command line. */

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base.h"
#include "command.h"
#include "device.h"
#include "journal.h"

static const struct command * const commands[] = {
	&up_command, &down_command, &status_command, &set_command,
};

/* Every command takes these. The leading colon tells a missing value from an unknown option. */
#define COMMON_OPTIONS ":d:h"

static const struct option options[] = {
	{ "address", required_argument, NULL, 'a' },
	{ "device", required_argument, NULL, 'd' },
	{ "help", no_argument, NULL, 'h' },
	{ "json", no_argument, NULL, 'j' },
	{ "reset", no_argument, NULL, 'r' },
	{}
};

static void print_help(void)
{
	puts("Usage: vhca [-d NAME] COMMAND\n\n"
	     "Manage vhca, the RDMA adapter made of software. These commands need root:\n");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		printf("  %s\n%s\n", commands[i]->synopsis, commands[i]->help);
	puts("Options:\n"
	     "  -d, --device NAME  the device, " DEFAULT_DEVICE " by default. To make another:\n"
	     "                     rdma link add NAME type vhca netdev NETDEV\n"
	     "  -h, --help         this text\n\n"
	     "After \"vhca up\", give rdma_cm programs the address, and others the GID index:\n"
	     "  rping -s -a 192.0.2.1            and  rping -c -a 192.0.2.1 -C 3 -v\n"
	     "  ibv_rc_pingpong -d vhca0 -g 1    and  ibv_rc_pingpong -d vhca0 -g 1 localhost\n\n"
	     "The exit status is 0 on success, 2 for a bad command line, and otherwise 1.");
}

/* Returns whether to go on. Sets @given for each entry of options[] that was. */
static bool parse_options(int argc, char **argv, struct arguments *arguments, bool *given)
{
	int letter, index = -1;

	while ((letter = getopt_long(argc, argv, COMMON_OPTIONS, options, &index)) != -1) {
		switch (letter) {
		case 'a':
			arguments->address = optarg;
			break;
		case 'd':
			arguments->device = optarg;
			break;
		case 'h':
			print_help();
			return false;
		case 'j':
			arguments->json = true;
			break;
		case 'r':
			arguments->reset = true;
			break;
		case ':':
			die_of_usage("%s needs a value", argv[optind - 1]);
		default:
			die_of_usage("unknown option '%s'",
				     optopt ? format("-%c", optopt) : argv[optind - 1]);
		}
		if (index >= 0)
			given[index] = true;
	}
	return true;
}

static const struct command *find_command(const char *name)
{
	if (!name)
		die_of_usage("no command was given");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(commands[i]->name, name))
			return commands[i];
	die_of_usage("unknown command '%s'", name);
}

static void check_options(const struct command *command, const bool *given)
{
	for (const struct option *option = options; option->name; option++)
		if (given[option - options] && !strchr(COMMON_OPTIONS, option->val) &&
		    !strchr(command->options, option->val))
			die_of_usage("\"%s\" takes no --%s", command->name, option->name);
}

static void run(char **words, struct arguments *arguments, const bool *given)
{
	const struct command *command = find_command(words[0]);

	if (words[1] && !command->takes_words)
		die_of_usage("\"%s\" takes no argument '%s'", command->name, words[1]);
	check_options(command, given);
	if (geteuid())
		die("\"%s\" needs root; try sudo", command->name);
	if (command->keeps_journal)
		journal_open();
	arguments->words = words + 1;
	command->run(arguments);
}

int main(int argc, char **argv)
{
	struct arguments arguments = { .device = DEFAULT_DEVICE };
	bool given[ARRAY_SIZE(options)] = {};

	if (parse_options(argc, argv, &arguments, given))
		run(argv + optind, &arguments, given);
	if (fflush(stdout))
		die("cannot write the output: %m");
	return EXIT_SUCCESS;
}
