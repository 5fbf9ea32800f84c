/* SPDX-License-Identifier: GPL-2.0 */
/* What main.c needs of a target. Its inputs are a setup and some steps, all of one size. */

#ifndef VHCA_FUZZ_TARGET_H
#define VHCA_FUZZ_TARGET_H

#include "device/rig/rig.h"

#define STEP_BYTES 16

struct setup;
struct step;

void target_create(void);
void target_begin(const struct setup *setup);
void target_step(const struct step *step);
u32 target_end(void);
/* Calls those three, which abort at a finding. Returns a measure of what the device did. */
u32 target_run(const u8 *input, size_t size);

/* Gives each seed to seed_save(), and checks that it does what it is meant to. */
void seeds_create(void);
void seed_save(const void *input, size_t size);

/* ASan reports any access to these bytes. */
void poison(const struct memory *memory, u64 offset, u64 end);

#endif
