/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Names for the contract's numbers, for the tracepoints of both halves. Each
 * list expands to arguments of __print_symbolic(), or, with another macro, to
 * the TRACE_DEFINE_ENUM() lines that let perf and trace-cmd resolve them.
 */

#ifndef _VHCA_TRACE_NAMES_H
#define _VHCA_TRACE_NAMES_H

#include <vhca/doorbell.h>
#include <vhca/event.h>
#include <vhca/ring.h>

#define VHCA_DOORBELL_NAMES(X)				\
	X(VHCA_DB_SEND, "send")				\
	X(VHCA_DB_SEND_NOW, "send_now")			\
	X(VHCA_DB_RECV, "recv")				\
	X(VHCA_DB_ARM_NEXT, "arm_next")			\
	X(VHCA_DB_ARM_SOLICITED, "arm_solicited")	\
	X(VHCA_DB_EQ_UPDATE, "eq_update")		\
	X(VHCA_DB_EQ_ARM, "eq_arm")

#define VHCA_WQE_NAMES(X)				\
	X(VHCA_WQE_WRITE, "write")			\
	X(VHCA_WQE_WRITE_IMM, "write_imm")		\
	X(VHCA_WQE_SEND, "send")			\
	X(VHCA_WQE_SEND_IMM, "send_imm")		\
	X(VHCA_WQE_READ, "read")			\
	X(VHCA_WQE_COMPARE_SWAP, "compare_swap")	\
	X(VHCA_WQE_FETCH_ADD, "fetch_add")

#define VHCA_EQE_NAMES(X)				\
	X(VHCA_EQE_NONE, "none")			\
	X(VHCA_EQE_COMPLETION, "completion")		\
	X(VHCA_EQE_CQ_ERROR, "cq_error")		\
	X(VHCA_EQE_ESTABLISHED, "established")		\
	X(VHCA_EQE_SQ_DRAINED, "sq_drained")		\
	X(VHCA_EQE_QP_REQUEST_ERROR, "qp_request_error") \
	X(VHCA_EQE_QP_ACCESS_ERROR, "qp_access_error")	\
	X(VHCA_EQE_QP_FATAL, "qp_fatal")

#define VHCA_TRACE_ENUM(value, name) TRACE_DEFINE_ENUM(value);
#define VHCA_TRACE_SYMBOL(value, name) { value, name },
#define vhca_trace_name(value, names) \
	__print_symbolic(value, names(VHCA_TRACE_SYMBOL) { -1, "" })

#endif
