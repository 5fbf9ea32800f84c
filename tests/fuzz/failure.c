// SPDX-License-Identifier: GPL-2.0
/* What the rig needs of harness.h. A failed assertion aborts, so libFuzzer saves the input. */

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "harness.h"

static char current_case[200] = "an input";

void test_case(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vsnprintf(current_case, sizeof(current_case), fmt, args);
	va_end(args);
}

void test_fail(const char *where, const char *fmt, ...)
{
	va_list args;

	fprintf(stderr, "%s: in %s: ", where, current_case);
	va_start(args, fmt);
	vfprintf(stderr, fmt, args);
	va_end(args);
	fputc('\n', stderr);
	abort();
}

void test_fail_compare(const char *where, const char *text, long long left, long long right)
{
	test_fail(where, "expected %s, but left is %lld and right is %lld", text, left, right);
}
