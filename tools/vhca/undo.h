/* SPDX-License-Identifier: GPL-2.0 */
/* Taking back what "up" gave, for "down" and for an "up" that replaces it. */
#ifndef VHCA_TOOL_UNDO_H
#define VHCA_TOOL_UNDO_H

#include "device.h"

/* What of the user's would suffer if @netdev went away or down, or NULL. @device is ours. */
const char *undo_obstacle(const struct netdev *netdev, const char *device);

void undo_address(const struct device *device);
/* For when the default device is gone. A stand-in with an obstacle becomes the user's. */
void undo_stand_in(void);

#endif /* VHCA_TOOL_UNDO_H */
