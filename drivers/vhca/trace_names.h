/* SPDX-License-Identifier: GPL-2.0 */
/* Names for the contract's numbers, for the tracepoints of both halves. */

#ifndef _VHCA_TRACE_NAMES_H
#define _VHCA_TRACE_NAMES_H

#include <vhca/doorbell.h>
#include <vhca/event.h>
#include <vhca/ring.h>

#define vhca_show_doorbell(value) __print_symbolic(value, \
	{ VHCA_DB_SEND, "send" }, \
	{ VHCA_DB_SEND_NOW, "send_now" }, \
	{ VHCA_DB_RECV, "recv" }, \
	{ VHCA_DB_ARM_NEXT, "arm_next" }, \
	{ VHCA_DB_ARM_SOLICITED, "arm_solicited" }, \
	{ VHCA_DB_EQ_UPDATE, "eq_update" }, \
	{ VHCA_DB_EQ_ARM, "eq_arm" })

#define vhca_show_wqe(value) __print_symbolic(value, \
	{ VHCA_WQE_WRITE, "write" }, \
	{ VHCA_WQE_WRITE_IMM, "write_imm" }, \
	{ VHCA_WQE_SEND, "send" }, \
	{ VHCA_WQE_SEND_IMM, "send_imm" }, \
	{ VHCA_WQE_READ, "read" }, \
	{ VHCA_WQE_COMPARE_SWAP, "compare_swap" }, \
	{ VHCA_WQE_FETCH_ADD, "fetch_add" }, \
	{ VHCA_WQE_LOCAL_INVALIDATE, "local_invalidate" }, \
	{ VHCA_WQE_BIND, "bind" }, \
	{ VHCA_WQE_SEND_INVALIDATE, "send_invalidate" }, \
	{ VHCA_WQE_FLUSH, "flush" }, \
	{ VHCA_WQE_ATOMIC_WRITE, "atomic_write" }, \
	{ VHCA_WQE_REGISTER, "register" })

#define vhca_show_eqe(value) __print_symbolic(value, \
	{ VHCA_EQE_NONE, "none" }, \
	{ VHCA_EQE_COMPLETION, "completion" }, \
	{ VHCA_EQE_CQ_ERROR, "cq_error" }, \
	{ VHCA_EQE_ESTABLISHED, "established" }, \
	{ VHCA_EQE_SQ_DRAINED, "sq_drained" }, \
	{ VHCA_EQE_QP_REQUEST_ERROR, "qp_request_error" }, \
	{ VHCA_EQE_QP_ACCESS_ERROR, "qp_access_error" }, \
	{ VHCA_EQE_QP_FATAL, "qp_fatal" }, \
	{ VHCA_EQE_LAST_WQE, "last_wqe" }, \
	{ VHCA_EQE_SRQ_LIMIT, "srq_limit" }, \
	{ VHCA_EQE_SRQ_ERROR, "srq_error" })

#endif
