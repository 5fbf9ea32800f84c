// SPDX-License-Identifier: GPL-2.0
/* vhca set. The module says which settings there are, with their ranges. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "system.h"

#define MAX_SETTINGS 64

struct setting {
	char name[32];
	unsigned long value, least, greatest, default_value;
	const char *help;
	unsigned long wanted;
	bool chosen;
};

static struct setting settings[MAX_SETTINGS];
static size_t count;

static void load(const char *dir)
{
	char *text = debugfs_read(dir, "settings");

	for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n")) {
		struct setting *setting = &settings[count];
		int help;

		if (count++ == MAX_SETTINGS ||
		    sscanf(line, "%31s %lu %lu %lu %lu %n", setting->name, &setting->value,
			   &setting->least, &setting->greatest, &setting->default_value,
			   &help) != 5)
			die("the module's list of settings is not of this command's version");
		setting->help = line + help;
	}
}

static void list(void)
{
	printf("%-21s %10s  %-14s %s\n", "NAME", "VALUE", "RANGE", "MEANING");
	for (const struct setting *setting = settings; setting < settings + count; setting++)
		printf("%-21s %10lu%c %-14s %s\n", setting->name, setting->value,
		       setting->value == setting->default_value ? ' ' : '*',
		       format("%lu-%lu", setting->least, setting->greatest), setting->help);
}

static struct setting *find(const char *name)
{
	for (struct setting *setting = settings; setting < settings + count; setting++)
		if (!strcmp(setting->name, name))
			return setting;
	die_of_usage("there is no setting '%s' among those that \"vhca set\" lists", name);
}

static void choose(char *word)
{
	const char *name = strsep(&word, "=");
	struct setting *setting = find(name);

	if (!word)
		die_of_usage("%s needs a value, as in %s=%lu", name, name, setting->least);

	/* A number too large for strtoul() comes out too large for any setting. */
	setting->wanted = strtoul(word, NULL, 10);
	setting->chosen = true;
	if (!is_digits(word) || setting->wanted < setting->least ||
	    setting->wanted > setting->greatest)
		die_of_usage("%s takes a number from %lu to %lu, not '%s'", name, setting->least,
			     setting->greatest, word);
}

static void store(const char *dir, struct setting *setting)
{
	if (setting->chosen)
		debugfs_write(dir, setting->name, format("%lu", setting->wanted));
	setting->chosen = false;
}

static void store_chosen(const char *dir)
{
	/* These two can be refused within their range, and then nothing else may have changed. */
	store(dir, find("force_wire"));
	store(dir, find("max_mtu"));
	for (size_t i = 0; i < count; i++)
		store(dir, &settings[i]);
}

static void set(const struct arguments *arguments)
{
	const char *dir = debugfs_dir(arguments->device);

	load(dir);
	if (!arguments->reset && !*arguments->words) {
		list();
		return;
	}

	for (size_t i = 0; arguments->reset && i < count; i++) {
		settings[i].wanted = settings[i].default_value;
		settings[i].chosen = true;
	}
	for (char **word = arguments->words; *word; word++)
		choose(*word);
	store_chosen(dir);
}

const struct command set_command = {
	.name = "set",
	.synopsis = "set [--reset] [NAME=VALUE...]",
	.help = "    List the device's settings, or change them. Lower limits let you try a\n"
		"    program on a smaller adapter: vhca set max_sge=2 max_inline=0\n"
		"    --reset first takes all back to their defaults.\n",
	.options = "r",
	.takes_words = true,
	.run = set,
};
