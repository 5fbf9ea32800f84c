/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The driver's state for one device, and the commands and doorbells that reach the device.
 *
 * Calls go one way: from driver.c through debugfs/ and verbs/ to the other files of this folder.
 *
 * Lock order:
 *
 *	qp->mutex		modifying a QP, and a user QP's doorbell; under dev->flush_mutex
 *	 cq->mutex, srq->mutex	resizing
 *	  dev->cmd_mutex	also under ib_core's GID table lock, debugfs.check_mutex,
 *				and dev->port_mutex, which in turn is under
 *				faults.mutex or the RTNL with driver.c's devices_mutex
 *	    eq->lock		irqsave; asynchronous handlers run under it
 *	      cq->lock		irqsave
 *	        wq->lock	irqsave; only an SRQ's is ever under a CQ's
 *
 * Lifetimes: interrupt handlers and poll find CQs, QPs and SRQs by number, and take no reference.
 * Destroying an object therefore has three steps. The device stops it; the EQEs and CQEs that name
 * it are removed, which waits for anyone who is reading them; and last its number is freed.
 */

#ifndef _VHCA_HCA_H
#define _VHCA_HCA_H

#include <linux/hashtable.h>
#include <linux/string_helpers.h>
#include <linux/xarray.h>
#include <rdma/ib_verbs.h>
#include <vhca/user.h>

#include "bus/bus.h"
#include "compat.h"
#include "trace.h"

#define VHCA_GSI_QPN 1
#define VHCA_PORT 1

/* Limits that can be lowered, to imitate a smaller adapter. Existing objects keep their sizes. */
enum vhca_limit {
	VHCA_LIMIT_QP,
	VHCA_LIMIT_QP_WR,
	VHCA_LIMIT_CQE,
	VHCA_LIMIT_SGE,
	VHCA_LIMIT_INLINE,
	VHCA_LIMIT_RD_ATOM,
	VHCA_LIMIT_MTU,
	VHCA_LIMITS
};

struct vhca_limits {
	struct vhca_limit_range {
		u32 least;
		u32 greatest;	/* also the default */
	} range[VHCA_LIMITS];
	struct mutex mutex;	/* for writing @value, and its copies in the QP quota and ib_core */
	u32 value[VHCA_LIMITS];

	spinlock_t shortage_lock;	/* for the latest shortage, and the thread that met it */
	struct vhca_user_shortage shortage;
	pid_t shortage_thread;
};

enum vhca_quota_kind {
	VHCA_QUOTA_PD,
	VHCA_QUOTA_KEY,
	VHCA_QUOTA_AH,
	VHCA_QUOTA_CQ,
	VHCA_QUOTA_QP,
	VHCA_QUOTA_SRQ,
	VHCA_QUOTAS
};

/*
 * How many objects of one kind all processes together may have; this is the advertised maximum.
 * The device has more, in reserve for the kernel. Otherwise a process could keep the connection
 * manager from answering, and storage from reconnecting.
 */
struct vhca_quota {
	u32 limit;
	atomic_t used;
};

/* The driver's own kind of fault: creating an object fails. @value is an enum vhca_quota_kind. */
#define VHCA_FAULT_CREATE VHCA_FAULT_KINDS

struct vhca_faults {
	struct mutex mutex;		/* for changing any member; outside port_mutex */
	u32 last_id;
	u32 ids[VHCA_MAX_FAULTS];	/* 0 for a free slot */

	bool fails_creations;		/* a slot has a VHCA_FAULT_CREATE; read without a lock */
	spinlock_t lock;		/* irqsave, for @slots */
	struct vhca_fault slots[VHCA_MAX_FAULTS];
};

struct vhca_debugfs {
	struct dentry *dir;
	struct vhca_setting_file {
		struct vhca_dev *dev;
		u32 number;		/* a setting, or VHCA_SETTINGS plus a limit */
	} settings[VHCA_SETTINGS + VHCA_LIMITS];

	struct mutex error_mutex;	/* for @last_error */
	char last_error[256];

	struct mutex check_mutex;	/* for all use of the file "check" */
	bool is_removed;		/* that file can stay open after the device goes */
};

struct vhca_dev {
	struct ib_device ibdev;
	struct vhca_bus *bus;
	struct mutex cmd_mutex;		/* one command at a time */
	struct vhca_caps caps;
	struct vhca_eq *eqs;		/* one for each vector */

	struct vhca_quota quotas[VHCA_QUOTAS];
	struct vhca_limits limits;
	struct xarray pds;
	struct xarray cqs;
	struct xarray qps;
	struct xarray srqs;
	struct xarray mrs;		/* MWs too; only a paged MR has an entry: see paging.c */
	struct xarray ahs;		/* of the stock provider */
	struct ida counter_sets;
	u32 next_pdn;
	u32 next_qpn;
	u32 next_mr;
	u32 freed_mr;			/* under the lock of @mrs */
	u32 next_stock_ah;
	atomic_t last_ah;

	struct mutex port_mutex;	/* for writing @link_up, @health and @mtu */
	bool link_up;
	u32 times_down;
	u32 health;			/* enum vhca_health */
	enum ib_mtu mtu;
	struct work_struct health_work;
	bool shows_netdev;		/* get_netdev() gives ib_core the netdev */
	struct list_head mcast_groups;

	spinlock_t checks_lock;		/* irqsave and innermost; see check.h */
	struct list_head checks;
	wait_queue_head_t log_room;
	u32 next_check;
	bool check_running;		/* any */
	u32 check_traps;		/* of all checks together */
	DECLARE_HASHTABLE(stacks, 6);	/* see stack.c; added to under checks_lock */
	u32 stack_count;
	struct vhca_faults faults;
	struct vhca_debugfs debugfs;

	struct mutex flush_mutex;	/* keeps a QP in @qps during its software flush */
	struct delayed_work flush_work;

	struct list_head link;
	struct work_struct free_work;
};

static inline struct vhca_dev *vhca_to_dev(struct ib_device *ibdev)
{
	return container_of(ibdev, struct vhca_dev, ibdev);
}

/* Only the CPU that has written to persistent memory can write its caches back. */
static inline bool vhca_can_persist(const struct vhca_dev *dev)
{
	return VHCA_HAS_PLACEMENT && IS_ENABLED(CONFIG_ARCH_HAS_PMEM_API) && !dev->ibdev.dma_device;
}

void vhca_driver_stop_leaked(struct vhca_dev *dev);

int vhca_cmd(struct vhca_dev *dev, struct vhca_command *cmd);
int vhca_cmd_unless_lost(struct vhca_dev *dev, struct vhca_command *cmd);
int vhca_cmd_destroy(struct vhca_dev *dev, enum vhca_opcode opcode, u32 object);
void vhca_cmd_flush_doorbells(struct vhca_dev *dev);

static inline void vhca_doorbell(struct vhca_dev *dev, enum vhca_doorbell kind, u32 object,
				 u32 index)
{
	trace_vhca_doorbell(dev->ibdev.index, kind, object, index);
	dev->bus->ops->ring(dev->bus, kind, object, index);
}

void vhca_limit_init(struct vhca_dev *dev);
void vhca_limit_reset(struct vhca_dev *dev);
int vhca_limit_set(struct vhca_dev *dev, enum vhca_limit limit, u32 value);
void vhca_limit_advertise(struct vhca_dev *dev, struct ib_device_attr *attr);
u32 vhca_limit_grant(const struct vhca_dev *dev, enum vhca_limit limit, u32 asked, u32 available);
void vhca_limit_note_shortage(struct vhca_dev *dev, enum vhca_shortage_cause cause, u32 value);
struct vhca_user_shortage vhca_limit_take_shortage(struct vhca_dev *dev);
bool vhca_limit_charge(struct vhca_dev *dev, enum vhca_quota_kind kind, bool is_user);
void vhca_limit_uncharge(struct vhca_dev *dev, enum vhca_quota_kind kind, bool is_user);

static inline u32 vhca_limit(const struct vhca_dev *dev, enum vhca_limit limit)
{
	return READ_ONCE(dev->limits.value[limit]);
}

bool vhca_fault_fails_creation(struct vhca_dev *dev, enum vhca_quota_kind object);
struct vhca_fault vhca_fault_query(struct vhca_dev *dev, u32 slot);
int vhca_fault_add(struct vhca_dev *dev, const struct vhca_fault *fault);
int vhca_fault_clear(struct vhca_dev *dev, u32 id);
int vhca_fault_restore_port(struct vhca_dev *dev);

/*
 * A process chooses its own name. Escaped, any name is one word that is safe in a terminal. Returns
 * the length of that word, which is not terminated, and has up to four bytes for each of @name.
 */
static inline int vhca_escape_name(const char name[TASK_COMM_LEN], char *word)
{
	return string_escape_mem(name, strnlen(name, TASK_COMM_LEN), word, 4 * TASK_COMM_LEN,
				 ESCAPE_HEX | ESCAPE_NAP | ESCAPE_APPEND, " \\\"");
}

#define VHCA_NO_TRAP U64_MAX

u32 vhca_check_of_current(struct vhca_dev *dev);
void vhca_check_report_waits(struct vhca_dev *dev, struct ib_udata *udata);
u64 vhca_check_count_trapped(struct vhca_dev *dev);
void vhca_check_raise_trap(struct vhca_dev *dev, u64 before);

static inline bool vhca_check_is_running(const struct vhca_dev *dev)
{
	return IS_ENABLED(CONFIG_VHCA_CHECK) && unlikely(READ_ONCE(dev->check_running));
}

/*
 * vhca_check_trap_begin() and vhca_check_trap_end() enclose a process's system call. The process
 * gets a SIGTRAP if the call led to a finding of a kind in dev->check_traps.
 */
static inline u64 vhca_check_trap_begin(struct vhca_dev *dev)
{
	if (IS_ENABLED(CONFIG_VHCA_CHECK) && unlikely(READ_ONCE(dev->check_traps)))
		return vhca_check_count_trapped(dev);
	return VHCA_NO_TRAP;
}

static inline void vhca_check_trap_end(struct vhca_dev *dev, u64 before)
{
	if (IS_ENABLED(CONFIG_VHCA_CHECK) && unlikely(before != VHCA_NO_TRAP))
		vhca_check_raise_trap(dev, before);
}

#endif
