// SPDX-License-Identifier: GPL-2.0
/* A netdev's error correction, the reason why its link is down, and its module. */
#include "rdmasim.h"

#define NO_REASON U8_MAX
#define SFP_IDENTIFIER 0x03

int phy_get_fec(struct net_device *dev, struct ethtool_fecparam *fec)
{
	struct netdev *netdev = to_netdev(dev);

	if (!netdev->phy.fec)
		return -EOPNOTSUPP;
	fec->fec = ETHTOOL_FEC_AUTO;
	fec->active_fec = netdev->phy.fec;
	return firmware_call(netdev->card, CALL_FEC);
}

/* The corrected blocks are counted on two lanes, which the kernel adds up. */
void phy_get_fec_stats(struct net_device *dev, struct ethtool_fec_stats *stats)
{
	struct phy_layer *phy = &to_netdev(dev)->phy;

	stats->corrected_bits.total = phy->corrected_bits;
	stats->uncorrectable_blocks.total = phy->uncorrectable_blocks;
	if (phy->corrected_blocks != ETHTOOL_STAT_NOT_SET) {
		stats->corrected_blocks.lanes[0] = phy->corrected_blocks / 3;
		stats->corrected_blocks.lanes[1] = phy->corrected_blocks - phy->corrected_blocks / 3;
	}
}

int phy_get_down_reason(struct net_device *dev, struct ethtool_link_ext_state_info *info)
{
	struct netdev *netdev = to_netdev(dev);

	if (netif_carrier_ok(dev) || netdev->phy.down_state == NO_REASON)
		return -ENODATA;
	info->link_ext_state = netdev->phy.down_state;
	info->__link_ext_substate = netdev->phy.down_substate;
	return firmware_call(netdev->card, CALL_REASON);
}

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 2, 0)
void phy_get_link_downs(struct net_device *dev, struct ethtool_link_ext_stats *stats)
{
	stats->link_down_events = to_netdev(dev)->phy.link_downs;
}
#endif

/* As on mlx5, a page that the module lacks gives EIO. */
int phy_get_module_page(struct net_device *dev, const struct ethtool_module_eeprom *page, struct netlink_ext_ack *ack)
{
	struct netdev *netdev = to_netdev(dev);
	struct phy_layer *phy = &netdev->phy;
	u32 start = page->page * ETH_MODULE_EEPROM_PAGE_LEN + page->offset;
	int err;

	if (!phy->module_reads.size)
		return -EOPNOTSUPP;
	err = firmware_call(netdev->card, CALL_MODULE);
	if (err)
		return err;
	if (page->i2c_address == 0x51 && phy->module[0] == SFP_IDENTIFIER)
		start += 2 * ETH_MODULE_EEPROM_PAGE_LEN;
	else if (page->i2c_address != 0x50)
		return -EIO;
	if (page->bank || start + page->length > phy->module_reads.size)
		return -EIO;
	memcpy(page->data, phy->module + start, page->length);
	memset(phy->module_read + start, 1, page->length);
	return page->length;
}

static ssize_t module_write(struct file *file, const char __user *data, size_t size, loff_t *offset)
{
	struct phy_layer *phy = file->private_data;

	if (size > MODULE_BYTES)
		return -E2BIG;
	if (copy_from_user(phy->module, data, size))
		return -EFAULT;
	memset(phy->module_read, 0, MODULE_BYTES);
	phy->module_reads.size = size;
	return size;
}

static const struct file_operations module_fops = { .owner = THIS_MODULE, .open = simple_open, .write = module_write };

void add_phy_controls(struct phy_layer *phy, struct dentry *dir)
{
	phy->corrected_bits = phy->corrected_blocks = phy->uncorrectable_blocks = ETHTOOL_STAT_NOT_SET;
	phy->link_downs = ETHTOOL_STAT_NOT_SET;
	phy->down_state = NO_REASON;
	phy->module_reads.data = phy->module_read;

	debugfs_create_u32("fec", 0644, dir, &phy->fec);
	debugfs_create_u64("corrected_bits", 0644, dir, &phy->corrected_bits);
	debugfs_create_u64("corrected_blocks", 0644, dir, &phy->corrected_blocks);
	debugfs_create_u64("uncorrectable_blocks", 0644, dir, &phy->uncorrectable_blocks);
	debugfs_create_u64("link_downs", 0644, dir, &phy->link_downs);
	debugfs_create_u8("down_state", 0644, dir, &phy->down_state);
	debugfs_create_u8("down_substate", 0644, dir, &phy->down_substate);
	debugfs_create_file("module", 0200, dir, phy, &module_fops);
	debugfs_create_blob("module_read", 0444, dir, &phy->module_reads);
}
