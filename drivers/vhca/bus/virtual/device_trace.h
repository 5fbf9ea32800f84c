/* SPDX-License-Identifier: GPL-2.0 */
/* The device's tracepoints. */

#undef TRACE_SYSTEM
#define TRACE_SYSTEM vhca

#if !defined(_VHCA_DEVICE_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define _VHCA_DEVICE_TRACE_H

#include "names.h"

VHCA_WQE_NAMES(ENUM)
VHCA_EQE_NAMES(ENUM)

TRACE_EVENT(vhca_wqe,
	    TP_PROTO(u32 qpn, u32 index, const struct vhca_wqe_control *control, u32 length),
	    TP_ARGS(qpn, index, control, length),
	    TP_STRUCT__entry(__field(u64, wr_id)
			     __field(u32, qpn)
			     __field(u32, index)
			     __field(u32, opcode)
			     __field(u32, length)),
	    TP_fast_assign(__entry->wr_id = control->wr_id;
			   __entry->qpn = qpn;
			   __entry->index = index;
			   __entry->opcode = control->opcode;
			   __entry->length = length;),
	    TP_printk("qpn=%u index=%u wr_id=%#llx opcode=%s length=%u",
		      __entry->qpn, __entry->index, __entry->wr_id,
		      vhca_trace_name(__entry->opcode, VHCA_WQE_NAMES), __entry->length));

TRACE_EVENT(vhca_cqe,
	    TP_PROTO(u32 cqn, u32 index, const struct vhca_cqe *cqe),
	    TP_ARGS(cqn, index, cqe),
	    TP_STRUCT__entry(__field(u64, wr_id)
			     __field(u32, cqn)
			     __field(u32, index)
			     __field(u32, qpn)
			     __field(u32, status)
			     __field(bool, is_recv)),
	    TP_fast_assign(__entry->wr_id = cqe->wr_id;
			   __entry->cqn = cqn;
			   __entry->index = index;
			   __entry->qpn = cqe->qpn;
			   __entry->status = cqe->status;
			   __entry->is_recv = cqe->is_receive;),
	    TP_printk("cqn=%u index=%u qpn=%u queue=%s wr_id=%#llx status=%u",
		      __entry->cqn, __entry->index, __entry->qpn,
		      __entry->is_recv ? "recv" : "send", __entry->wr_id, __entry->status));

TRACE_EVENT(vhca_eqe_write,
	    TP_PROTO(u32 eqn, u32 index, u8 type, u32 object),
	    TP_ARGS(eqn, index, type, object),
	    TP_STRUCT__entry(__field(u32, eqn)
			     __field(u32, index)
			     __field(u32, object)
			     __field(u8, type)),
	    TP_fast_assign(__entry->eqn = eqn;
			   __entry->index = index;
			   __entry->object = object;
			   __entry->type = type;),
	    TP_printk("eqn=%u index=%u type=%s object=%u", __entry->eqn, __entry->index,
		      vhca_trace_name(__entry->type, VHCA_EQE_NAMES), __entry->object));

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE device_trace
#include <trace/define_trace.h>
