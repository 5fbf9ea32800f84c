// SPDX-License-Identifier: GPL-2.0
/*
 * vhca status. The module has a line for each object: its kind, then KEY=VALUE
 * words. In a value, each byte that is not safe to print is written as \xNN.
 */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base.h"
#include "command.h"
#include "debugfs.h"

#define MAX_FIELDS 32

struct object {
	const char *kind;
	size_t count;
	struct {
		const char *key;
		const char *value;
	} fields[MAX_FIELDS];
};

static const struct wait {
	const char *name;
	const char *explanation;
} waits[] = {
	{ "rts", "The QP sends nothing new until ibv_modify_qp() takes it to RTS." },
	{ "reset",
	  "The QP is in error and flushes requests. A failed completion or an event says why." },
	{ "signaled-request",
	  "The send queue is full of unsignaled requests, whose slots only a completion frees." },
	{ "peer-receive", "The peer has no receive posted." },
	{ "link", "The port is down, or has lost the QP's source address." },
	{ "peer-address",
	  "No vhca port that is up, in this network namespace, has the destination GID." },
	{ "peer-qp", "The destination has no RC QP of that number." },
	{ "peer-ready", "The peer has not reached RTR, or is in error." },
	{ "peer-connection",
	  "The peer's destination QP or GIDs do not mirror this QP's." },
	{ "peer-psn", "The peer expects another PSN: its rq_psn must be this QP's sq_psn." },
	{ "ack",
	  "A request or reply was lost or came early. It is repeated unless the timeout is 0." },
	{ "poll", "The CQ has completions that nobody has polled." },
	{ "poll-after-arm",
	  "Completions from before the arm raise no event. Arm, then poll until empty." },
	{ "destroy", "The CQ is dead; the kernel's log says why." },
};

static const struct wait *find_wait(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(waits); i++)
		if (!strcmp(waits[i].name, name))
			return &waits[i];
	return NULL;
}

/* Takes the next line off *@text, if it is about a @kind. */
static bool next_object(char **text, const char *kind, struct object *object)
{
	char *line;

	if (!*text || strncmp(*text, kind, strlen(kind)))
		return false;

	line = strsep(text, "\n");
	object->kind = strsep(&line, " ");
	for (object->count = 0; line && object->count < MAX_FIELDS; object->count++) {
		char *word = strsep(&line, " ");

		object->fields[object->count].key = strsep(&word, "=");
		object->fields[object->count].value = word ?: "";
	}
	return true;
}

static const char *field(const struct object *object, const char *key)
{
	for (size_t i = 0; i < object->count; i++)
		if (!strcmp(object->fields[i].key, key))
			return object->fields[i].value;
	return "";
}

static const struct kind {
	const char *name;
	struct {
		const char *title;
		const char *key;
		int width;
	} columns[12];
} kinds[] = {
	{ "qp", { { "QP", "number", 6 }, { "TYPE", "type", 4 }, { "STATE", "state", 5 },
		  { "PEER", "peer", 6 }, { "SENDS", "sends", 5 }, { "OF", "send_depth", 5 },
		  { "RECVS", "receives", 5 }, { "SCQ", "send_cq", 4 }, { "RCQ", "recv_cq", 4 },
		  { "WAITS FOR", "waits_for", 16 } } },
	{ "cq", { { "CQ", "number", 6 }, { "STATE", "state", 10 }, { "UNPOLLED", "unpolled", 8 },
		  { "OF", "depth", 7 }, { "EQ", "eq", 3 }, { "WAITS FOR", "waits_for", 16 } } },
	{ "eq", { { "EQ", "number", 6 }, { "STATE", "state", 10 }, { "UNREAD", "unread", 8 },
		  { "OF", "depth", 7 }, { "IRQ", "irq", 4 }, { "INTERRUPTS", "interrupts", 0 } } },
};

/* With no @object, the titles. */
static void print_row(const struct kind *kind, const struct object *object)
{
	for (size_t i = 0; kind->columns[i].key; i++)
		printf("%s%-*s", i ? " " : "", kind->columns[i].width,
		       object ? field(object, kind->columns[i].key) : kind->columns[i].title);

	if (!strcmp(kind->name, "eq"))
		putchar('\n');
	else if (!object)
		puts(" OWNER");
	else if (atoi(field(object, "pid")))
		printf(" %s (%s)\n", field(object, "owner"), field(object, "pid"));
	else
		printf(" [%s]\n", field(object, "owner"));
}

static void print_tables(char *text)
{
	bool seen[ARRAY_SIZE(waits)] = {};
	struct object object;
	const char *gap = "\n";

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (i)
			putchar('\n');
		print_row(&kinds[i], NULL);
		while (next_object(&text, kinds[i].name, &object)) {
			const struct wait *wait = find_wait(field(&object, "waits_for"));

			print_row(&kinds[i], &object);
			if (wait)
				seen[wait - waits] = true;
		}
	}

	for (size_t i = 0; i < ARRAY_SIZE(waits); i++) {
		if (seen[i]) {
			printf("%s%s: %s\n", gap, waits[i].name, waits[i].explanation);
			gap = "";
		}
	}
}

static void print_json_value(const char *key, const char *value)
{
	if (strcmp(key, "owner") && *value && !value[strspn(value, "0123456789")]) {
		fputs(value, stdout);
		return;
	}

	putchar('"');
	for (; *value; value++) {
		if (value[0] == '\\' && value[1] == 'x') {
			fputs("\\u00", stdout);
			value++;
		} else {
			putchar(*value);
		}
	}
	putchar('"');
}

static void print_json_object(const struct object *object)
{
	const struct wait *wait = find_wait(field(object, "waits_for"));

	for (size_t i = 0; i < object->count; i++) {
		printf("%s\"%s\": ", i ? ", " : "{", object->fields[i].key);
		print_json_value(object->fields[i].key, object->fields[i].value);
	}
	if (wait)
		printf(", \"explanation\": \"%s\"", wait->explanation);
	putchar('}');
}

static void print_json(char *text)
{
	struct object object;

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		printf("%s\"%ss\": [", i ? ",\n " : "{", kinds[i].name);
		for (bool first = true; next_object(&text, kinds[i].name, &object); first = false) {
			fputs(first ? "\n  " : ",\n  ", stdout);
			print_json_object(&object);
		}
		putchar(']');
	}
	puts("}");
}

static void status(const struct arguments *arguments)
{
	char *text = debugfs_read(debugfs_dir(arguments->device), "status");

	if (arguments->json)
		print_json(text);
	else
		print_tables(text);
	free(text);
}

const struct command status_command = {
	.name = "status",
	.synopsis = "status [--json]",
	.help = "    Why is my program stuck? Show each QP, CQ and EQ: its owner, its state,\n"
		"    how full it is, and what it waits for.\n",
	.options = "j",
	.run = status,
};
