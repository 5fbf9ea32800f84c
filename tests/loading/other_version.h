/* SPDX-License-Identifier: GPL-2.0 */
/* Included ahead of libvhca's sources, this makes a library that the module refuses. */

#include "../../tools/libvhca/libvhca.h"

#undef VHCA_USER_VERSION
#define VHCA_USER_VERSION 0xffff
