/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What lies beneath a netdev. Its controls are in CARD/netdevs/N/, and a new netdev has none of it:
 *
 *   fec                   the active mode, as an ETHTOOL_FEC_* flag
 *   corrected_bits, corrected_blocks, uncorrectable_blocks, link_downs
 *   down_state            an enum ethtool_link_ext_state, with its down_substate
 *   module                takes a module's memory: the lower page, then the upper ones from 0 on; or an SFP's A0h and A2h
 *   module_read           is as long, and has a 1 for each byte that was read since
 */
#ifndef RDMASIM_PHY_H
#define RDMASIM_PHY_H

#include <linux/debugfs.h>
#include <linux/ethtool.h>
#include <linux/version.h>

#define MODULE_BYTES (ETH_MODULE_EEPROM_PAGE_LEN * (1 + 0x12))

struct phy_layer {
	u32 fec;
	u64 corrected_bits, corrected_blocks, uncorrectable_blocks, link_downs;
	u8 down_state, down_substate;
	u8 module[MODULE_BYTES], module_read[MODULE_BYTES];
	struct debugfs_blob_wrapper module_reads; /* its size is the module's */
};

void add_phy_controls(struct phy_layer *phy, struct dentry *dir);
int phy_get_fec(struct net_device *dev, struct ethtool_fecparam *fec);
void phy_get_fec_stats(struct net_device *dev, struct ethtool_fec_stats *stats);
int phy_get_down_reason(struct net_device *dev, struct ethtool_link_ext_state_info *info);
int phy_get_module_page(struct net_device *dev, const struct ethtool_module_eeprom *page, struct netlink_ext_ack *ack);

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 2, 0)
void phy_get_link_downs(struct net_device *dev, struct ethtool_link_ext_stats *stats);
#define LINK_DOWNS_OP .get_link_ext_stats = phy_get_link_downs,
#else
#define LINK_DOWNS_OP
#endif

#define PHY_ETHTOOL_OPS \
	.get_fecparam = phy_get_fec, .get_fec_stats = phy_get_fec_stats, .get_link_ext_state = phy_get_down_reason, \
	LINK_DOWNS_OP .get_module_eeprom_by_page = phy_get_module_page

#endif
