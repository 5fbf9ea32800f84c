/* SPDX-License-Identifier: GPL-2.0 */
/* A finding as a line of KEY=VALUE words. The sentences are the command's. */

#ifndef _VHCA_HCA_FINDING_H
#define _VHCA_HCA_FINDING_H

#include <linux/seq_buf.h>
#include <vhca/check.h>

/* No line is longer. */
#define VHCA_FINDING_LINE 512

void vhca_finding_print(struct seq_buf *out, u32 id, const struct vhca_finding *finding);
/* Negative if there is none of that name. */
int vhca_finding_kind(const char *name);

#endif
