// SPDX-License-Identifier: GPL-2.0
/* The device's packets, into the network stack. Routes and firewalls apply. */

#include <net/ip.h>
#include <net/ipv6.h>
#include <net/route.h>

#include "compat.h"
#include "device/ip.h"
#include "kernel_host.h"
#include "socket.h"

static struct dst_entry *route_ipv4(struct sock *sk, const struct vhca_gid *source,
				    const u8 *destination, u16 port)
{
	struct flowi4 flow = {
		.flowi4_proto = IPPROTO_UDP,
		.fl4_sport = htons(port),
		.fl4_dport = htons(VDEV_ROCE_PORT),
	};
	struct rtable *route;

	memcpy(&flow.saddr, source->raw + VDEV_IPV4_IN_GID, sizeof(flow.saddr));
	memcpy(&flow.daddr, destination + VDEV_IPV4_IN_GID, sizeof(flow.daddr));
	if (ipv4_is_multicast(flow.daddr))
		flow.flowi4_oif = source->interface;
	route = ip_route_output_key(sock_net(sk), &flow);
	return IS_ERR(route) ? ERR_CAST(route) : &route->dst;
}

static struct dst_entry *route_ipv6(struct sock *sk, const struct vhca_gid *source,
				    const u8 *destination, u16 port)
{
	struct flowi6 flow = {
		.flowi6_proto = IPPROTO_UDP,
		.fl6_sport = htons(port),
		.fl6_dport = htons(VDEV_ROCE_PORT),
	};

	memcpy(&flow.saddr, source->raw, sizeof(flow.saddr));
	memcpy(&flow.daddr, destination, sizeof(flow.daddr));
	if (ipv6_addr_type(&flow.daddr) & (IPV6_ADDR_LINKLOCAL | IPV6_ADDR_MULTICAST))
		flow.flowi6_oif = source->interface;
	return vhca_ip6_dst_lookup_flow(sock_net(sk), sk, &flow, NULL);
}

/* force_wire is no way out for a device that has none. */
static bool may_leave_by(const struct vdev_host *host, const struct net_device *netdev)
{
	return host->leads_somewhere || netdev == host->netdev || (netdev->flags & IFF_LOOPBACK);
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

bool vdev_outlet_open(struct vdev_outlet *outlet, struct vdev_host *host,
		      const struct vhca_gid *source, const u8 *destination, u16 port)
{
	struct net *net = dev_net(host->netdev);
	bool is_ipv4 = vdev_gid_is_ipv4(destination);
	struct sock *sk = vhca_socket_find(net, is_ipv4 ? AF_INET : AF_INET6);

	/* An address can outlast its netdev's stay, and a VLAN can be in another namespace. */
	if (!sk || source->network != net->net_cookie)
		return false;

	outlet->sk = sk;
	outlet->skb = NULL;
	outlet->dst = is_ipv4 ? route_ipv4(sk, source, destination, port) :
				route_ipv6(sk, source, destination, port);
	if (IS_ERR(outlet->dst))
		return false;
	if (!may_leave_by(host, outlet->dst->dev) || !is_up(outlet->dst->dev)) {
		dst_release(outlet->dst);
		return false;
	}

	/* What waits for a dead peer has a limit of its own, and must not pause the others. */
	outlet->is_charged = has_neighbour(outlet->dst,
					   destination + (is_ipv4 ? VDEV_IPV4_IN_GID : 0));
	return true;
}

u8 *vdev_outlet_prepare(struct vdev_outlet *outlet, u32 size)
{
	struct net_device *netdev = outlet->dst->dev;
	u32 headroom = LL_RESERVED_SPACE(netdev) + outlet->dst->header_len;

	outlet->skb = __netdev_alloc_skb(NULL, headroom + size + netdev->needed_tailroom,
					 GFP_ATOMIC | __GFP_NOWARN);
	if (!outlet->skb)
		return NULL;
	skb_reserve(outlet->skb, headroom);
	return skb_put(outlet->skb, size);
}

void vdev_outlet_send(struct vdev_outlet *outlet)
{
	struct sk_buff *skb = outlet->skb;
	struct sock *sk = outlet->sk;

	outlet->skb = NULL;
	skb_reset_network_header(skb);
	skb_set_transport_header(skb, sk->sk_family == AF_INET ? VDEV_IPV4_SIZE : VDEV_IPV6_SIZE);
	skb_dst_set(skb, dst_clone(outlet->dst));
	if (outlet->is_charged)
		skb_set_owner_w(skb, sk);
	if (sk->sk_family == AF_INET)
		ip_local_out(sock_net(sk), sk, skb);
	else if (IS_ENABLED(CONFIG_IPV6))
		ip6_local_out(sock_net(sk), sk, skb);
}

void vdev_outlet_close(struct vdev_outlet *outlet)
{
	kfree_skb(outlet->skb);
	dst_release(outlet->dst);
}

static bool is_full(const struct sock *sk)
{
	return sk && sk_wmem_alloc_get(sk) >= READ_ONCE(sk->sk_sndbuf);
}

/* We poll, since a callback from a packet that waits in some queue could outlive the module. */
bool vdev_host_is_congested(struct vdev_host *host)
{
	struct net *net = dev_net(host->netdev);

	return is_full(vhca_socket_find(net, AF_INET)) || is_full(vhca_socket_find(net, AF_INET6));
}
