/* SPDX-License-Identifier: GPL-2.0 */
/* The device's EQs, and what their entries mean to consumers. */

#ifndef _VHCA_HCA_EVENT_H
#define _VHCA_HCA_EVENT_H

#include "hca.h"

int vhca_events_start(struct vhca_dev *dev, const char *name);
void vhca_events_stop(struct vhca_dev *dev);

#endif
