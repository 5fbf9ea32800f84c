// SPDX-License-Identifier: GPL-2.0

#include <string.h>

#include "base.h"
#include "json.h"

void json_string(FILE *out, const char *text)
{
	fputc('"', out);
	for (; *text; text++) {
		if (text[0] == '\\' && text[1] == 'x') {
			fputs("\\u00", out);
			text++;
		} else {
			fputc(*text, out);
		}
	}
	fputc('"', out);
}

static bool is_decimal(const char *text)
{
	size_t whole = strspn(text, DIGITS);

	return whole && (!text[whole] || (text[whole] == '.' && is_digits(text + whole + 1)));
}

void json_field(FILE *out, const struct field *field)
{
	fprintf(out, "\"%s\": ", field->key);
	if (strcmp(field->key, "owner") && is_decimal(field->value))
		fputs(field->value, out);
	else
		json_string(out, field->value);
}

void json_fields(FILE *out, const struct record *record)
{
	for (size_t i = 0; i < record->count; i++) {
		fputs(i ? ", " : "", out);
		json_field(out, &record->fields[i]);
	}
}
