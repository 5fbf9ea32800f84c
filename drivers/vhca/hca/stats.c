// SPDX-License-Identifier: GPL-2.0

#include "cmd.h"
#include "eq.h"
#include "stats.h"

/* The driver's own come after the device's. */
enum {
	STAT_INTERRUPTS = VHCA_COUNTERS,
	STAT_TASKLET_RUNS,
	STATS
};

static const struct rdma_stat_desc descriptions[STATS] = {
	[VHCA_COUNT_SEND_DOORBELLS].name = "send_doorbells",
	[VHCA_COUNT_REQUESTS].name = "requests",
	[VHCA_COUNT_BYTES].name = "bytes",
	[VHCA_COUNT_RETRIES].name = "retries",
	[VHCA_COUNT_RNR_RETRIES].name = "rnr_retries",
	[VHCA_COUNT_CQES].name = "cqes",
	[VHCA_COUNT_CQ_OVERRUNS].name = "cq_overruns",
	[VHCA_COUNT_CQ_ACCESS_ERRORS].name = "cq_access_errors",
	[VHCA_COUNT_EQES].name = "eqes",
	[VHCA_COUNT_EQ_DOORBELLS].name = "eq_doorbells",
	[VHCA_COUNT_EQ_FULL_DEFERRALS].name = "eq_full_deferrals",
	[VHCA_COUNT_DROPPED_NO_PEER].name = "dropped_no_peer",
	[VHCA_COUNT_DROPPED_NO_RECEIVE].name = "dropped_no_receive",
	[VHCA_COUNT_DROPPED_BAD_QKEY].name = "dropped_bad_qkey",
	[VHCA_COUNT_DROPPED_INVALID].name = "dropped_invalid",
	[VHCA_COUNT_DUPLICATES].name = "duplicate_requests",
	[VHCA_COUNT_OUT_OF_SEQUENCE].name = "out_of_sequence",
	[VHCA_COUNT_PACKETS_SENT].name = "packets_sent",
	[VHCA_COUNT_PACKETS_RECEIVED].name = "packets_received",
	[VHCA_COUNT_PAUSES].name = "send_pauses",
	[VHCA_COUNT_NO_ROUTE].name = "no_route",
	[VHCA_COUNT_BAD_LENGTH].name = "bad_length",
	[VHCA_COUNT_BAD_ICRC].name = "bad_icrc",
	[VHCA_COUNT_BAD_OPCODE].name = "bad_opcode",
	[VHCA_COUNT_BAD_PKEY].name = "bad_pkey",
	[VHCA_COUNT_BAD_QP].name = "bad_qp",
	[VHCA_COUNT_BAD_SOURCE].name = "bad_source",
	[VHCA_COUNT_CNPS].name = "cnps_received",
	[VHCA_COUNT_MMIO_WRITES].name = "mmio_writes",
	[STAT_INTERRUPTS].name = "interrupts",
	[STAT_TASKLET_RUNS].name = "tasklet_runs",
};

static struct rdma_hw_stats *vhca_alloc_hw_port_stats(struct ib_device *ibdev, u32 port)
{
	return rdma_alloc_hw_stats_struct(descriptions, STATS, RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

static int vhca_get_hw_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port,
			     int index)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_QUERY_COUNTERS };
	struct vhca_dev *dev = to_vhca(ibdev);
	int err = vhca_cmd(dev, &cmd);

	if (err)
		return err;

	memcpy(stats->value, cmd.counters, sizeof(cmd.counters));
	stats->value[STAT_INTERRUPTS] = 0;
	stats->value[STAT_TASKLET_RUNS] = 0;
	for (u32 eqn = 0; eqn < dev->caps.vectors; eqn++) {
		stats->value[STAT_INTERRUPTS] += READ_ONCE(dev->eqs[eqn].interrupts);
		stats->value[STAT_TASKLET_RUNS] += READ_ONCE(dev->eqs[eqn].tasklet_runs);
	}
	return STATS;
}

const struct ib_device_ops vhca_stats_ops = {
	.alloc_hw_port_stats = vhca_alloc_hw_port_stats,
	.get_hw_stats = vhca_get_hw_stats,
};
