// SPDX-License-Identifier: GPL-2.0
/* Transmitting the device's packets through the network stack. Routes and firewalls apply. */

#include <linux/bitfield.h>
#include <linux/if_vlan.h>
#include <linux/netfilter.h>
#include <net/ip.h>
#include <net/ipv6.h>
#include <net/netns/generic.h>
#include <net/route.h>

#include "compat.h"
#include "device/host.h"
#include "virtual.h"

/* Which parts of the packet's source a route lookup is given. */
enum vhca_route_by {
	VHCA_BY_ADDRESS = BIT(0),
	VHCA_BY_NETDEV = BIT(1),
};

unsigned int vhca_net_id;

/* Under RCU. NULL if the UDP port is not open in @net. */
static struct sock *vhca_tx_find_socket(struct net *net, int family)
{
	struct vhca_sockets *sockets = net_generic(net, vhca_net_id);
	struct socket *socket = family == AF_INET ? rcu_dereference(sockets->ipv4) :
						    rcu_dereference(sockets->ipv6);

	return socket ? socket->sk : NULL;
}

static struct dst_entry *vhca_tx_route_ipv4(struct sock *sk, const struct vhca_gid *source,
					    const u8 *destination, u16 port, u32 by)
{
	struct flowi4 flow = {
		.flowi4_proto = IPPROTO_UDP,
		.fl4_sport = htons(port),
		.fl4_dport = htons(VDEV_ROCE_PORT),
	};
	struct rtable *route;

	memcpy(&flow.saddr, source->raw + VDEV_IPV4_IN_GID, sizeof(flow.saddr));
	memcpy(&flow.daddr, destination + VDEV_IPV4_IN_GID, sizeof(flow.daddr));
	if ((by & VHCA_BY_NETDEV) || ipv4_is_multicast(flow.daddr))
		flow.flowi4_oif = source->interface;
	route = ip_route_output_key(sock_net(sk), &flow);
	return IS_ERR(route) ? ERR_CAST(route) : &route->dst;
}

static struct dst_entry *vhca_tx_route_ipv6(struct sock *sk, const struct vhca_gid *source,
					    const u8 *destination, u16 port, u32 by)
{
	struct flowi6 flow = {
		.flowi6_proto = IPPROTO_UDP,
		.fl6_sport = htons(port),
		.fl6_dport = htons(VDEV_ROCE_PORT),
	};

	if (by & VHCA_BY_ADDRESS)
		memcpy(&flow.saddr, source->raw, sizeof(flow.saddr));
	memcpy(&flow.daddr, destination, sizeof(flow.daddr));
	if ((by & VHCA_BY_NETDEV) ||
	    (ipv6_addr_type(&flow.daddr) & (IPV6_ADDR_LINKLOCAL | IPV6_ADDR_MULTICAST)))
		flow.flowi6_oif = source->interface;
	return vhca_ip6_dst_lookup_flow(sock_net(sk), sk, &flow, NULL);
}

/*
 * As on an adapter, a packet leaves by the netdev that has its source address, or stays on this
 * host. The first lookup names no netdev, since that would hide the local addresses of other
 * netdevs. The last has no source address, since only then does IPv6 keep strictly to the netdev.
 */
static struct dst_entry *vhca_tx_route(struct sock *sk, const struct vhca_gid *source,
				       const u8 *destination, u16 port)
{
	static const u8 lookups[] = {
		VHCA_BY_ADDRESS, VHCA_BY_ADDRESS | VHCA_BY_NETDEV, VHCA_BY_NETDEV,
	};

	for (u32 i = 0; i < ARRAY_SIZE(lookups); i++) {
		struct dst_entry *dst;

		if (sk->sk_family == AF_INET)
			dst = vhca_tx_route_ipv4(sk, source, destination, port, lookups[i]);
		else
			dst = vhca_tx_route_ipv6(sk, source, destination, port, lookups[i]);
		if (dst == ERR_PTR(-ENETUNREACH))
			continue;
		if (IS_ERR(dst))
			break;
		if (dst->dev->ifindex == source->interface || (dst->dev->flags & IFF_LOOPBACK))
			return dst;
		dst_release(dst);
	}
	return NULL;
}

/*
 * A packet for a link that is going down would leave an unresolved neighbour behind. When that
 * neighbour is flushed or fails, rdma_cm tells each connection to the peer that it is unreachable.
 * A send that is past this check must end within the grace period of dev_deactivate_many().
 */
static bool vhca_tx_is_up(const struct net_device *netdev)
{
	return netif_running(netdev) && netif_carrier_ok(netdev);
}

static bool vhca_tx_has_neighbour(const struct dst_entry *dst, const void *address)
{
	struct neighbour *neighbour = dst_neigh_lookup(dst, address);
	bool is_valid;

	if (!neighbour)
		return false;
	is_valid = READ_ONCE(neighbour->nud_state) & NUD_VALID;
	neigh_release(neighbour);
	return is_valid;
}

bool vdev_tx_open(struct vdev_tx *tx, struct vdev_host *host, const struct vhca_gid *source,
		  const u8 *destination, u16 port)
{
	struct net *net = dev_net(host->netdev);
	bool is_ipv4 = vdev_gid_is_ipv4(destination);
	struct sock *sk = vhca_tx_find_socket(net, is_ipv4 ? AF_INET : AF_INET6);

	/* The GID may be of a namespace that the netdev has left, or of a VLAN in another one. */
	if (!sk || source->network != net->net_cookie)
		return false;

	*tx = (struct vdev_tx) {
		.sk = sk,
		.dst = vhca_tx_route(sk, source, destination, port),
	};
	if (!tx->dst || !vhca_tx_is_up(tx->dst->dev)) {
		dst_release(tx->dst);
		return false;
	}

	/* Packets for an unresolved neighbour have their own limit, and must not pause others. */
	tx->is_charged =
		vhca_tx_has_neighbour(tx->dst, destination + (is_ipv4 ? VDEV_IPV4_IN_GID : 0));
	return true;
}

void vdev_tx_set_priority(struct vdev_tx *tx, u8 priority)
{
	struct net_device *netdev = tx->dst->dev;

	tx->priority = priority;
	/* Stacked VLANs and IPsec add more than one tag, so they keep the usual path. */
	tx->tags_itself =
		is_vlan_dev(netdev) &&
		vlan_dev_get_egress_qos_mask(netdev, priority) != priority << VLAN_PRIO_SHIFT &&
		vlan_dev_real_dev(netdev)->ifindex == dev_get_iflink(netdev) &&
		!dst_xfrm(tx->dst);
}

u8 *vdev_tx_prepare(struct vdev_tx *tx, u32 size)
{
	struct net_device *netdev = tx->dst->dev;
	u32 headroom = LL_RESERVED_SPACE(netdev) + tx->dst->header_len;

	tx->skb = __netdev_alloc_skb(NULL, headroom + size + netdev->needed_tailroom,
				     GFP_ATOMIC | __GFP_NOWARN);
	if (!tx->skb)
		return NULL;
	skb_reserve(tx->skb, headroom);
	return skb_put(tx->skb, size);
}

/* Fails unless the next hop's address is known. */
static bool vhca_tx_find_next_hop(struct sk_buff *skb, struct net_device *vlan, char *address)
{
	struct neighbour *neighbour = dst_neigh_lookup_skb(skb_dst(skb), skb);
	bool is_valid;

	if (!neighbour)
		return false;
	is_valid = (READ_ONCE(neighbour->nud_state) & NUD_VALID) &&
		   !neigh_event_send(neighbour, NULL);
	neigh_ha_snapshot(address, neighbour, vlan);
	neigh_release(neighbour);
	return is_valid;
}

static bool vhca_tx_push_ethernet(struct vdev_tx *tx, struct sk_buff *skb, const char *address)
{
	struct net_device *vlan = tx->dst->dev;
	struct net_device *netdev = vlan_dev_real_dev(vlan);

	if (skb_cow_head(skb, LL_RESERVED_SPACE(netdev)) ||
	    dev_hard_header(skb, netdev, ntohs(skb->protocol), address, vlan->dev_addr,
			    skb->len) < 0)
		return false;

	__vlan_hwaccel_put_tag(skb, vlan_dev_vlan_proto(vlan),
			       vlan_dev_vlan_id(vlan) | FIELD_PREP(VLAN_PRIO_MASK, tx->priority));
	skb->dev = netdev;
	return true;
}

/* If false, the firewall has taken @skb. A packet that it queues goes on by the VLAN's netdev. */
static bool vhca_tx_passes(struct vdev_tx *tx, struct sk_buff *skb, unsigned int hook)
{
	struct sock *sk = tx->sk;

	return nf_hook(sk->sk_family == AF_INET ? NFPROTO_IPV4 : NFPROTO_IPV6, hook, sock_net(sk),
		       sk, skb, NULL, tx->dst->dev, tx->dst->output) == 1;
}

/* A firewall rule can give the packet another route or priority. */
static bool vhca_tx_is_unchanged(struct vdev_tx *tx, struct sk_buff *skb)
{
	return skb_dst(skb) == tx->dst && skb->priority == tx->priority &&
	       skb->len <= dst_mtu(tx->dst);
}

/*
 * An adapter puts the service level in the VLAN tag, but a VLAN's netdev takes the priority from
 * its egress map. Where the two differ, the packet goes from the firewall to the netdev below.
 */
static void vhca_tx_send_tagged(struct vdev_tx *tx, struct sk_buff *skb)
{
	struct sock *sk = tx->sk;
	bool is_ipv4 = sk->sk_family == AF_INET;
	char address[MAX_ADDR_LEN];

	skb->protocol = htons(is_ipv4 ? ETH_P_IP : ETH_P_IPV6);
	if (!vhca_tx_passes(tx, skb, NF_INET_LOCAL_OUT))
		return;
	if (!vhca_tx_is_unchanged(tx, skb))
		goto by_route;

	/* With this flag, dst_output() does not run postrouting again. */
	if (is_ipv4)
		IPCB(skb)->flags |= IPSKB_REROUTED;
	else
		IP6CB(skb)->flags |= IP6SKB_REROUTED;
	skb->dev = tx->dst->dev;
	if (!vhca_tx_passes(tx, skb, NF_INET_POST_ROUTING))
		return;
	if (!vhca_tx_is_unchanged(tx, skb) ||
	    !vhca_tx_find_next_hop(skb, tx->dst->dev, address))
		goto by_route;

	if (vhca_tx_push_ethernet(tx, skb, address))
		dev_queue_xmit(skb);
	else
		kfree_skb(skb);
	return;

by_route:
	dst_output(sock_net(sk), sk, skb);
}

void vdev_tx_send(struct vdev_tx *tx)
{
	struct sk_buff *skb = tx->skb;
	struct sock *sk = tx->sk;

	tx->skb = NULL;
	skb_reset_network_header(skb);
	skb_set_transport_header(skb, sk->sk_family == AF_INET ? sizeof(struct iphdr) :
								 sizeof(struct ipv6hdr));
	skb_dst_set(skb, dst_clone(tx->dst));
	if (tx->is_charged)
		skb_set_owner_w(skb, sk);
	skb->priority = tx->priority;
	if (unlikely(tx->tags_itself))
		vhca_tx_send_tagged(tx, skb);
	else if (sk->sk_family == AF_INET)
		ip_local_out(sock_net(sk), sk, skb);
	else if (IS_ENABLED(CONFIG_IPV6))
		ip6_local_out(sock_net(sk), sk, skb);
}

void vdev_tx_close(struct vdev_tx *tx)
{
	kfree_skb(tx->skb);
	dst_release(tx->dst);
}

static bool vhca_tx_is_full(const struct sock *sk)
{
	return sk && sk_wmem_alloc_get(sk) >= READ_ONCE(sk->sk_sndbuf);
}

/*
 * A veth and the loopback uncharge a packet from its socket at once, and drop it if this CPU's
 * backlog has 1,000 packets, by default. Before Linux 6.5 the backlog fills whenever ksoftirqd is
 * awake.
 */
static bool vhca_tx_has_long_backlog(void)
{
	return skb_queue_len_lockless(&raw_cpu_ptr(&softnet_data)->input_pkt_queue) >= 512;
}

/* The device polls this, since the destructor of a queued packet could outlive the module. */
bool vdev_host_is_congested(struct vdev_host *host)
{
	struct net *net = dev_net(host->netdev);

	return vhca_tx_is_full(vhca_tx_find_socket(net, AF_INET)) ||
	       vhca_tx_is_full(vhca_tx_find_socket(net, AF_INET6)) || vhca_tx_has_long_backlog();
}

/* The backlog of a CPU that goes offline is moved to another CPU, and emptied there. */
bool vdev_host_claim_cpu(int *cpu)
{
	if (*cpu != VDEV_NO_CPU && *cpu != smp_processor_id() && cpu_online(*cpu))
		return false;
	*cpu = smp_processor_id();
	return true;
}

/* The device's own workqueue is not bound to CPUs. */
void vdev_work_queue_on(int cpu, struct vdev_work *work)
{
	queue_work_on(cpu, system_highpri_wq, &work->work);
}

/* A work item interrupts no softirq, so with NET_RX_SOFTIRQ not pending the backlog is empty. */
void vdev_host_release_cpu(int *cpu)
{
	if (*cpu == smp_processor_id() && !(local_softirq_pending() & BIT(NET_RX_SOFTIRQ)))
		*cpu = VDEV_NO_CPU;
}
