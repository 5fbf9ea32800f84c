/* SPDX-License-Identifier: GPL-2.0 */
/* Addressing datagrams: the address table, and the network header. */

#ifndef _VDEV_DATAGRAM_H
#define _VDEV_DATAGRAM_H

#include "packet.h"

struct vdev_carrier;

enum vhca_status vdev_datagram_set_addresses(struct vdev *vdev, struct vhca_command *cmd);

/* Under sq.lock: sends @packet to where the loaded WQE says. */
enum vdev_outcome vdev_datagram_send(struct vdev_carrier *carrier);

#endif
