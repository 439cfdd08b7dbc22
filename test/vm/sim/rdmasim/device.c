// SPDX-License-Identifier: GPL-2.0
/* The RDMA devices of a card: their identity, their ports and their registration. */
#include <linux/etherdevice.h>
#include <linux/pci.h>
#include <rdma/ib_mad.h>

#include "rdmasim.h"

#define HAS_SUB_DEVICES (LINUX_VERSION_CODE >= KERNEL_VERSION(6, 11, 0))

static int query_device(struct ib_device *ib, struct ib_device_attr *attr, struct ib_udata *udata)
{
	*attr = (struct ib_device_attr){
		.sys_image_guid = ib->node_guid, .kernel_cap_flags = IBK_LOCAL_DMA_LKEY,
		.max_qp = 1001, .max_cq = 1002, .max_mr = 1003, .max_pd = 1004, .max_ah = 1005, .max_srq = 1006,
		.max_qp_wr = 4096, .max_cqe = 4096, .max_send_sge = 2, .max_recv_sge = 2, .max_pkeys = 1,
	};
	return 0;
}

/* As on mlx5, a port whose netdev is in a bond has the bond's state. */
static bool has_link(struct net_device *dev)
{
	bool up;

	if (!dev)
		return false;
	rcu_read_lock();
	dev = netdev_master_upper_dev_get_rcu(dev) ?: dev;
	up = netif_running(dev) && netif_carrier_ok(dev);
	rcu_read_unlock();
	return up;
}

static int query_port(struct ib_device *ib, u32 number, struct ib_port_attr *attr)
{
	struct card *card = to_card(ib);
	bool smi = to_device(ib)->smi;
	struct port *port = &card->ports[smi ? 1 : number];
	int err = firmware_call(card, CALL_PORT);

	if (err)
		return err;
	attr->max_mtu = attr->active_mtu = IB_MTU_4096;
	attr->gid_tbl_len = card->link != LINK_SWITCHDEV;
	attr->pkey_tbl_len = 1;
	attr->active_width = smi ? IB_WIDTH_1X : port->width;
	attr->active_speed = port->speed;
	if (card->link == LINK_IB) {
		attr->state = port->state;
		attr->phys_state = port->phys_state;
		attr->lid = card->id * MAX_PORTS + (smi ? 1 : number);
		attr->sm_lid = 1;
	} else if (card->link != LINK_IWARP) { /* ib_core works out an iWARP port's state itself */
		bool up = has_link(port->netdev);

		attr->state = up ? IB_PORT_ACTIVE : IB_PORT_DOWN;
		attr->phys_state = up ? IB_PORT_PHYS_STATE_LINK_UP : IB_PORT_PHYS_STATE_DISABLED;
	}
	if (has_quirk(card, RATE_FROM_NETDEV))
		return ib_get_eth_speed(ib, number, &attr->active_speed, &attr->active_width);
	return 0;
}

static u32 capabilities(struct ib_device *ib)
{
	static const u32 by_link[] = {
		[LINK_IB] = RDMA_CORE_PORT_IBA_IB, [LINK_ROCE] = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP,
		[LINK_IWARP] = RDMA_CORE_PORT_IWARP, [LINK_SWITCHDEV] = RDMA_CORE_PORT_RAW_PACKET,
	};

	if (to_device(ib)->smi)
		return RDMA_CORE_CAP_IB_MAD | RDMA_CORE_CAP_IB_SMI;
	return by_link[to_card(ib)->link] & ~(to_card(ib)->planes ? RDMA_CORE_CAP_IB_SMI : 0);
}

static int port_immutable(struct ib_device *ib, u32 port, struct ib_port_immutable *fixed)
{
	static const int gids[] = { [LINK_IB] = 1, [LINK_ROCE] = 8, [LINK_IWARP] = 1, [LINK_SWITCHDEV] = 0 };
	enum link link = to_card(ib)->link;

	fixed->core_cap_flags = capabilities(ib);
	fixed->gid_tbl_len = gids[link];
	fixed->pkey_tbl_len = link != LINK_IWARP;
	if (fixed->core_cap_flags & RDMA_CORE_CAP_IB_MAD)
		fixed->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static enum rdma_link_layer link_layer(struct ib_device *ib, u32 port)
{
	return to_card(ib)->link == LINK_IB ? IB_LINK_LAYER_INFINIBAND : IB_LINK_LAYER_ETHERNET;
}

static int query_gid(struct ib_device *ib, u32 port, int index, union ib_gid *gid)
{
	struct net_device *netdev = to_card(ib)->ports[port].netdev;

	memset(gid, 0, sizeof(*gid));
	if (to_card(ib)->link == LINK_IWARP && netdev) {
		ether_addr_copy(gid->raw, netdev->dev_addr);
	} else {
		gid->global.subnet_prefix = cpu_to_be64(0xfe80ULL << 48);
		gid->global.interface_id = cpu_to_be64(be64_to_cpu(ib->node_guid) + port);
	}
	return 0;
}

static int query_pkey(struct ib_device *ib, u32 port, u16 index, u16 *pkey)
{
	*pkey = IB_DEFAULT_PKEY_FULL;
	return 0;
}

static void fw_version(struct ib_device *ib, char *text)
{
	strscpy(text, "1.2.3", IB_FW_VERSION_NAME_MAX);
}

static ssize_t board_id_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "SIM_0001\n");
}
static DEVICE_ATTR_RO(board_id);

static ssize_t hca_type_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "rdmasim\n");
}
static DEVICE_ATTR_RO(hca_type);

static struct attribute *identity_attrs[] = { &dev_attr_board_id.attr, &dev_attr_hca_type.attr, NULL };
static const struct attribute_group identity_group = { .attrs = identity_attrs };

static const struct ib_device_ops device_ops = {
	.owner = THIS_MODULE,
	.uverbs_abi_ver = 1,
	.device_group = &identity_group,
	.query_device = query_device,
	.query_port = query_port,
	.query_gid = query_gid,
	.query_pkey = query_pkey,
	.get_port_immutable = port_immutable,
	.get_link_layer = link_layer,
	.get_dev_fw_str = fw_version,
};

static struct ib_device *alloc_device(struct card *card, bool smi)
{
	struct sim_device *device = ib_alloc_device(sim_device, ib);
	struct ib_device *ib;

	if (!device)
		return NULL;
	device->card = card;
	device->smi = smi;
	ib = &device->ib;
	ib->phys_port_cnt = smi ? card->planes : card->port_count;
	ib->num_comp_vectors = 1;
	ib->node_type = card->link == LINK_IWARP ? RDMA_NODE_RNIC : RDMA_NODE_IB_CA;
	ib->node_guid = cpu_to_be64(0x0200000000000000ULL + card->id * 0x100);
	ib->dev.parent = card->pci ? &card->pci->dev : NULL;
	strscpy(ib->node_desc, card->node_desc, sizeof(ib->node_desc));
	ib_set_device_ops(ib, &device_ops);
	set_verbs_ops(ib);
	if (card->link != LINK_IWARP && !has_quirk(card, NO_PMA))
		ib_set_device_ops(ib, &pma_ops);
	if (!smi)
		set_stats_ops(ib);
	return ib;
}

static void remove_device(struct ib_device *ib)
{
	ib_unregister_device(ib);
	ib_dealloc_device(ib);
}

#if HAS_SUB_DEVICES
static struct ib_device *add_sub_device(struct ib_device *parent, enum rdma_nl_dev_type type, const char *name)
{
	struct ib_device *ib = alloc_device(to_card(parent), true);
	int err;

	if (!ib)
		return ERR_PTR(-ENOMEM);
	ib->type = type;
	err = ib_register_device(ib, name, NULL);
	if (err) {
		ib_dealloc_device(ib);
		return ERR_PTR(err);
	}
	return ib;
}

/* ib_core removes it with its parent. */
static int add_smi(struct card *card)
{
	static const struct ib_device_ops ops = { .add_sub_dev = add_sub_device, .del_sub_dev = remove_device };

	ib_set_device_ops(card->ib, &ops);
	return ib_add_sub_device(card->ib, RDMA_DEVICE_TYPE_SMI, card->smi_name);
}
#else
static int add_smi(struct card *card)
{
	return -EOPNOTSUPP;
}
#endif

static int dispatch_event(void *ib, u64 type)
{
	struct ib_event event = { .device = ib, .event = type, .element.port_num = 1 };

	ib_dispatch_event(&event);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(event_fops, NULL, dispatch_event, "%llu\n");

static int add_ports(struct card *card, struct ib_device *ib)
{
	struct dentry *ports = debugfs_create_dir("ports", card->dir);
	int err = 0;

	for (u32 i = 1; !err && i <= card->port_count; i++) {
		struct dentry *dir = numbered_dir(ports, i);
		struct port *port = &card->ports[i];

		port->state = IB_PORT_ACTIVE;
		port->phys_state = IB_PORT_PHYS_STATE_LINK_UP;
		port->width = IB_WIDTH_4X;
		port->speed = IB_SPEED_EDR;
		port->netdev = card->link == LINK_IB ? NULL : card->netdevs[i].dev;
		debugfs_create_u32("state", 0644, dir, &port->state);
		debugfs_create_u32("phys_state", 0644, dir, &port->phys_state);
		debugfs_create_u32("width", 0644, dir, &port->width);
		debugfs_create_u32("speed", 0644, dir, &port->speed);
		if (port->netdev)
			err = ib_device_set_netdev(ib, port->netdev, i);
	}
	return err;
}

int device_add_to(struct card *card)
{
	struct ib_device *ib = alloc_device(card, false);
	int err;

	if (!ib)
		return -ENOMEM;
	err = add_ports(card, ib) ?: ib_register_device(ib, card->name, NULL);
	if (err) {
		ib_dealloc_device(ib);
		return err;
	}
	card->ib = ib;
	debugfs_create_file_unsafe("event", 0200, card->dir, ib, &event_fops);
	return card->planes ? add_smi(card) : 0;
}

void device_remove_from(struct card *card)
{
	if (!card->ib)
		return;
	debugfs_lookup_and_remove("event", card->dir);
	remove_device(card->ib);
}
