// SPDX-License-Identifier: GPL-2.0
/* The device's packets, into the network stack. Routes and firewalls apply. */

#include <linux/if_vlan.h>
#include <linux/netfilter.h>
#include <net/ip.h>
#include <net/ipv6.h>
#include <net/route.h>

#include "compat.h"
#include "device/host.h"
#include "kernel_host.h"
#include "socket.h"

/* How much of the source a route lookup is given. */
enum vhca_route_by {
	VHCA_BY_ADDRESS = BIT(0),
	VHCA_BY_NETDEV = BIT(1),
};

static struct dst_entry *route_ipv4(struct sock *sk, const struct vhca_gid *source,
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

static struct dst_entry *route_ipv6(struct sock *sk, const struct vhca_gid *source,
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
 * Like an adapter's, a packet leaves by the netdev that has its source address, or stays on this
 * host. The first lookup names no netdev, since that would hide the local addresses of others.
 * IPv6 keeps strictly to the netdev only in the last, which has no source address.
 */
static struct dst_entry *vhca_tx_route(struct sock *sk, const struct vhca_gid *source,
				       const u8 *destination, u16 port)
{
	static const u8 lookups[] = {
		VHCA_BY_ADDRESS, VHCA_BY_ADDRESS | VHCA_BY_NETDEV, VHCA_BY_NETDEV,
	};

	for (u32 i = 0; i < ARRAY_SIZE(lookups); i++) {
		struct dst_entry *dst = sk->sk_family == AF_INET ?
					route_ipv4(sk, source, destination, port, lookups[i]) :
					route_ipv6(sk, source, destination, port, lookups[i]);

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
 * A packet for a link that is going down would leave an unresolved neighbour behind. When
 * that is flushed or fails, rdma_cm tells each connection to the peer that it is unreachable.
 * A send that is past this check must end within the grace period of dev_deactivate_many().
 */
static bool is_up(const struct net_device *netdev)
{
	return netif_running(netdev) && netif_carrier_ok(netdev);
}

static bool has_neighbour(const struct dst_entry *dst, const void *address)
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
	struct sock *sk = vhca_socket_find(net, is_ipv4 ? AF_INET : AF_INET6);

	/* An address can outlast its netdev's stay, and a VLAN can be in another namespace. */
	if (!sk || source->network != net->net_cookie)
		return false;

	*tx = (struct vdev_tx) {
		.sk = sk,
		.dst = vhca_tx_route(sk, source, destination, port),
	};
	if (!tx->dst || !is_up(tx->dst->dev)) {
		dst_release(tx->dst);
		return false;
	}

	/* What waits for a dead peer has a limit of its own, and must not pause the others. */
	tx->is_charged = has_neighbour(tx->dst, destination + (is_ipv4 ? VDEV_IPV4_IN_GID : 0));
	return true;
}

void vdev_tx_set_priority(struct vdev_tx *tx, u8 priority)
{
	struct net_device *netdev = tx->dst->dev;

	tx->priority = priority;
	/* A VLAN within a VLAN, and IPsec, have more to add than we could. */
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
			       vlan_dev_vlan_id(vlan) | tx->priority << VLAN_PRIO_SHIFT);
	skb->dev = netdev;
	return true;
}

/* If not, the firewall has taken @skb. One that it only queues goes on by the VLAN's netdev. */
static bool vhca_tx_passes(struct vdev_tx *tx, struct sk_buff *skb, unsigned int hook)
{
	struct sock *sk = tx->sk;

	return nf_hook(sk->sk_family == AF_INET ? NFPROTO_IPV4 : NFPROTO_IPV6, hook, sock_net(sk),
		       sk, skb, NULL, tx->dst->dev, tx->dst->output) == 1;
}

/* The firewall can choose another route or priority. */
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

static bool is_full(const struct sock *sk)
{
	return sk && sk_wmem_alloc_get(sk) >= READ_ONCE(sk->sk_sndbuf);
}

/*
 * A veth and the loopback give a packet back to its socket at once, and drop it if this CPU's
 * backlog has 1,000, by default. Before Linux 6.5 that fills whenever ksoftirqd is awake.
 */
static bool has_long_backlog(void)
{
	return skb_queue_len_lockless(&raw_cpu_ptr(&softnet_data)->input_pkt_queue) >= 512;
}

/* We poll, since a callback from a packet that waits in some queue could outlive the module. */
bool vdev_host_is_congested(struct vdev_host *host)
{
	struct net *net = dev_net(host->netdev);

	return is_full(vhca_socket_find(net, AF_INET)) ||
	       is_full(vhca_socket_find(net, AF_INET6)) || has_long_backlog();
}

/* The queue of a CPU that goes offline is moved to another, and emptied there. */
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

/* Work interrupts no softirq, so one that is not pending has taken all its packets. */
void vdev_host_release_cpu(int *cpu)
{
	if (*cpu == smp_processor_id() && !(local_softirq_pending() & BIT(NET_RX_SOFTIRQ)))
		*cpu = VDEV_NO_CPU;
}
