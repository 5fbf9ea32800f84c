// SPDX-License-Identifier: GPL-2.0

#include <stdlib.h>
#include <string.h>

#include "base.h"
#include "prose.h"
#include "rules.h"

#define COLUMNS 79
#define MARGIN 10

/* @blank is KEY or KEY:NOUN. */
static void fill_blank(FILE *out, char *blank, const struct record *record)
{
	const char *value = record_text(record, strsep(&blank, ":"));

	fputs(*value ? value : "?", out);
	if (blank)
		fprintf(out, " %s%s", blank, strcmp(value, "1") ? "s" : "");
}

static const char *fill(const char *start, const char *end, const struct record *record)
{
	char *form = allocated(strdup(format("%s%s", start, end))), *rest = form, *text;
	size_t size;
	FILE *out = allocated(open_memstream(&text, &size));

	while (rest) {
		fputs(strsep(&rest, "{"), out);
		if (rest)
			fill_blank(out, strsep(&rest, "}"), record);
	}
	fclose(out);
	free(form);
	return allocated(text);
}

/* For a module that knows more findings than this command does. */
static struct prose bare_prose(const struct record *record)
{
	static const char * const shown[] = {
		"id", "name", "class", "count", "pid", "owner", "reason", NULL
	};
	const char *message = "The module reports:";

	for (const struct field *field = record->fields; field < record->fields + record->count;
	     field++)
		if (!field_is_among(field, shown))
			message = format("%s %s=%s", message, field->key, field->value);
	return (struct prose){ message, "This command does not know the finding.",
			       "Use the vhca command that was built with the module." };
}

struct prose prose_of(const struct record *record)
{
	const struct rule *rule = rule_find(record_text(record, "name"));
	const struct reason *reason;

	if (!rule)
		return bare_prose(record);
	reason = rule_find_reason(rule, record_text(record, "reason"));
	if (!reason)
		return (struct prose){ fill(rule->message, "", record), rule->rule, rule->cure };
	return (struct prose){ fill(rule->message, reason->message, record),
			       reason->rule ?: rule->rule, reason->cure ?: rule->cure };
}

void prose_print(FILE *out, const char *label, const char *text)
{
	int column = fprintf(out, "  %-*s", MARGIN - 2, label);

	while (*text) {
		int length = strcspn(text, " ");

		if (column > MARGIN && column + 1 + length > COLUMNS)
			column = fprintf(out, "\n%*s", MARGIN, "") - 1;
		column += fprintf(out, " %.*s", length, text);
		text += length + strspn(text + length, " ");
	}
	fputc('\n', out);
}
