/* SPDX-License-Identifier: GPL-2.0 */
/* Records as JSON. */
#ifndef VHCA_TOOL_JSON_H
#define VHCA_TOOL_JSON_H

#include <json-c/json.h>
#include <stdio.h>

#include "record.h"

/* Returns a string, in which each \xNN of @text has become that byte again. */
struct json_object *json_of_text(const char *text);
/* Returns a number if the value is decimal and not a process's name, and otherwise a string. */
struct json_object *json_of_field(const struct field *field);
/* Returns an object with a member for each field. */
struct json_object *json_of_record(const struct record *record);
/* Adds a member to @object, which then owns @value. */
void json_add(struct json_object *object, const char *key, struct json_object *value);
/* Prints @value on the current line, and frees it. */
void json_print(FILE *out, struct json_object *value);
/*
 * Likewise on a line of its own, as an element of an array whose brackets the caller prints.
 * Arrays are not built in memory, since a device can have over a hundred thousand QPs.
 */
void json_print_element(FILE *out, struct json_object *value, bool is_first);

#endif /* VHCA_TOOL_JSON_H */
