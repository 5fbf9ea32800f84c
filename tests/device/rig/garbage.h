/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A consumer that writes garbage, and memory that must survive it. Most of the garbage is a valid
 * structure with a flaw or two, since random bytes would fail the device's first validation.
 */

#ifndef VHCA_TESTS_GARBAGE_H
#define VHCA_TESTS_GARBAGE_H

#include "rig.h"

/* The victim's objects have numbers below this. */
#define NUMBERS 32

/* Two QPs of @kind, with MRs, MWs and a fast MR. Only one victim exists at a time. */
struct pair *victim_create(struct qp_kind kind);
/* Also asserts that no byte has changed which the QPs were not allowed to write. */
void victim_destroy(void);

struct qp_kind random_kind(void);
struct vhca_qp_attr random_path(void);
/* One of a few multicast groups. */
struct vhca_gid random_mgid(void);
void corrupt(void *thing, u32 size);
/* Writes to the queues of @end, rings doorbells, and perhaps lets time pass. */
void write_garbage(struct end *end);

#endif
