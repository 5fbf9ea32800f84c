/* SPDX-License-Identifier: GPL-2.0 */
/* Repeatable randomness. VHCA_SEED in the environment replaces the default seed. */

#ifndef VHCA_TESTS_RANDOM_H
#define VHCA_TESTS_RANDOM_H

#include "host_env.h"

/* Starts a sequence that depends on the seed and @round alone. A failure names both. */
void random_round(u32 round);

u64 random_u64(void);
u32 random_below(u32 limit);
/* Both ends are included. */
u32 random_between(u32 low, u32 high);
bool one_in(u32 n);
/* Often small, or next to a power of two or to zero. */
u64 random_edge(void);
void random_fill(void *to, size_t size);

#endif
