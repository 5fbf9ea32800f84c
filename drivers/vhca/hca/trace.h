/* SPDX-License-Identifier: GPL-2.0 */
/* The driver's tracepoints. */

#undef TRACE_SYSTEM
#define TRACE_SYSTEM vhca

#if !defined(_VHCA_HCA_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define _VHCA_HCA_TRACE_H

#include "names.h"

/* device_trace.h defines the EQE types, for the whole module. */
VHCA_DOORBELL_NAMES(ENUM)

TRACE_EVENT(vhca_doorbell,
	    TP_PROTO(u32 dev, u32 kind, u32 object, u32 index),
	    TP_ARGS(dev, kind, object, index),
	    TP_STRUCT__entry(__field(u32, dev)
			     __field(u32, kind)
			     __field(u32, object)
			     __field(u32, index)),
	    TP_fast_assign(__entry->dev = dev;
			   __entry->kind = kind;
			   __entry->object = object;
			   __entry->index = index;),
	    TP_printk("dev=%u kind=%s object=%u index=%u", __entry->dev,
		      vhca_trace_name(__entry->kind, VHCA_DOORBELL_NAMES), __entry->object,
		      __entry->index));

TRACE_EVENT(vhca_irq,
	    TP_PROTO(u32 dev, u32 eqn),
	    TP_ARGS(dev, eqn),
	    TP_STRUCT__entry(__field(u32, dev)
			     __field(u32, eqn)),
	    TP_fast_assign(__entry->dev = dev;
			   __entry->eqn = eqn;),
	    TP_printk("dev=%u eqn=%u", __entry->dev, __entry->eqn));

TRACE_EVENT(vhca_eqe_read,
	    TP_PROTO(u32 eqn, u32 index, const struct vhca_eqe *eqe),
	    TP_ARGS(eqn, index, eqe),
	    TP_STRUCT__entry(__field(u32, eqn)
			     __field(u32, index)
			     __field(u32, object)
			     __field(u8, type)
			     __field(u8, syndrome)),
	    TP_fast_assign(__entry->eqn = eqn;
			   __entry->index = index;
			   __entry->object = eqe->object;
			   __entry->type = eqe->type;
			   __entry->syndrome = eqe->syndrome;),
	    TP_printk("eqn=%u index=%u type=%s object=%u syndrome=%u", __entry->eqn, __entry->index,
		      vhca_trace_name(__entry->type, VHCA_EQE_NAMES), __entry->object,
		      __entry->syndrome));

TRACE_EVENT(vhca_cq_handler,
	    TP_PROTO(u32 dev, u32 cqn, void *handler),
	    TP_ARGS(dev, cqn, handler),
	    TP_STRUCT__entry(__field(void *, handler)
			     __field(u32, dev)
			     __field(u32, cqn)),
	    TP_fast_assign(__entry->handler = handler;
			   __entry->dev = dev;
			   __entry->cqn = cqn;),
	    TP_printk("dev=%u cqn=%u handler=%ps", __entry->dev, __entry->cqn, __entry->handler));

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH hca
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
