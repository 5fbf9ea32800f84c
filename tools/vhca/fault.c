// SPDX-License-Identifier: GPL-2.0
/* vhca fault. The module parses the arguments, and lists the faults as records. */

#include <ctype.h>
#include <stdlib.h>

#include "command.h"
#include "record.h"
#include "system.h"

#define ROW "%-4s %-12s %10s %10s"

static void print_table(char *text)
{
	static const char * const columns[] = { "id", "kind", "seen", "fired", NULL };
	struct record fault;

	printf(ROW "  ARGUMENTS\n", "ID", "KIND", "SEEN", "FIRED");
	while (record_next(&text, "fault", &fault)) {
		const char *gap = "  ";

		printf(ROW, record_text(&fault, "id"), record_text(&fault, "kind"),
		       record_text(&fault, "seen"), record_text(&fault, "fired"));
		for (size_t i = 0; i < fault.count; i++) {
			if (field_is_among(&fault.fields[i], columns))
				continue;
			printf("%s%s=%s", gap, fault.fields[i].key, fault.fields[i].value);
			gap = " ";
		}
		putchar('\n');
	}
}

static void print_json(char *text)
{
	struct record fault;

	fputs("{\"faults\": [", stdout);
	for (bool is_first = true; record_next(&text, "fault", &fault); is_first = false)
		json_print_element(stdout, json_of_record(&fault), is_first);
	puts("]}");
}

static void list(const struct arguments *arguments)
{
	char *text = debugfs_read(debugfs_dir(arguments->device), "faults");

	if (arguments->json)
		print_json(text);
	else
		print_table(text);
	free(text);
}

static bool is_word(const char *text)
{
	const char *c = text;

	while (isgraph((unsigned char)*c))
		c++;
	return *text && !*c;
}

static const char *join(char **words)
{
	const char *line = NULL;

	for (; *words; words++) {
		if (!is_word(*words))
			die_of_usage("'%s' is not one word of printable ASCII", printable(*words));
		line = line ? format("%s %s", line, *words) : *words;
	}
	return line;
}

static void fault(const struct arguments *arguments)
{
	const char *line = join(arguments->words);

	if (!line)
		list(arguments);
	else if (arguments->json)
		die_of_usage("--json is for the list of faults, and takes no argument");
	else
		debugfs_write(debugfs_dir(arguments->device), "faults", line);
}

static void print_details(void)
{
	puts("\nKinds that count packets:\n"
	     "  drop, duplicate, reorder\n"
	     "  delay [us=N]     by N microseconds, 1000 by default\n"
	     "Kinds that count send requests:\n"
	     "  fail status=S    complete it with loc-len-err, loc-qp-op-err, loc-prot-err,\n"
	     "                   wr-flush-err, mw-bind-err, bad-resp-err, rem-inv-req-err,\n"
	     "                   rem-access-err, rem-op-err, retry-exc-err or\n"
	     "                   rnr-retry-exc-err\n"
	     "Kinds that happen at once, or with a trigger count send requests:\n"
	     "  qp-fatal         the QP fails\n"
	     "  cq-overrun       the QP's send CQ overruns\n"
	     "  cq-error         the QP's send CQ dies of an access error\n"
	     "  port-down        until port-up, which takes no trigger, or clear\n"
	     "  device-fatal     until clear\n"
	     "A kind that counts creations:\n"
	     "  create object=O  fail it with ENOMEM; O is pd, mr, ah, cq, qp or srq\n\n"
	     "Triggers; without one, a fault that counts strikes every time:\n"
	     "  percent=P        by chance; P has up to two decimals\n"
	     "  nth=N            once, the Nth time\n"
	     "Other keys:\n"
	     "  qp=N             only that QP (see vhca status); otherwise all but QP 1,\n"
	     "                   which is the connection manager's\n"
	     "  seed=N           seed the random choices\n\n"
	     "A device holds 16 faults, which stay until they are cleared:\n"
	     "  vhca fault drop percent=5                     does it survive loss?\n"
	     "  vhca fault fail status=retry-exc-err nth=100  does it reconnect?\n"
	     "  vhca fault create object=qp nth=3             does it clean up?\n"
	     "  vhca fault                                    how often did each strike?\n"
	     "  vhca fault clear");
}

const struct command fault_command = {
	.name = "fault",
	.synopsis = "fault [--json | KIND [KEY=VALUE...] | clear [ID]]",
	.help = "    Does my program survive errors? List the device's faults, add one, or clear\n"
		"    one or all. They hit packets, requests, QPs, CQs, the port, the device or\n"
		"    the creation of objects: vhca fault drop percent=5\n",
	.print_details = print_details,
	.options = "j",
	.takes_words = true,
	.run = fault,
};
