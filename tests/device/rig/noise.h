/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A consumer that writes garbage, and memory that must survive it. Most of the
 * garbage is a valid thing with a flaw or two, since pure noise fails the first
 * check.
 */

#ifndef VHCA_TESTS_NOISE_H
#define VHCA_TESTS_NOISE_H

#include "rig.h"

/* The victim's objects have numbers below this. */
#define NUMBERS 32

/* Two QPs of @kind, with regions, windows and a fast region. There is one at a time. */
struct pair *victim_create(struct qp_kind kind);
/* Checks that no byte has changed that the QPs had no right to. */
void victim_destroy(void);

struct qp_kind random_kind(void);
struct vhca_qp_attr random_path(void);
/* One of a few multicast groups. */
struct vhca_gid random_group(void);
void spoil(void *thing, u32 size);
/* Writes to the queues of @end, rings, and perhaps lets time pass. */
void misbehave(struct end *end);

#endif
