/* SPDX-License-Identifier: GPL-2.0 */
/* Records as JSON. */
#ifndef VHCA_TOOL_JSON_H
#define VHCA_TOOL_JSON_H

#include <stdio.h>

#include "record.h"

/* @text is printable ASCII, in which \xNN stands for the character U+00NN. */
void json_string(FILE *out, const char *text);
/* "KEY": VALUE. A decimal number becomes a number, unless it is somebody's name. */
void json_field(FILE *out, const struct field *field);
/* All fields, with commas between them and no braces around. */
void json_fields(FILE *out, const struct record *record);

#endif /* VHCA_TOOL_JSON_H */
