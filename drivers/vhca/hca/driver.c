// SPDX-License-Identifier: GPL-2.0
/* The driver's entry points: bringing a device up, registering it with ib_core, and removing it. */

#include <linux/if_vlan.h>
#include <linux/module.h>
#include <linux/rtnetlink.h>
#include <net/addrconf.h>

#include "debugfs/debugfs.h"
#include "paging.h"
#include "stack.h"
#include "verbs/verbs.h"

/* A locally administered OUI, which no vendor has. */
#define VHCA_VENDOR_ID 0x027668
#define RXE_UVERBS_ABI 2

/*
 * Each device on this list holds a reference to its struct device, and stays until no thread runs
 * this module's code on its behalf. The mutex nests inside the RTNL.
 */
static LIST_HEAD(devices);
static DEFINE_MUTEX(devices_mutex);
static struct workqueue_struct *free_wq;

#define PAGED_UD (IB_ODP_SUPPORT_SEND | IB_ODP_SUPPORT_RECV | IB_ODP_SUPPORT_SRQ_RECV)
#define PAGED_UC (PAGED_UD | IB_ODP_SUPPORT_WRITE)
#define PAGED_RC (PAGED_UC | IB_ODP_SUPPORT_READ | IB_ODP_SUPPORT_ATOMIC | VHCA_PAGED_PLACEMENT)

static const struct ib_odp_caps paging_caps = {
	.general_caps = IB_ODP_SUPPORT | IB_ODP_SUPPORT_IMPLICIT,
	.per_transport_caps = {
		.rc_odp_caps = PAGED_RC,
		.uc_odp_caps = PAGED_UC,
		.ud_odp_caps = PAGED_UD,
	},
};

static int vhca_driver_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
				    struct ib_udata *udata)
{
	const struct vhca_quota *quotas = vhca_to_dev(ibdev)->quotas;

	*attr = (struct ib_device_attr) {
		.sys_image_guid = ibdev->node_guid,
		.vendor_id = VHCA_VENDOR_ID,
		.vendor_part_id = 1,
		.device_cap_flags = IB_DEVICE_RC_RNR_NAK_GEN | IB_DEVICE_PORT_ACTIVE_EVENT |
				    IB_DEVICE_SYS_IMAGE_GUID | IB_DEVICE_CURR_QP_STATE_MOD |
				    IB_DEVICE_SRQ_RESIZE | IB_DEVICE_MEM_MGT_EXTENSIONS |
				    IB_DEVICE_MEM_WINDOW | IB_DEVICE_MEM_WINDOW_TYPE_2B |
				    VHCA_CAP_FLUSH_ATOMIC_WRITE,
		.kernel_cap_flags = IBK_ALLOW_USER_UNREG,
		.max_mr_size = U64_MAX,
		.page_size_cap = VHCA_PAGE_SIZES,
		.max_pd = quotas[VHCA_QUOTA_PD].limit,
		.max_mr = quotas[VHCA_QUOTA_KEY].limit,
		.max_mw = quotas[VHCA_QUOTA_KEY].limit,
		.max_fast_reg_page_list_len = VHCA_MAX_FAST_PAGES,
		.max_ah = quotas[VHCA_QUOTA_AH].limit,
		.max_srq = quotas[VHCA_QUOTA_SRQ].limit,
		.max_mcast_grp = VHCA_MAX_MCAST_GROUPS,
		.max_mcast_qp_attach = VHCA_MAX_MCAST_QPS,
		.max_total_mcast_qp_attach = VHCA_MAX_MCAST_GROUPS * VHCA_MAX_MCAST_QPS,
		.max_cq = quotas[VHCA_QUOTA_CQ].limit,
		.atomic_cap = IB_ATOMIC_HCA,
		.max_pkeys = 1,
	};
	if (vhca_can_persist(vhca_to_dev(ibdev)))
		attr->device_cap_flags |= IB_DEVICE_FLUSH_PERSISTENT;
	if (VHCA_HAS_PAGING) {
		attr->kernel_cap_flags |= IBK_ON_DEMAND_PAGING;
		attr->odp_caps = paging_caps;
	}
	vhca_limit_advertise(vhca_to_dev(ibdev), attr);
	return 0;
}

static int vhca_driver_alloc_ucontext(struct ib_ucontext *ibcontext, struct ib_udata *udata)
{
	struct vhca_ucontext *context = vhca_to_ucontext(ibcontext);

	context->uar = vhca_uar_create();
	return context->uar ? 0 : -ENOMEM;
}

static void vhca_driver_dealloc_ucontext(struct ib_ucontext *context)
{
	vhca_uar_destroy(vhca_to_ucontext(context)->uar);
}

/* Nothing to undo. But only with this operation can a device be removed while it is open. */
static void vhca_driver_disassociate_ucontext(struct ib_ucontext *context)
{
}

/* Updates the devices on @netdev after a change of it, or removes them if it is going. */
static void vhca_driver_follow_netdev(struct net_device *netdev)
{
	struct vhca_dev *dev;

	mutex_lock(&devices_mutex);
	list_for_each_entry(dev, &devices, link) {
		if (!dev->bus || dev->bus->netdev != netdev || !ib_device_try_get(&dev->ibdev))
			continue;
		if (netdev->reg_state == NETREG_REGISTERED) {
			vhca_port_follow_netdev(dev);
			vhca_mcast_follow_netdev(dev);
		} else {
			ib_unregister_device_queued(&dev->ibdev);
		}
		ib_device_put(&dev->ibdev);
	}
	mutex_unlock(&devices_mutex);
}

/* Called at registration, and after a move to another namespace, which makes a new GSI QP. */
static int vhca_driver_enable(struct ib_device *ibdev)
{
	struct vhca_dev *dev = vhca_to_dev(ibdev);

	vhca_limit_reset(dev);
	vhca_debugfs_add(dev);
	vhca_port_show_netdev(dev);
	/* Catch up on the events that were dropped while ib_device_try_get() failed. */
	vhca_port_follow_health(dev);
	rtnl_lock();
	vhca_driver_follow_netdev(dev->bus->netdev);
	rtnl_unlock();
	return 0;
}

static void vhca_driver_release_bus(struct vhca_dev *dev)
{
	struct vhca_bus *bus = dev->bus;

	mutex_lock(&devices_mutex);
	dev->bus = NULL;
	mutex_unlock(&devices_mutex);
	bus->ops->release(bus);
}

/* What a kernel consumer has leaked would go on writing to the EQs, or calling the driver. */
void vhca_driver_stop_leaked(struct vhca_dev *dev)
{
	unsigned long number;
	struct vhca_qp *qp;
	struct vhca_cq *cq;

	mutex_lock(&dev->flush_mutex);
	xa_for_each(&dev->qps, number, qp) {
		vhca_cmd_destroy(dev, VHCA_CMD_DESTROY_QP, number);
		vhca_qp_stop_events(qp);
	}
	xa_destroy(&dev->qps);
	mutex_unlock(&dev->flush_mutex);
	xa_for_each(&dev->cqs, number, cq)
		vhca_cmd_destroy(dev, VHCA_CMD_DESTROY_CQ, number);
	if (VHCA_HAS_PAGING)
		vhca_paging_stop_leaked(dev);
}
EXPORT_SYMBOL_IF_KUNIT(vhca_driver_stop_leaked);

/*
 * Every removal ends here: "rdma link delete", unregistering the netdev, unloading this module, and
 * unloading rdma_rxe, which removes all devices that have its driver id.
 */
static void vhca_driver_dealloc(struct ib_device *ibdev)
{
	struct vhca_dev *dev = vhca_to_dev(ibdev);

	vhca_debugfs_remove(dev);
	vhca_mcast_free_leaked(dev);
	vhca_driver_stop_leaked(dev);
	if (dev->eqs)
		vhca_eq_destroy_all(dev);
	vhca_driver_release_bus(dev);
	vhca_flush_stop(dev);
	xa_destroy(&dev->pds);
	xa_destroy(&dev->cqs);
	xa_destroy(&dev->srqs);
	xa_destroy(&dev->mrs);
	xa_destroy(&dev->ahs);
	ida_destroy(&dev->counter_sets);
	queue_work(free_wq, &dev->free_work);
}

static void vhca_driver_free_work(struct work_struct *work)
{
	struct vhca_dev *dev = container_of(work, struct vhca_dev, free_work);

	/* Only waits until the thread that unregistered the device has left the module. */
	ib_unregister_device(&dev->ibdev);

	mutex_lock(&devices_mutex);
	list_del(&dev->link);
	mutex_unlock(&devices_mutex);
	if (IS_ENABLED(CONFIG_VHCA_CHECK))
		vhca_stack_free_all(dev);
	put_device(&dev->ibdev.dev);
}

static const struct ib_device_ops vhca_driver_ops = {
	.owner = THIS_MODULE,
	/* With this id and ABI version, the "rxe" provider of any rdma-core opens the device. */
	.driver_id = RDMA_DRIVER_RXE,
	.uverbs_abi_ver = RXE_UVERBS_ABI,

	.alloc_ucontext = vhca_driver_alloc_ucontext,
	.dealloc_driver = vhca_driver_dealloc,
	.dealloc_ucontext = vhca_driver_dealloc_ucontext,
	.disassociate_ucontext = vhca_driver_disassociate_ucontext,
	.enable_driver = vhca_driver_enable,
	.mmap = vhca_ring_mmap,
	.mmap_free = vhca_ring_mmap_free,
	.query_device = vhca_driver_query_device,
	INIT_RDMA_OBJ_SIZE(ib_ucontext, vhca_ucontext, ibucontext),
};

static void vhca_driver_init_ibdev(struct vhca_dev *dev)
{
	struct ib_device *ibdev = &dev->ibdev;

	ibdev->node_type = RDMA_NODE_IB_CA;
	ibdev->phys_port_cnt = 1;
	ibdev->dev.parent = dev->bus->parent;
	/* Registration sets this too, but the EQs are created before it. */
	ibdev->dma_device = dev->bus->dma_device;
	strscpy(ibdev->node_desc, VHCA_NODE_DESC, sizeof(ibdev->node_desc));
	ibdev->use_cq_dim = true;
	ibdev->driver_def = vhca_user_methods;
	/* In exclusive mode a device is in one namespace: its netdev's, not ib_core's default. */
	if (!rdma_dev_access_netns(ibdev, dev_net(dev->bus->netdev)))
		write_pnet(&ibdev->coredev.rdma_net, dev_net(dev->bus->netdev));
	ibdev->uverbs_cmd_mask |= BIT_ULL(IB_USER_VERBS_CMD_POST_SEND) |
				  BIT_ULL(IB_USER_VERBS_CMD_REQ_NOTIFY_CQ);

	ib_set_device_ops(ibdev, &vhca_driver_ops);
	ib_set_device_ops(ibdev, &vhca_ah_ops);
	ib_set_device_ops(ibdev, &vhca_cq_ops);
	ib_set_device_ops(ibdev, &vhca_mcast_ops);
	ib_set_device_ops(ibdev, &vhca_mr_ops);
	ib_set_device_ops(ibdev, &vhca_pd_ops);
	ib_set_device_ops(ibdev, &vhca_pma_ops);
	ib_set_device_ops(ibdev, &vhca_port_ops);
	ib_set_device_ops(ibdev, &vhca_post_ops);
	ib_set_device_ops(ibdev, &vhca_qp_ops);
	ib_set_device_ops(ibdev, &vhca_srq_ops);
	ib_set_device_ops(ibdev, &vhca_stats_ops);
}

/* Adds @dev to the list, even on failure. Fails if another device has its netdev and addresses. */
static int vhca_driver_add_to_list(struct vhca_dev *dev)
{
	struct vhca_dev *other;
	int err = 0;

	get_device(&dev->ibdev.dev);
	mutex_lock(&devices_mutex);
	list_for_each_entry(other, &devices, link)
		if (other->bus && other->bus->netdev == dev->bus->netdev)
			err = -EEXIST;
	list_add(&dev->link, &devices);
	mutex_unlock(&devices_mutex);
	return err;
}

static int vhca_driver_start(struct vhca_dev *dev, const char *name)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_QUERY_DEVICE };
	int err;

	if (dev->bus->netdev->addr_len != ETH_ALEN)
		return -EINVAL;
	addrconf_addr_eui48((u8 *)&dev->ibdev.node_guid, dev->bus->netdev->dev_addr);

	err = vhca_cmd(dev, &cmd);
	if (err)
		return err;
	dev->caps = cmd.caps;
	vhca_limit_init(dev);
	dev->ibdev.num_comp_vectors = dev->caps.vectors - 1;

	return vhca_eq_create_all(dev, name) ?:
	       ib_register_device(&dev->ibdev, name, dev->bus->dma_device);
}

int vhca_driver_probe(struct vhca_bus *bus, const char *name)
{
	struct vhca_dev *dev = ib_alloc_device(vhca_dev, ibdev);
	int err;

	if (!dev) {
		bus->ops->release(bus);
		return -ENOMEM;
	}

	dev->bus = bus;
	mutex_init(&dev->cmd_mutex);
	xa_init_flags(&dev->pds, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	xa_init_flags(&dev->cqs, XA_FLAGS_ALLOC);
	xa_init_flags(&dev->qps, XA_FLAGS_ALLOC);
	xa_init_flags(&dev->srqs, XA_FLAGS_ALLOC);
	xa_init_flags(&dev->mrs, XA_FLAGS_ALLOC);
	xa_init_flags(&dev->ahs, XA_FLAGS_ALLOC);
	ida_init(&dev->counter_sets);
	mutex_init(&dev->faults.mutex);
	spin_lock_init(&dev->faults.lock);
	INIT_LIST_HEAD(&dev->mcast_groups);
	spin_lock_init(&dev->checks_lock);
	INIT_LIST_HEAD(&dev->checks);
	init_waitqueue_head(&dev->log_room);
	INIT_WORK(&dev->free_work, vhca_driver_free_work);
	vhca_port_init(dev);
	vhca_flush_init(dev);
	vhca_driver_init_ibdev(dev);

	err = vhca_driver_add_to_list(dev) ?: vhca_driver_start(dev, name);
	if (err)
		ib_dealloc_device(&dev->ibdev);
	return err;
}

/* The device on @bus, or any device if @bus is NULL. */
static struct vhca_dev *vhca_driver_find(const struct vhca_bus *bus)
{
	struct vhca_dev *dev;

	lockdep_assert_held(&devices_mutex);
	list_for_each_entry(dev, &devices, link)
		if (!bus || dev->bus == bus)
			return dev;
	return NULL;
}

static struct vhca_dev *vhca_driver_get(const struct vhca_bus *bus)
{
	struct vhca_dev *dev;

	mutex_lock(&devices_mutex);
	dev = vhca_driver_find(bus);
	if (dev)
		get_device(&dev->ibdev.dev);
	mutex_unlock(&devices_mutex);
	return dev;
}

void vhca_driver_remove(struct vhca_bus *bus)
{
	struct vhca_dev *dev;

	while ((dev = vhca_driver_get(bus))) {
		ib_unregister_device(&dev->ibdev);
		flush_work(&dev->free_work);
		put_device(&dev->ibdev.dev);
	}
}

void vhca_driver_device_lost(struct vhca_bus *bus)
{
	struct vhca_dev *dev;

	mutex_lock(&devices_mutex);
	dev = vhca_driver_find(bus);
	if (dev)
		vhca_flush_start(dev);
	mutex_unlock(&devices_mutex);
}

/* An rdma_cm listener has no QP until a request comes, so its id is counted in restrack. */
static bool vhca_driver_has_consumers(struct vhca_dev *dev)
{
	unsigned long qpn = VHCA_GSI_QPN;

	return xa_find_after(&dev->qps, &qpn, ULONG_MAX, XA_PRESENT) ||
	       vhca_restrack_count(&dev->ibdev, RDMA_RESTRACK_CM_ID);
}

bool vhca_driver_is_in_use(const struct net_device *netdev)
{
	struct vhca_dev *dev;
	bool in_use = false;

	mutex_lock(&devices_mutex);
	list_for_each_entry(dev, &devices, link)
		if (dev->bus && dev->bus->netdev == netdev)
			in_use |= vhca_driver_has_consumers(dev);
	mutex_unlock(&devices_mutex);
	return in_use;
}

static bool vhca_driver_name_is_taken(const char *name)
{
	struct vhca_dev *dev;

	list_for_each_entry(dev, &devices, link)
		if (dev->bus && !strncmp(dev->ibdev.name, name, IB_DEVICE_NAME_MAX))
			return true;
	return false;
}

unsigned int vhca_driver_choose_name(char name[IB_DEVICE_NAME_MAX])
{
	unsigned int number = 0;

	mutex_lock(&devices_mutex);
	do
		snprintf(name, IB_DEVICE_NAME_MAX, "vhca%u", number++);
	while (vhca_driver_name_is_taken(name));
	mutex_unlock(&devices_mutex);
	return number - 1;
}

static int vhca_driver_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *netdev = netdev_notifier_info_to_dev(info);

	vhca_driver_follow_netdev(netdev);
	/* Only these give a VLAN new IPv4 or IPv6 state, or take it away. */
	if (is_vlan_dev(netdev) &&
	    (event == NETDEV_REGISTER || event == NETDEV_UNREGISTER || event == NETDEV_CHANGEMTU))
		vhca_driver_follow_netdev(vlan_dev_real_dev(netdev));
	return NOTIFY_DONE;
}

static struct notifier_block netdev_notifier = { .notifier_call = vhca_driver_netdev_event };

static int vhca_driver_client_add(struct ib_device *ibdev)
{
	return ibdev->ops.dealloc_driver == vhca_driver_dealloc ? 0 : -EOPNOTSUPP;
}

static void vhca_driver_client_remove(struct ib_device *ibdev, void *data)
{
	vhca_qp_fail_user_qps(vhca_to_dev(ibdev));
}

/*
 * The driver is an ib_core client of its own devices, which is the only way to hear of a removal
 * while processes still have their QPs. Clients are told newest first, so before ib_uverbs.
 */
static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = vhca_driver_client_add,
	.remove = vhca_driver_client_remove,
};

int __init vhca_driver_init(void)
{
	int err;

	free_wq = alloc_workqueue("vhca_free", WQ_UNBOUND, 0);
	if (!free_wq)
		return -ENOMEM;
	err = VHCA_HAS_PAGING ? vhca_paging_init() : 0;
	if (err)
		goto destroy_wq;
	err = vhca_uar_init();
	if (err)
		goto exit_paging;
	err = ib_register_client(&client);
	if (err)
		goto exit_uar;
	err = register_netdevice_notifier(&netdev_notifier);
	if (err)
		goto unregister_client;
	vhca_debugfs_init();
	return 0;

unregister_client:
	ib_unregister_client(&client);
exit_uar:
	vhca_uar_exit();
exit_paging:
	if (VHCA_HAS_PAGING)
		vhca_paging_exit();
destroy_wq:
	destroy_workqueue(free_wq);
	return err;
}

/* Not ib_unregister_driver(), which would take rdma_rxe's devices too. */
void vhca_driver_exit(void)
{
	vhca_driver_remove(NULL);
	unregister_netdevice_notifier(&netdev_notifier);
	ib_unregister_client(&client);
	vhca_uar_exit();
	if (VHCA_HAS_PAGING)
		vhca_paging_exit();
	destroy_workqueue(free_wq);
	vhca_debugfs_exit();
}
