// SPDX-License-Identifier: GPL-2.0
/* A card's netdevs. "ip link set X carrier off" pulls a cable. The kernel holds RTNL around all calls. */
#include <linux/etherdevice.h>
#include <linux/ethtool.h>
#include <linux/if_arp.h>
#include <linux/if_infiniband.h>
#include <linux/pci.h>

#include "rdmasim.h"

/* By this group, package guest knows the netdevs that cannot be deleted. */
#define NETDEV_GROUP 2

static netdev_tx_t transmit(struct sk_buff *skb, struct net_device *dev)
{
	dev_kfree_skb_any(skb);
	return NETDEV_TX_OK;
}

static int change_carrier(struct net_device *dev, bool on)
{
	on ? netif_carrier_on(dev) : netif_carrier_off(dev);
	return 0;
}

static int port_name(struct net_device *dev, char *name, size_t size)
{
	if (!to_netdev(dev)->port_name)
		return -EOPNOTSUPP;
	return strscpy(name, to_netdev(dev)->port_name, size) < 0 ? -EINVAL : 0;
}

static int switch_id(struct net_device *dev, struct netdev_phys_item_id *id)
{
	struct card *card = to_netdev(dev)->card;

	if (card->link != LINK_SWITCHDEV)
		return -EOPNOTSUPP;
	id->id_len = sizeof(card->id);
	memcpy(id->id, &card->id, id->id_len);
	return 0;
}

static const struct net_device_ops netdev_ops = {
	.ndo_start_xmit = transmit,
	.ndo_change_carrier = change_carrier,
	.ndo_set_mac_address = eth_mac_addr,
	.ndo_get_phys_port_name = port_name,
	.ndo_get_port_parent_id = switch_id,
};

static int get_link_settings(struct net_device *dev, struct ethtool_link_ksettings *link)
{
	struct netdev *netdev = to_netdev(dev);
	bool up = netif_running(dev) && netif_carrier_ok(dev);

	link->base.speed = up ? netdev->speed : SPEED_UNKNOWN;
	link->base.duplex = up ? DUPLEX_FULL : DUPLEX_UNKNOWN;
	return firmware_call(netdev->card, CALL_SPEED);
}

/*
 * The first statistics are hidden, so that the others move. With change_every, one more comes and
 * goes after that many counts. The kernel sizes its buffer by this answer, so only here may it change.
 */
static int count_statistics(struct net_device *dev, int set)
{
	struct netdev *netdev = to_netdev(dev);
	u32 all = netdev->card->ethtool_names.count, every = READ_ONCE(netdev->change_every);

	if (set != ETH_SS_STATS)
		return -EOPNOTSUPP;
	netdev->first = min(all, netdev->hidden + (every ? netdev->counted++ / every % 2 : 0));
	return all - netdev->first;
}

static void name_statistics(struct net_device *dev, u32 set, u8 *out)
{
	struct netdev *netdev = to_netdev(dev);
	const struct names *names = &netdev->card->ethtool_names;

	for (int i = netdev->first; i < names->count; i++, out += ETH_GSTRING_LEN)
		strscpy(out, names->desc[i].name, ETH_GSTRING_LEN);
}

/* This call has no way to fail. */
static void read_statistics(struct net_device *dev, struct ethtool_stats *stats, u64 *out)
{
	struct netdev *netdev = to_netdev(dev);

	firmware_call(netdev->card, CALL_ETHTOOL);
	table_read(netdev->card, netdev->statistics, netdev->first, out);
}

static const struct ethtool_ops ethtool_ops = {
	.get_link = ethtool_op_get_link,
	.get_link_ksettings = get_link_settings,
	.get_sset_count = count_statistics,
	.get_strings = name_statistics,
	.get_ethtool_stats = read_statistics,
	PHY_ETHTOOL_OPS,
};

static int add_netdev(struct card *card, u32 number)
{
	struct netdev *netdev = &card->netdevs[number];
	u8 mac[ETH_ALEN] = { 2, 0, 0, card->id >> 8, card->id, number };
	struct net_device *dev;
	int err;

	netdev->card = card;
	netdev->speed = SPEED_100000;
	netdev->statistics = table_alloc(&card->ethtool_names);
	if (!netdev->statistics)
		return -ENOMEM;
	if (strlen(netdev->name) >= IFNAMSIZ)
		return -ENAMETOOLONG;
	dev = alloc_netdev(sizeof(netdev), netdev->name, NET_NAME_USER, ether_setup);
	if (!dev)
		return -ENOMEM;
	to_netdev(dev) = netdev;
	dev->netdev_ops = &netdev_ops;
	dev->ethtool_ops = &ethtool_ops;
	dev->dcbnl_ops = &dcb_ops;
	dev->group = NETDEV_GROUP;
	dev->max_mtu = 9978;
	dev->dev_port = card->link == LINK_SWITCHDEV ? 0 : number - 1;
	eth_hw_addr_set(dev, mac);
	if (card->link == LINK_IB) { /* as IPoIB's */
		dev->type = ARPHRD_INFINIBAND;
		dev->addr_len = INFINIBAND_ALEN;
	}
	SET_NETDEV_DEV(dev, card->pci ? &card->pci->dev : NULL);
	err = register_netdev(dev);
	if (err) {
		free_netdev(dev);
		return err;
	}
	netdev->dev = dev;
	rtnl_lock();
	err = dev_open(dev, NULL);
	rtnl_unlock();
	return err;
}

int netdevs_add_to(struct card *card)
{
	struct dentry *netdevs = debugfs_create_dir("netdevs", card->dir);

	for (u32 i = 1; i <= MAX_PORTS; i++) {
		struct netdev *netdev = &card->netdevs[i];
		struct dentry *dir;
		int err;

		if (!netdev->name)
			continue;
		err = add_netdev(card, i);
		if (err)
			return err;
		dir = numbered_dir(netdevs, i);
		debugfs_create_u32("speed", 0644, dir, &netdev->speed);
		debugfs_create_u32("hidden", 0644, dir, &netdev->hidden);
		debugfs_create_u32("change_every", 0644, dir, &netdev->change_every);
		add_phy_controls(&netdev->phy, dir);
	}
	return 0;
}

void netdevs_remove_from(struct card *card)
{
	for (u32 i = 1; i <= MAX_PORTS; i++) {
		if (card->netdevs[i].dev) {
			unregister_netdev(card->netdevs[i].dev);
			free_netdev(card->netdevs[i].dev);
		}
	}
}
