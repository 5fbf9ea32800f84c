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

static struct json_object *json_of_feeders(const char *list)
{
	struct json_object *array = allocated(json_object_new_array());
	struct feeder feeder;

	while (next_feeder(&list, &feeder)) {
		struct json_object *json = allocated(json_object_new_object());

		json_add(json, "qp", json_object_new_uint64(feeder.qp));
		json_add(json, "queue", json_object_new_string(feeder.queue));
		json_add(json, "depth", json_object_new_uint64(feeder.depth));
		if (json_object_array_add(array, json))
			die("out of memory");
	}
	return array;
}

struct json_object *finding_to_json(const struct finding *finding)
{
	struct json_object *json = allocated(json_object_new_object());
	const struct record *record = &finding->record;
	struct prose prose = prose_of(record);

	for (size_t i = 0; i < record->count; i++) {
		const struct field *field = &record->fields[i];

		if (!strcmp(field->key, "count"))
			json_add(json, "count", json_object_new_uint64(finding->count));
		else if (!strcmp(field->key, "owner"))
			json_add(json, "process", json_of_field(field));
		else if (!strcmp(field->key, "feeders"))
			json_add(json, "feeders", json_of_feeders(field->value));
		else if (strcmp(field->key, "id"))
			json_add(json, field->key, json_of_field(field));
	}
	json_add(json, "seed", json_object_new_uint64(finding->seed));
	json_add(json, "message", json_of_text(prose.message));
	json_add(json, "rule", json_object_new_string(prose.rule));
	json_add(json, "cure", json_object_new_string(prose.cure));
	return json;
}
