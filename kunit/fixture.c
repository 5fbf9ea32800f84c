// SPDX-License-Identifier: GPL-2.0

#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <vhca/pci.h>

#include "bus/virtual/virtual.h"
#include "fixture.h"

#define VIRTUAL_NAME "vhca_kunit"
#define FUNCTION_NAME "vhca0"

KUNIT_DEFINE_ACTION_WRAPPER(unregister_action, ib_unregister_device_and_put, struct ib_device *);
KUNIT_DEFINE_ACTION_WRAPPER(dealloc_pd_action, ib_dealloc_pd, struct ib_pd *);
KUNIT_DEFINE_ACTION_WRAPPER(dereg_mr_action, ib_dereg_mr, struct ib_mr *);
KUNIT_DEFINE_ACTION_WRAPPER(destroy_cq_action, ib_destroy_cq, struct ib_cq *);
KUNIT_DEFINE_ACTION_WRAPPER(free_cq_action, ib_free_cq, struct ib_cq *);
KUNIT_DEFINE_ACTION_WRAPPER(stop_thread_action, kthread_stop, struct task_struct *);

static struct ib_device *shared_device;

void add_cleanup(struct kunit *test, kunit_action_t *action, void *object)
{
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, object);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, action, object), 0);
}

void *allocate(struct kunit *test, size_t size)
{
	void *memory = kunit_kzalloc(test, size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, memory);
	return memory;
}

struct ib_pd *make_pd(struct kunit *test)
{
	struct ib_pd *pd = ib_alloc_pd(((struct fixture *)test->priv)->ibdev, 0);

	add_cleanup(test, dealloc_pd_action, pd);
	return pd;
}

/* In a guest with a PCI function, the tests use that function. */
static struct ib_device *add_device(void)
{
	struct pci_dev *function = pci_get_device(VHCA_PCI_VENDOR, VHCA_PCI_DEVICE, NULL);
	int err = function ? device_reprobe(&function->dev) : vhca_virtual_add(VIRTUAL_NAME, NULL);
	const char *name = function ? FUNCTION_NAME : VIRTUAL_NAME;

	pci_dev_put(function);
	return err ? NULL : ib_device_get_by_name(name, RDMA_DRIVER_RXE);
}

/* A device joins its class after ib_core has asked about its port, and before any client has. */
static int hide_management(struct device *device)
{
	struct ib_device *ibdev = container_of(device, struct ib_core_device, dev)->owner;

	if (!strcmp(dev_name(device), ibdev->dma_device ? FUNCTION_NAME : VIRTUAL_NAME))
		ibdev->port_data[VHCA_PORT].immutable.core_cap_flags &=
			~(RDMA_CORE_CAP_IB_MAD | RDMA_CORE_CAP_IB_CM);
	return 0;
}

static struct ib_device *add_unmanaged_device(void)
{
	static struct class_interface watcher = { .add_dev = hide_management };
	struct ib_device *ibdev;

	/* ib_core does not export its class. */
	if (!watcher.class) {
		ibdev = add_device();
		if (!ibdev)
			return NULL;
		watcher.class = ibdev->dev.class;
		ib_unregister_device_and_put(ibdev);
	}

	if (class_interface_register(&watcher))
		return NULL;
	ibdev = add_device();
	class_interface_unregister(&watcher);
	return ibdev;
}

int add_shared_device(struct kunit_suite *suite)
{
	shared_device = add_unmanaged_device();
	return shared_device ? 0 : -ENODEV;
}

void remove_shared_device(struct kunit_suite *suite)
{
	ib_unregister_device_and_put(shared_device);
	shared_device = NULL;
}

static int set_up(struct kunit *test, struct ib_device *(*add)(void))
{
	const enum ib_qp_type *qp_type = test->param_value;
	struct fixture *f = allocate(test, sizeof(*f));

	test->priv = f;
	f->qp_type = qp_type ? *qp_type : IB_QPT_RC;
	f->ibdev = shared_device ?: add();
	if (!shared_device)
		add_cleanup(test, unregister_action, f->ibdev);
	f->dev = vhca_to_dev(f->ibdev);
	for (int which = 0; which < VHCA_COUNTERS; which++)
		f->counted_before[which] = counter(test, which);
	for (int setting = 0; setting < VHCA_SETTINGS; setting++)
		set(test, setting, 0);
	f->pd = make_pd(test);

	/* What IB_PD_UNSAFE_GLOBAL_RKEY would give, without its warning in the log. */
	f->mr = f->ibdev->ops.get_dma_mr(f->pd, ALL_RIGHTS);
	add_cleanup(test, dereg_mr_action, f->mr);
	f->mr->device = f->ibdev;
	f->mr->pd = f->pd;
	atomic_inc(&f->pd->usecnt);
	return 0;
}

int fixture_init(struct kunit *test)
{
	return set_up(test, add_unmanaged_device);
}

int fixture_init_with_mad_layer(struct kunit *test)
{
	return set_up(test, add_device);
}

u64 counter(struct kunit *test, enum vhca_counter which)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_QUERY_COUNTERS };
	struct fixture *f = test->priv;

	KUNIT_ASSERT_EQ(test, vhca_cmd(f->dev, &cmd), 0);
	return cmd.counters[which] - f->counted_before[which];
}

void set(struct kunit *test, enum vhca_setting setting, u32 value)
{
	struct vhca_command cmd = {
		.opcode = VHCA_CMD_SET_SETTING,
		.object = setting,
		.value = value,
	};
	struct fixture *f = test->priv;

	KUNIT_ASSERT_EQ(test, vhca_cmd(f->dev, &cmd), 0);
}

/* Static, since a tasklet may still be reading the copy after unpatch_bus(). */
static struct {
	struct vhca_bus *bus;
	const struct vhca_bus_ops *real;
	struct vhca_bus_ops copy;
} patch;

static void end_patch(void *bus)
{
	((struct vhca_bus *)bus)->ops = patch.real;
}

struct vhca_bus_ops *patch_bus(struct kunit *test)
{
	struct vhca_bus *bus = ((struct fixture *)test->priv)->dev->bus;

	KUNIT_ASSERT_PTR_NE(test, bus->ops, &patch.copy);
	patch = (typeof(patch)) { bus, bus->ops, *bus->ops };
	add_cleanup(test, end_patch, bus);
	bus->ops = &patch.copy;
	return &patch.copy;
}

void unpatch_bus(void)
{
	end_patch(patch.bus);
}

const struct vhca_bus_ops *real_bus_ops(void)
{
	return patch.real;
}

static struct {
	enum vhca_opcode opcode;
	void (*step)(void *data);
	void *data;
} command_hook;

static int exec_then_step(struct vhca_bus *bus, struct vhca_command *cmd)
{
	int err = patch.real->exec(bus, cmd);

	if (cmd->opcode == command_hook.opcode) {
		unpatch_bus();
		command_hook.step(command_hook.data);
	}
	return err;
}

void after_command(struct kunit *test, enum vhca_opcode opcode, void (*step)(void *data),
		   void *data)
{
	command_hook = (typeof(command_hook)) { opcode, step, data };
	patch_bus(test)->exec = exec_then_step;
}

static int exec_ignoring_bad_objects(struct vhca_bus *bus, struct vhca_command *cmd)
{
	int err = real_bus_ops()->exec(bus, cmd);

	if (cmd->status == VHCA_BAD_OBJECT)
		cmd->status = VHCA_OK;
	return err;
}

void ignore_bad_objects(struct kunit *test)
{
	patch_bus(test)->exec = exec_ignoring_bad_objects;
}

void run_on_cpu(struct kunit *test, int cpu)
{
	KUNIT_ASSERT_EQ(test, set_cpus_allowed_ptr(current, cpumask_of(cpu)), 0);
}

struct task_struct *spawn_thread(struct kunit *test, int (*run)(void *data), void *data, int cpu)
{
	struct task_struct *thread = kthread_run_on_cpu(run, data, cpu, "vhca_kunit/%u");

	add_cleanup(test, stop_thread_action, thread);
	return thread;
}

void stop_thread(struct kunit *test, struct task_struct *thread)
{
	kunit_release_action(test, stop_thread_action, thread);
}

static void cq_completion(struct ib_cq *ibcq, void *context)
{
	struct test_cq *cq = context;

	if (cq->on_event)
		cq->on_event(cq);
	/* Fully ordered: who sees the count also sees what on_event() did. */
	atomic_inc_return(&cq->events);
}

static void cq_error(struct ib_event *event, void *context)
{
	struct test_cq *cq = context;

	if (event->event == IB_EVENT_CQ_ERR && event->element.cq == cq->ibcq)
		atomic_inc(&cq->errors);
}

struct test_cq *make_cq(struct kunit *test, int entries)
{
	struct ib_cq_init_attr attr = { .cqe = entries };
	struct test_cq *cq = allocate(test, sizeof(*cq));
	struct fixture *f = test->priv;

	cq->ibcq = ib_create_cq(f->ibdev, cq_completion, cq_error, cq, &attr);
	add_cleanup(test, destroy_cq_action, cq->ibcq);
	return cq;
}

void destroy_cq(struct kunit *test, struct test_cq *cq)
{
	kunit_release_action(test, destroy_cq_action, cq->ibcq);
}

struct ib_cq *alloc_core_cq(struct kunit *test, int entries, enum ib_poll_context context)
{
	struct fixture *f = test->priv;
	struct ib_cq *cq = ib_alloc_cq(f->ibdev, NULL, entries, 0, context);

	add_cleanup(test, free_cq_action, cq);
	return cq;
}

void free_core_cq(struct kunit *test, struct ib_cq *cq)
{
	kunit_release_action(test, free_cq_action, cq);
}

/* The CQ's one CQE is never polled. With its QP number cleared, it survives the QP's purge. */
struct test_cq *make_firing_cq(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 1);
	struct test_qp *qp = make_loop(test, cq->ibcq, 1);
	struct vhca_cqe *cqe = vhca_ring_entry(&vhca_to_cq(cq->ibcq)->ring, 0);

	set(test, VHCA_SET_ARM_FIRES_ON_UNPOLLED, 1);
	write_cqe(test, qp, 0);
	cqe->qpn = 0;
	destroy_qp(test, qp);
	return cq;
}

struct ib_wc expect_wc(struct kunit *test, struct test_cq *cq, u64 wr_id, enum ib_wc_status status)
{
	struct ib_wc wc;

	WAIT_UNTIL(test, ib_poll_cq(cq->ibcq, 1, &wc) == 1);
	KUNIT_EXPECT_EQ(test, wc.wr_id, wr_id);
	KUNIT_EXPECT_EQ_MSG(test, wc.status, status, "wr_id %llu", wr_id);
	return wc;
}

void expect_empty(struct kunit *test, struct test_cq *cq)
{
	struct ib_wc wc;

	KUNIT_EXPECT_EQ(test, ib_poll_cq(cq->ibcq, 1, &wc), 0);
}

MODULE_DESCRIPTION("KUnit tests of vhca");
MODULE_IMPORT_NS(EXPORTED_FOR_KUNIT_TESTING);
MODULE_LICENSE("GPL");
