/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The lines of the module's lists: a kind, then KEY=VALUE words. In a value,
 * each byte that is not safe to print is written as \xNN.
 */
#ifndef VHCA_TOOL_RECORD_H
#define VHCA_TOOL_RECORD_H

#include <stdbool.h>
#include <stddef.h>

#define MAX_FIELDS 32

struct field {
	const char *key;
	const char *value;
};

struct record {
	size_t count;
	struct field fields[MAX_FIELDS];
};

/* Takes the next line off *@text, if it is about a @kind. @record points into that line. */
bool record_next(char **text, const char *kind, struct record *record);

/* "" and 0 for a key that it lacks. */
const char *record_text(const struct record *record, const char *key);
unsigned long long record_number(const struct record *record, const char *key);

/* Whether the field's key is one of @keys, which end with a NULL. */
bool field_is_among(const struct field *field, const char * const *keys);

#endif /* VHCA_TOOL_RECORD_H */
