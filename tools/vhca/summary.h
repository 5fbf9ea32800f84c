/* SPDX-License-Identifier: GPL-2.0 */
/* What a whole check has come to. */
#ifndef VHCA_TOOL_SUMMARY_H
#define VHCA_TOOL_SUMMARY_H

#include "checker.h"

/* On stderr. @words are the program, and @status is that of its last run. */
void summary_report(const struct checker *checker, char **words, int status);
/* Whether @in starts as summary_print_json() does. */
bool summary_is_json(FILE *in);
/* @status is our own. */
void summary_print_json(FILE *out, const struct checker *checker, int status);

#endif /* VHCA_TOOL_SUMMARY_H */
