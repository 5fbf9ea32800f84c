// SPDX-License-Identifier: GPL-2.0
/* The vhca command: its command line. */

#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "system.h"

static const struct command * const commands[] = {
	&up_command, &down_command, &status_command, &set_command, &check_command, &fault_command,
};

/* Every command takes these. The leading colon tells a missing value from an unknown option. */
#define COMMON_OPTIONS ":d:h"
#define STOP_AT_FIRST_WORD "+"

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
	     "  -h, --help         this text; behind a command, more about that one\n\n"
	     "After \"vhca up\", give rdma_cm programs the address, and others the GID index:\n"
	     "  rping -s -a 192.0.2.1            and  rping -c -a 192.0.2.1 -C 3 -v\n"
	     "  ibv_rc_pingpong -d vhca0 -g 1    and  ibv_rc_pingpong -d vhca0 -g 1 localhost\n\n"
	     "The exit status is 0 on success, 2 for a bad command line, and otherwise 1.\n"
	     "That of \"check\" is 66 if it finds a violation, and otherwise its program's.");
}

static void print_command_help(const struct command *command)
{
	printf("Usage: vhca [-d NAME] %s\n\n%s", command->synopsis, command->help);
	if (command->print_details)
		command->print_details();
}

static void take_option(int letter, struct arguments *arguments, bool *given)
{
	given[letter] = true;
	if (letter == 'a')
		arguments->address = optarg;
	arguments->json = given['j'];
	arguments->reset = given['r'];
}

/* getopt_long() also sets optopt for a long option with a value that it does not take. */
static __noreturn void die_of_option(const char *word)
{
	bool is_long = !optopt || (!strncmp(word, "--", 2) && strchr(word, '='));

	die_of_usage("unknown option '%s'", printable(is_long ? word : format("-%c", optopt)));
}

/*
 * Parses the options after @command's name or, if @command is NULL, those before the name. Sets
 * @given[letter] for each entry of options[] that appears. Returns false after --help.
 */
static bool parse_options(int argc, char **argv, const struct command *command,
			  struct arguments *arguments, bool *given)
{
	const struct option *own = command ? command->program_options : NULL;
	const char *letters = command && !own ? COMMON_OPTIONS : STOP_AT_FIRST_WORD COMMON_OPTIONS;
	int letter;

	optind = 0;
	while ((letter = getopt_long(argc, argv, letters, own ?: options, NULL)) != -1) {
		switch (letter) {
		case 'd':
			arguments->device = optarg;
			break;
		case 'h':
			if (command)
				print_command_help(command);
			else
				print_help();
			return false;
		case ':':
			die_of_usage("%s needs a value", argv[optind - 1]);
		case '?':
			die_of_option(argv[optind - 1]);
		default:
			if (own)
				command->take_option(letter, optarg);
			else
				take_option(letter, arguments, given);
		}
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
		if (given[option->val] && !strchr(command->options, option->val))
			die_of_usage("\"%s\" takes no --%s", command->name, option->name);
}

/* @argv starts with the command's name. */
static void dispatch(int argc, char **argv, struct arguments *arguments, bool *given)
{
	const struct command *command = find_command(argv[0]);

	help_topic = format("vhca %s", command->name);
	if (!parse_options(argc, argv, command, arguments, given))
		return;
	arguments->words = argv + optind;
	if (*arguments->words && !command->takes_words)
		die_of_usage("\"%s\" takes no argument '%s'", command->name, *arguments->words);
	check_options(command, given);
	if (!*arguments->words && command->program_options)
		die_of_usage("\"%s\" needs a program to run", command->name);
	if (geteuid())
		die("\"%s\" needs root; try sudo", command->name);
	if (command->locks_journal)
		journal_open();
	command->run(arguments);
}

/*
 * If a standard stream is closed, the next file that we open would take its number and get our
 * messages. So an O_PATH descriptor takes the number: reads and writes still fail, and the
 * programs that we run do not inherit it.
 */
static void reserve_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH | O_CLOEXEC) != fd)
			die("cannot stand in for a closed stream: %m");
}

int main(int argc, char **argv)
{
	struct arguments arguments = { .device = DEFAULT_DEVICE };
	bool given[CHAR_MAX] = {};

	reserve_closed_streams();
	if (parse_options(argc, argv, NULL, &arguments, given))
		dispatch(argc - optind, argv + optind, &arguments, given);
	if (fflush(stdout))
		die("cannot write the output: %m");
	return EXIT_SUCCESS;
}
