// SPDX-License-Identifier: GPL-2.0
/* A netdev's PFC, which "dcb pfc set" changes. The kernel itself keeps what "dcb app" adds. */
#include <linux/netdevice.h>
#include <net/dcbnl.h>

#include "rdmasim.h"

static struct netdev *netdev_of(struct net_device *dev)
{
	return *(struct netdev **)netdev_priv(dev);
}

static int get_pfc(struct net_device *dev, struct ieee_pfc *pfc)
{
	pfc->pfc_cap = IEEE_8021QAZ_MAX_TCS;
	pfc->pfc_en = netdev_of(dev)->pfc;
	return firmware_call(netdev_of(dev)->card, CALL_DCB);
}

static int set_pfc(struct net_device *dev, struct ieee_pfc *pfc)
{
	netdev_of(dev)->pfc = pfc->pfc_en;
	return 0;
}

const struct dcbnl_rtnl_ops dcb_ops = { .ieee_getpfc = get_pfc, .ieee_setpfc = set_pfc };
