/* SPDX-License-Identifier: GPL-2.0 */
/* The limits that the documentation promises. */
#ifndef VHCA_TESTS_ADVERTISED_H
#define VHCA_TESTS_ADVERTISED_H

#define MAX_QP 131072
#define MAX_QP_WR 32768
#define MAX_CQ 64256
#define MAX_CQE 4194303
#define MAX_SRQ 32768
#define MAX_PD 1048576
#define MAX_KEYS 1048576
#define MAX_AH 64512
#define MAX_MCAST_GROUPS 1024
#define MAX_MCAST_QPS 64
#define MAX_MESSAGE (1u << 31)

#endif /* VHCA_TESTS_ADVERTISED_H */
