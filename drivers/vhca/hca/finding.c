// SPDX-License-Identifier: GPL-2.0

#include <vhca/ring.h>

#include "finding.h"
#include "hca.h"
#include "owner.h"
#include "status.h"

static const char *const kinds[VHCA_FINDING_KINDS] = {
	[VHCA_FOUND_UNSIGNALED] = "send-queue-unsignaled",
	[VHCA_FOUND_CHANGED] = "send-buffer-changed",
	[VHCA_FOUND_BAD_KEY] = "bad-key",
	[VHCA_FOUND_OVERRUN] = "cq-overrun",
	[VHCA_FOUND_OVERPOSTED] = "queue-overposted",
	[VHCA_FOUND_OVERCOMMITTED] = "cq-overcommitted",
	[VHCA_FOUND_KEY_REFUSED] = "bad-key",
	[VHCA_FOUND_IN_USE] = "region-in-use",
	[VHCA_FOUND_AH_IN_USE] = "address-handle-in-use",
	[VHCA_FOUND_STRANDED] = "cqe-stranded",
	[VHCA_FOUND_EXHAUSTED] = "retries-exhausted",
	[VHCA_FOUND_BAD_MTU] = "bad-path-mtu",
	[VHCA_FOUND_STOCK] = "stock-provider",
};

static const char *const reasons[VHCA_REASONS] = {
	[VHCA_REASON_NONE] = "none",
	[VHCA_REASON_SIGNALED] = "signaled",
	[VHCA_REASON_UNSIGNALED] = "unsignaled",
	[VHCA_REASON_SEND] = "send",
	[VHCA_REASON_RECEIVE] = "receive",
	[VHCA_REASON_UNKNOWN] = "unknown",
	[VHCA_REASON_DEREGISTERED] = "deregistered",
	[VHCA_REASON_INVALID] = "invalid",
	[VHCA_REASON_FOREIGN_PD] = "foreign-pd",
	[VHCA_REASON_FOREIGN_QP] = "foreign-qp",
	[VHCA_REASON_RKEY_AS_LKEY] = "rkey-as-lkey",
	[VHCA_REASON_LKEY_AS_RKEY] = "lkey-as-rkey",
	[VHCA_REASON_MW_AS_LKEY] = "window-as-lkey",
	[VHCA_REASON_WRONG_KIND] = "wrong-kind",
	[VHCA_REASON_RIGHTS] = "rights",
	[VHCA_REASON_QP_RIGHTS] = "qp-rights",
	[VHCA_REASON_BEFORE_START] = "before-start",
	[VHCA_REASON_PAST_END] = "past-end",
	[VHCA_REASON_REFUSED] = "refused",
	[VHCA_REASON_PEER_MTU] = "peer-mtu",
	[VHCA_REASON_PORT_MTU] = "port-mtu",
	[VHCA_REASON_PACKET_LENGTH] = "packet-length",
};

static const char *const opcodes[VHCA_WQE_OPCODES] = {
	[VHCA_WQE_WRITE] = "write",
	[VHCA_WQE_WRITE_IMM] = "write-imm",
	[VHCA_WQE_SEND] = "send",
	[VHCA_WQE_SEND_IMM] = "send-imm",
	[VHCA_WQE_READ] = "read",
	[VHCA_WQE_COMPARE_SWAP] = "compare-swap",
	[VHCA_WQE_FETCH_ADD] = "fetch-add",
	[VHCA_WQE_LOCAL_INVALIDATE] = "invalidate",
	[VHCA_WQE_BIND] = "bind",
	[VHCA_WQE_SEND_INVALIDATE] = "send-invalidate",
	[VHCA_WQE_FLUSH] = "flush",
	[VHCA_WQE_ATOMIC_WRITE] = "atomic-write",
	[VHCA_WQE_REGISTER] = "register",
};

/* By the numbers of the bits. */
static const char *const rights[] = {
	"local-write", "remote-write", "remote-read", "remote-atomic", "mw-bind", [8] = "flush",
};

static const char *const feeders[VHCA_FEEDER_KINDS] = { "send", "recv", "srq" };

static const char *lookup(const char *const *names, size_t count, u32 number)
{
	return (number < count ? names[number] : NULL) ?: "none";
}

#define NAME(number, names...) lookup(names, ARRAY_SIZE(names), number)

int vhca_finding_kind(const char *name)
{
	return match_string(kinds, ARRAY_SIZE(kinds), name);
}

static void print_opcode(struct seq_buf *out, const struct vhca_finding *finding)
{
	seq_buf_printf(out, " opcode=%s", finding->opcode == VHCA_FINDING_RECV ? "recv" :
					  NAME(finding->opcode, opcodes));
}

static void print_key(struct seq_buf *out, const struct vhca_finding *finding)
{
	const typeof(finding->key) *key = &finding->key;

	print_opcode(out, finding);
	seq_buf_printf(out, " role=%s key=0x%x address=0x%llx length=%llu",
		       key->is_remote ? "rkey" : "lkey", key->key, key->address, key->length);
	seq_buf_printf(out, " region_address=0x%llx region_length=%llu excess=%llu missing=%s",
		       key->mr_address, key->mr_length, key->excess,
		       NAME(fls(key->missing) - 1, rights));
}

static void print_overrun(struct seq_buf *out, const struct vhca_finding *finding)
{
	const typeof(finding->overrun) *overrun = &finding->overrun;

	seq_buf_printf(out, " cq=%u depth=%u queues=%u capacity=%llu feeders=", finding->cqn,
		       overrun->depth, overrun->queues, overrun->capacity);
	for (u32 i = 0; i < min_t(u32, overrun->queues, VHCA_MAX_FEEDERS); i++)
		seq_buf_printf(out, "%s%u:%s:%u", i ? "," : "", overrun->feeders[i].qpn,
			       NAME(overrun->feeders[i].kind, feeders), overrun->feeders[i].depth);
}

static void print_details(struct seq_buf *out, const struct vhca_finding *finding)
{
	switch (finding->kind) {
	case VHCA_FOUND_UNSIGNALED:
		seq_buf_printf(out, " depth=%u", finding->queue.depth);
		break;
	case VHCA_FOUND_CHANGED:
		print_opcode(out, finding);
		seq_buf_printf(out, " address=0x%llx length=%u offset=%u span=%u",
			       finding->change.address, finding->change.length,
			       finding->change.offset, finding->change.span);
		break;
	case VHCA_FOUND_BAD_KEY:
	case VHCA_FOUND_KEY_REFUSED:
		print_key(out, finding);
		break;
	case VHCA_FOUND_OVERRUN:
		print_overrun(out, finding);
		break;
	case VHCA_FOUND_OVERCOMMITTED:
		seq_buf_printf(out, " cq=%u", finding->cqn);
		fallthrough;
	case VHCA_FOUND_OVERPOSTED:
		seq_buf_printf(out, " depth=%u outstanding=%u", finding->queue.depth,
			       finding->queue.outstanding);
		break;
	case VHCA_FOUND_IN_USE:
		seq_buf_printf(out, " key=0x%x", finding->key.key);
		break;
	case VHCA_FOUND_STRANDED:
		seq_buf_printf(out, " cq=%u unpolled=%u waited_ms=%u", finding->cqn,
			       finding->stranded.unpolled, finding->stranded.waited_ms);
		break;
	case VHCA_FOUND_EXHAUSTED:
	case VHCA_FOUND_BAD_MTU:
		print_opcode(out, finding);
		seq_buf_printf(out, " peer=%u ours=%u theirs=%u", finding->peer.qpn,
			       finding->peer.ours, finding->peer.theirs);
		break;
	}
}

static const char *vhca_finding_class(const struct vhca_finding *finding)
{
	if (finding->kind >= VHCA_FIRST_NOTE)
		return "note";
	return finding->kind >= VHCA_FIRST_HAZARD ? "hazard" : "violation";
}

void vhca_finding_print(struct seq_buf *out, u32 id, const struct vhca_finding *finding)
{
	struct vhca_owner_text room;

	seq_buf_printf(out, "finding id=%u name=%s class=%s count=%llu pid=%d owner=%s", id,
		       NAME(finding->kind, kinds), vhca_finding_class(finding), finding->count,
		       finding->owner.pid, vhca_owner_name(&finding->owner, &room));
	seq_buf_printf(out, " reason=%s qp=%u wr_id=0x%llx",
		       finding->kind == VHCA_FOUND_EXHAUSTED ? NAME(finding->reason, vhca_waits) :
							       NAME(finding->reason, reasons),
		       finding->qpn, finding->wr_id);
	print_details(out, finding);
	seq_buf_printf(out, "\n");
}
