// SPDX-License-Identifier: GPL-2.0
/*
 * The entry points for libFuzzer, and what all targets share.
 *
 *	NAME-fuzz --seeds=DIR DIR	write the seeds to DIR, and go on from there
 *	NAME-fuzz FILE			run one input again
 */

#include <sanitizer/asan_interface.h>
#include <stdio.h>

#include "target.h"

#define SEEDS_OPTION "--seeds="

int initialize(int *argc, char ***argv) __asm__("LLVMFuzzerInitialize");
int test_one_input(const u8 *input, size_t size) __asm__("LLVMFuzzerTestOneInput");
size_t cross_over(const u8 *head, size_t head_size, const u8 *tail, size_t tail_size, u8 *out,
		  size_t room, unsigned int seed) __asm__("LLVMFuzzerCustomCrossOver");

static const char *seed_directory;

/* An input frees all that it allocates, so a short quarantine is enough, and stays in cache. */
const char *__asan_default_options(void)
{
	return "quarantine_size_mb=2:malloc_context_size=2";
}

void poison(const struct memory *memory, u64 offset, u64 end)
{
	for (u64 part; offset < end; offset += part) {
		part = min(end - offset, PAGE_BYTES - offset % PAGE_BYTES);
		ASAN_POISON_MEMORY_REGION(memory->page[offset / PAGE_BYTES] + offset % PAGE_BYTES,
					  part);
	}
}

void seed_save(const void *input, size_t size)
{
	static u32 count;
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/seed-%03u", seed_directory, count++);
	file = fopen(path, "w");
	if (!file || fwrite(input, size, 1, file) != 1 || fclose(file))
		FAIL("%s: %m", path);
}

int initialize(int *argc, char ***argv)
{
	target_create();
	for (int i = 1; i < *argc; i++)
		if (!strncmp((*argv)[i], SEEDS_OPTION, strlen(SEEDS_OPTION)))
			seed_directory = (*argv)[i] + strlen(SEEDS_OPTION);
	if (seed_directory)
		seeds_create();
	test_case("an input");
	return 0;
}

u32 target_run(const u8 *input, size_t size)
{
	u8 aligned[STEP_BYTES] __aligned(8);

	if (size < STEP_BYTES)
		return 0;
	target_begin(memcpy(aligned, input, STEP_BYTES));
	for (size_t at = STEP_BYTES; at + STEP_BYTES <= size; at += STEP_BYTES)
		target_step(memcpy(aligned, input + at, STEP_BYTES));
	return target_end();
}

int test_one_input(const u8 *input, size_t size)
{
	target_run(input, size);
	return 0;
}

/* The first steps of one input, and the last of another. */
size_t cross_over(const u8 *head, size_t head_size, const u8 *tail, size_t tail_size, u8 *out,
		  size_t room, unsigned int seed)
{
	const size_t step = STEP_BYTES;
	size_t kept, skipped, added;

	if (head_size < step || tail_size < step)
		return 0;
	kept = min((1 + seed % (head_size / step)) * step, room);
	skipped = (1 + (seed >> 8) % (tail_size / step)) * step;
	added = min(tail_size - skipped, room - kept);
	memcpy(out, head, kept);
	memcpy(out + kept, tail + skipped, added);
	return kept + added;
}
