// SPDX-License-Identifier: GPL-2.0

#include <stdlib.h>
#include <string.h>

#include "base.h"
#include "finding.h"
#include "json.h"
#include "prose.h"

/* One of the work queues that feed a CQ. */
struct feeder {
	unsigned int qp, depth;
	char queue[8];
};

struct finding *finding_create(const struct record *record, uint32_t seed)
{
	struct finding *finding = allocated(calloc(1, sizeof(*finding)));

	finding->seed = seed;
	finding->count = record_number(record, "count");
	finding->record.count = record->count;
	for (size_t i = 0; i < record->count; i++) {
		finding->record.fields[i].key = format("%s", record->fields[i].key);
		finding->record.fields[i].value = format("%s", record->fields[i].value);
	}
	return finding;
}

const char *finding_name(const struct finding *finding)
{
	return record_text(&finding->record, "name");
}

enum class finding_class(const struct finding *finding)
{
	const char *name = record_text(&finding->record, "class");

	if (!strcmp(name, "note"))
		return NOTE;
	return strcmp(name, "hazard") ? VIOLATION : HAZARD;
}

/* Takes the next QP:QUEUE:DEPTH off a list with commas. */
static bool next_feeder(const char **list, struct feeder *feeder)
{
	int length;

	if (sscanf(*list, "%u:%7[a-z]:%u%n", &feeder->qp, feeder->queue, &feeder->depth,
		   &length) != 3)
		return false;
	*list += length + ((*list)[length] == ',');
	return true;
}

static const char *queue_title(const struct feeder *feeder)
{
	if (!strcmp(feeder->queue, "srq"))
		return "SRQ";
	return strcmp(feeder->queue, "send") ? "receive queue" : "send queue";
}

static void print_feeders(FILE *out, const struct record *record)
{
	unsigned long long shown = 0, all = record_number(record, "queues");
	const char *list = record_text(record, "feeders");
	struct feeder feeder;

	while (next_feeder(&list, &feeder))
		prose_print(out, shown++ ? "" : "fed by:",
			    format("the %s of QP %u, of depth %u", queue_title(&feeder), feeder.qp,
				   feeder.depth));
	if (shown && shown < all)
		prose_print(out, "", format("and %llu more", all - shown));
}

static void print_report(FILE *out, const struct record *record)
{
	const char *reason = record_text(record, "reason"), *owner = record_text(record, "owner");
	unsigned long long pid = record_number(record, "pid");
	struct prose prose = prose_of(record);

	fprintf(out, "vhca: %s: %s%s\n", record_text(record, "class"),
		record_text(record, "name"), strcmp(reason, "none") ? format(" (%s)", reason) : "");
	if (pid)
		prose_print(out, "process:", format("%s (pid %llu)", owner, pid));
	else
		prose_print(out, "module:", format("%s, in the kernel", owner));
	prose_print(out, "what:", prose.message);
	print_feeders(out, record);
	prose_print(out, "rule:", prose.rule);
	prose_print(out, "cure:", prose.cure);
	fputc('\n', out);
}

void finding_report(const struct finding *finding)
{
	char *text;
	size_t size;
	FILE *out = allocated(open_memstream(&text, &size));

	print_report(out, &finding->record);
	fclose(out);
	fputs(allocated(text), stderr);
	free(text);
}

static void print_json_feeders(FILE *out, const char *list)
{
	struct feeder feeder;

	fputs("\"feeders\": [", out);
	for (const char *gap = ""; next_feeder(&list, &feeder); gap = ", ")
		fprintf(out, "%s{\"qp\": %u, \"queue\": \"%s\", \"depth\": %u}", gap, feeder.qp,
			feeder.queue, feeder.depth);
	fputc(']', out);
}

static void print_json_field(FILE *out, const struct finding *finding, const struct field *field)
{
	if (!strcmp(field->key, "count")) {
		fprintf(out, "\"count\": %llu", finding->count);
	} else if (!strcmp(field->key, "owner")) {
		fputs("\"process\": ", out);
		json_string(out, field->value);
	} else if (!strcmp(field->key, "feeders")) {
		print_json_feeders(out, field->value);
	} else {
		json_field(out, field);
	}
}

void finding_print_json(FILE *out, const struct finding *finding)
{
	const struct record *record = &finding->record;
	struct prose prose = prose_of(record);

	fputc('{', out);
	for (size_t i = 0; i < record->count; i++) {
		if (!strcmp(record->fields[i].key, "id"))
			continue;
		print_json_field(out, finding, &record->fields[i]);
		fputs(", ", out);
	}
	fprintf(out, "\"seed\": %u, \"message\": ", finding->seed);
	json_string(out, prose.message);
	fprintf(out, ", \"rule\": \"%s\", \"cure\": \"%s\"}", prose.rule, prose.cure);
}
