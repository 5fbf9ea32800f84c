// SPDX-License-Identifier: GPL-2.0
/*
 * RoCEv2's UDP port, and the packets that arrive on it. A network namespace has the port open while
 * a device there needs it: one whose netdev carries packets, or one with force_wire set. Devices
 * that are idle give the port up to rdma_rxe when that module is loaded.
 */

#include <linux/ipv6.h>
#include <linux/module.h>
#include <net/netns/generic.h>
#include <net/rtnetlink.h>
#include <net/udp_tunnel.h>

#include "bus/bus.h"
#include "compat.h"
#include "device/device.h"
#include "virtual.h"

/* Bytes queued for sending. However small the packets, they fit a default transmit queue. */
#define SEND_BUFFER (512 * 1024)
#define ROUTE_HINTS 8

struct vhca_socket_rx {
	/* Hints. A CPU alternates between the two ends of a veth pair. */
	struct vdev_route routes[ROUTE_HINTS];
	/* A copy of a nonlinear skb. It holds the largest MTU with any headers. */
	u8 bytes[VHCA_MAX_MTU + 256];
};

/* For the sockets and the hosts. Nests inside the RTNL and inside commands. */
static DEFINE_MUTEX(sockets_mutex);
/* Changes to this list, and to the namespace of a host, also hold the RTNL. */
static LIST_HEAD(hosts);
static unsigned int forced_hosts;
static struct vhca_socket_rx __percpu *rx_buffers;
/*
 * udp_tunnel is mostly a module, and insmod loads no dependencies. So its one function that is used
 * here is requested at run time. NULL if the kernel lacks it: then the port cannot be opened.
 */
static void (*setup_tunnel)(struct net *net, struct vhca_tunnel_sock *sock,
			    struct udp_tunnel_sock_cfg *config);

/* The packet from its IP header on, or NULL. A copy is faster than linearizing, and cannot fail. */
static const u8 *vhca_socket_linear_bytes(struct sk_buff *skb, struct vhca_socket_rx *buffer)
{
	__skb_push(skb, -skb_network_offset(skb));
	if (skb->len > sizeof(buffer->bytes) && skb_linearize(skb))
		return NULL;
	return skb_header_pointer(skb, 0, skb->len, buffer->bytes);
}

/* In softirq context, under RCU, with the data at the UDP header. */
static int vhca_socket_receive(struct sock *sk, struct sk_buff *skb)
{
	struct vhca_socket_rx *buffer = this_cpu_ptr(rx_buffers);
	const u8 *bytes = vhca_socket_linear_bytes(skb, buffer);
	struct vdev_route *hint = &buffer->routes[sock_net(sk)->net_cookie % ROUTE_HINTS];
	struct vdev_rx rx = {
		.network = sock_net(sk)->net_cookie,
		.interface = skb->dev->ifindex,
		.is_loopback = skb->dev->flags & IFF_LOOPBACK,
		.route = *hint,
	};

	/* Any process can send on the loopback, which vhca itself uses only with force_wire. */
	if (bytes && (!rx.is_loopback || READ_ONCE(forced_hosts))) {
		vdev_receive(&rx, bytes, skb->len);
		*hint = rx.route;
	}
	consume_skb(skb);
	return 0;
}

static int vhca_socket_bind(struct socket *socket, int family)
{
	struct sockaddr_in6 ipv6 = { .sin6_family = AF_INET6, .sin6_port = htons(VDEV_ROCE_PORT) };
	struct sockaddr_in ipv4 = { .sin_family = AF_INET, .sin_port = htons(VDEV_ROCE_PORT) };

	if (family == AF_INET)
		return kernel_bind(socket, (void *)&ipv4, sizeof(ipv4));

	socket->sk->sk_ipv6only = true;
	/* The ICRC takes the place of UDP's checksum. */
	udp_set_no_check6_rx(socket->sk, true);
	return kernel_bind(socket, (void *)&ipv6, sizeof(ipv6));
}

static int vhca_socket_open(struct net *net, int family, struct socket __rcu **place)
{
	struct udp_tunnel_sock_cfg config = { .encap_type = 1, .encap_rcv = vhca_socket_receive };
	struct socket *socket;
	int err;

	if (!setup_tunnel)
		return -ENOPKG;
	err = sock_create_kern(net, family, SOCK_DGRAM, IPPROTO_UDP, &socket);
	if (err)
		return err;

	socket->sk->sk_sndbuf = SEND_BUFFER;
	setup_tunnel(net, vhca_tunnel_socket(socket), &config);
	err = vhca_socket_bind(socket, family);
	if (err)
		sock_release(socket);
	else
		rcu_assign_pointer(*place, socket);
	return err;
}

static void vhca_socket_close(struct socket __rcu **place)
{
	struct socket *socket = rcu_replace_pointer(*place, NULL, lockdep_is_held(&sockets_mutex));

	if (!socket)
		return;
	synchronize_net();
	sock_release(socket);
}

static int vhca_socket_get_port(struct net *net)
{
	struct vhca_sockets *sockets = net_generic(net, vhca_net_id);
	int err;

	if (sockets->is_left_to_rxe)
		return -EADDRINUSE;
	if (!sockets->users) {
		err = vhca_socket_open(net, AF_INET, &sockets->ipv4);
		if (err)
			return err;
		err = vhca_socket_open(net, AF_INET6, &sockets->ipv6);
		if (err && err != -EAFNOSUPPORT) {
			vhca_socket_close(&sockets->ipv4);
			return err;
		}
	}
	sockets->users++;
	return 0;
}

static void vhca_socket_put_port(struct net *net)
{
	struct vhca_sockets *sockets = net_generic(net, vhca_net_id);

	if (!--sockets->users) {
		vhca_socket_close(&sockets->ipv4);
		vhca_socket_close(&sockets->ipv6);
	}
}

static bool vhca_socket_carries_packets(const struct net_device *netdev)
{
	const char *kind = netdev->rtnl_link_ops ? netdev->rtnl_link_ops->kind : "";

	return strcmp(kind, KBUILD_MODNAME) && strcmp(kind, "dummy");
}

static void vhca_socket_set_wired(struct vdev_host *host, bool wired)
{
	WRITE_ONCE(host->has_port, wired);
	vdev_set_wired(host->vdev, wired);
}

static void vhca_socket_disconnect(struct vdev_host *host)
{
	if (host->has_port) {
		vhca_socket_set_wired(host, false);
		vhca_socket_put_port(host->net);
	}
}

/* Takes the UDP port or leaves it, as @host now needs. */
static int vhca_socket_update(struct vdev_host *host)
{
	bool needs_port = host->net && (host->is_forced || host->carries_packets);
	int err;

	if (!needs_port)
		vhca_socket_disconnect(host);
	if (needs_port == host->has_port)
		return 0;
	err = vhca_socket_get_port(host->net);
	if (!err)
		vhca_socket_set_wired(host, true);
	return err;
}

static void vhca_socket_set_net(struct vdev_host *host, struct net *net)
{
	int err;

	if (net != host->net) {
		vhca_socket_disconnect(host);
		host->net = net;
		host->has_warned = false;
	}

	err = vhca_socket_update(host);
	if (err && !host->has_warned)
		netdev_warn(host->netdev, "vhca reaches only this machine: UDP port %u %s (%pe)\n",
			    VDEV_ROCE_PORT, err == -EADDRINUSE ? "is taken, perhaps by rdma_rxe" :
								 "cannot be opened", ERR_PTR(err));
	host->has_warned |= err;
}

static void vhca_socket_set_forced(struct vdev_host *host, bool forced)
{
	WRITE_ONCE(forced_hosts, forced_hosts + forced - host->is_forced);
	WRITE_ONCE(host->is_forced, forced);
}

static bool vhca_socket_force_wire(struct vdev_host *host, bool forced)
{
	bool done;

	mutex_lock(&sockets_mutex);
	vhca_socket_set_forced(host, forced);
	done = !vhca_socket_update(host) || !forced;
	vhca_socket_set_forced(host, forced && done);
	mutex_unlock(&sockets_mutex);
	return done;
}

/* From here on, the host's device follows its netdev from namespace to namespace. */
void vhca_socket_attach(struct vdev_host *host)
{
	rtnl_lock();
	mutex_lock(&sockets_mutex);
	host->carries_packets = vhca_socket_carries_packets(host->netdev);
	host->force_wire = vhca_socket_force_wire;
	list_add(&host->link, &hosts);
	if (host->netdev->reg_state == NETREG_REGISTERED)
		vhca_socket_set_net(host, dev_net(host->netdev));
	mutex_unlock(&sockets_mutex);
	rtnl_unlock();
}

/* Also for a host that was never attached. */
void vhca_socket_detach(struct vdev_host *host)
{
	rtnl_lock();
	mutex_lock(&sockets_mutex);
	vhca_socket_set_forced(host, false);
	if (host->link.next) {
		vhca_socket_set_net(host, NULL);
		list_del(&host->link);
	}
	mutex_unlock(&sockets_mutex);
	rtnl_unlock();
}

/* A netdev that changes namespace is unregistered and registered. NETDEV_UP retries the port. */
static int vhca_socket_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *netdev = netdev_notifier_info_to_dev(info);
	struct vdev_host *host;

	if (event != NETDEV_UNREGISTER && event != NETDEV_REGISTER && event != NETDEV_UP)
		return NOTIFY_DONE;

	mutex_lock(&sockets_mutex);
	list_for_each_entry(host, &hosts, link)
		if (host->netdev == netdev)
			vhca_socket_set_net(host,
					    event == NETDEV_UNREGISTER ? NULL : dev_net(netdev));
	mutex_unlock(&sockets_mutex);
	return NOTIFY_DONE;
}

/* Why @host cannot do without the port, or NULL. */
static const char *vhca_socket_reason_to_keep(const struct vdev_host *host)
{
	/* vhca_driver_is_in_use() takes a lock that nests outside sockets_mutex. */
	lockdep_assert_not_held(&sockets_mutex);
	if (!READ_ONCE(host->has_port))
		return NULL;
	if (READ_ONCE(host->is_forced))
		return "force_wire is set";
	if (vhca_driver_is_in_use(host->netdev))
		return "its device is in use (see \"rdma resource\")";
	return NULL;
}

/* rdma_rxe cannot be loaded unless it gets the port in the first namespace. */
static void vhca_socket_leave_to_rxe(struct vhca_sockets *sockets)
{
	struct vdev_host *host;
	bool keep = false;

	list_for_each_entry(host, &hosts, link) {
		const char *why = host->net == &init_net ? vhca_socket_reason_to_keep(host) : NULL;

		if (why)
			netdev_warn(host->netdev, "vhca keeps UDP port %u from rdma_rxe: %s\n",
				    VDEV_ROCE_PORT, why);
		keep = keep || why;
	}
	if (keep)
		return;

	mutex_lock(&sockets_mutex);
	sockets->is_left_to_rxe = true;
	list_for_each_entry(host, &hosts, link) {
		if (host->net == &init_net && host->has_port) {
			vhca_socket_disconnect(host);
			host->has_warned = false;
		}
	}
	mutex_unlock(&sockets_mutex);
}

/* The port is still free if rxe has failed to start, or opens it only for its first device. */
static void vhca_socket_take_back(struct vhca_sockets *sockets)
{
	struct vdev_host *host;

	mutex_lock(&sockets_mutex);
	sockets->is_left_to_rxe = false;
	list_for_each_entry(host, &hosts, link) {
		if (host->net != &init_net || host->has_port)
			continue;
		vhca_socket_set_net(host, &init_net);
		if (host->has_port)
			netdev_info(host->netdev,
				    "vhca has UDP port %u: no rxe device can be added in this namespace\n",
				    VDEV_ROCE_PORT);
	}
	mutex_unlock(&sockets_mutex);
}

static int vhca_socket_module_event(struct notifier_block *block, unsigned long state, void *data)
{
	struct vhca_sockets *sockets = net_generic(&init_net, vhca_net_id);
	const struct module *module = data;

	if (strcmp(module->name, "rdma_rxe"))
		return NOTIFY_DONE;

	rtnl_lock();
	if (state == MODULE_STATE_COMING)
		vhca_socket_leave_to_rxe(sockets);
	else
		vhca_socket_take_back(sockets);
	rtnl_unlock();
	return NOTIFY_DONE;
}

static struct notifier_block module_notifier = { .notifier_call = vhca_socket_module_event };
static struct notifier_block netdev_notifier = { .notifier_call = vhca_socket_netdev_event };
static struct pernet_operations net_ops = {
	.id = &vhca_net_id,
	.size = sizeof(struct vhca_sockets),
};

int __init vhca_socket_init(void)
{
	int err;

	rx_buffers = alloc_percpu(struct vhca_socket_rx);
	if (!rx_buffers)
		return -ENOMEM;
	err = register_pernet_subsys(&net_ops);
	if (err)
		goto free_buffers;
	err = register_netdevice_notifier(&netdev_notifier);
	if (err)
		goto unregister_net_ops;
	err = register_module_notifier(&module_notifier);
	if (err)
		goto unregister_netdev_notifier;

	/* Now, and not when a port is opened under the RTNL, which udp_tunnel takes as it loads. */
	setup_tunnel = symbol_request(setup_udp_tunnel_sock);
	if (!setup_tunnel)
		pr_warn("vhca reaches only this machine: the module udp_tunnel cannot be loaded\n");
	return 0;

unregister_netdev_notifier:
	unregister_netdevice_notifier(&netdev_notifier);
unregister_net_ops:
	unregister_pernet_subsys(&net_ops);
free_buffers:
	free_percpu(rx_buffers);
	return err;
}

void vhca_socket_exit(void)
{
	unregister_module_notifier(&module_notifier);
	unregister_netdevice_notifier(&netdev_notifier);
	/* The grace period in here also waits for the last call of vhca_socket_receive(). */
	unregister_pernet_subsys(&net_ops);
	free_percpu(rx_buffers);
	if (setup_tunnel)
		symbol_put(setup_udp_tunnel_sock);
}
