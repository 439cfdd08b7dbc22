/* SPDX-License-Identifier: GPL-2.0 */
/*
 * rdmasim: simulated RDMA cards under the kernel's real ib_core. For the test VM only.
 *
 * It carries no traffic. It answers the calls that a monitor causes, so that sysfs, nldev, uverbs
 * and ethtool are the kernel's own. Package guest drives it through /sys/kernel/debug/rdmasim:
 *
 *   add, del              take a card's description (card.c), and its name
 *   driver                takes a name, and registers a PCI driver under it (pci.c)
 *   connect               makes a kernel module's queue pair (ulp.c)
 *   CARD/set              sets counters, or lets them run (values.c)
 *   CARD/event            takes an enum ib_event_type, and dispatches it for port 1
 *   CARD/log              takes a line, and logs it as the driver of the card's PCI function
 *   CARD/calls/KIND/      count, delay_us, hang, and fail, which takes an errno (calls.c)
 *   CARD/ports/N/         state, phys_state, width, speed (device.c)
 *   CARD/netdevs/N/       speed, hidden, change_every (netdev.c), and what phy.h lists
 *   CARD/sensors/LABEL/   input, crit (hwmon.c)
 *   CARD/reporters/NAME   takes any number, and reports a fault (devlink.c)
 */
#ifndef RDMASIM_H
#define RDMASIM_H

#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/version.h>
#include <rdma/ib_verbs.h>

#include "phy.h"

#define MAX_PORTS 32
#define MAX_TEXT SZ_64K

/* The calls that reach the firmware on a real card. */
enum call_kind {
	CALL_PMA, CALL_STATS, CALL_PORT, CALL_QP, CALL_BOUND, CALL_ETHTOOL, CALL_SPEED,
	CALL_FEC, CALL_REASON, CALL_MODULE, CALL_DCB,
	CALL_SENSOR, CALL_RECOVER,
	CALL_KINDS
};

struct call {
	atomic_t count;
	u32 delay_us, fail;
	bool hang;
};

struct names {
	struct rdma_stat_desc *desc;
	int count;
};

/* A counter had its value at the time since. It grows by rate a second, for burst of each period. */
struct counter {
	u64 value, rate;
	u64 since, burst, period; /* ns */
};

struct table {
	const struct names *names;
	struct counter counters[];
};

struct port {
	u32 state, phys_state, width, speed;
	struct table *pma, *hw;
	struct net_device *netdev;
};

/* A netdev with a number above the card's last port belongs to no port. */
struct netdev {
	struct card *card;
	const char *name, *port_name;
	struct net_device *dev;
	struct table *statistics;
	u32 speed, hidden, change_every;
	u32 counted, first;
	struct phy_layer phy;
	u8 pfc;
};

enum link { LINK_IB, LINK_ROCE, LINK_IWARP, LINK_SWITCHDEV };
enum quirk { NO_PMA, NARROW_PMA, NO_QUERY_QP, RATE_FROM_NETDEV };

struct card {
	struct list_head node;
	struct dentry *dir;
	u32 id;

	char *text; /* the description; all names point into it */
	const char *name, *node_desc, *smi_name;
	enum link link;
	unsigned long quirks;
	u32 port_count, planes;
	struct names port_names, device_names, ethtool_names;
	struct pci_dev *pci;

	struct names sensor_names, reporter_names;
	struct sensors *sensors;
	struct devlink *devlink;

	struct ib_device *ib;
	struct port ports[MAX_PORTS + 1]; /* by number; 0 has the device's counters */
	struct netdev netdevs[MAX_PORTS + 1];
	struct xarray bound; /* the table of each bound set, by its id */
	struct mutex values_lock;
	struct call calls[CALL_KINDS];
	atomic_t last_qpn;
};

/* A card has one of these, and a second if it has planes. */
struct sim_device {
	struct ib_device ib;
	struct card *card;
	bool smi;
};

#define to_device(p) container_of(p, struct sim_device, ib)
#define to_card(p) (to_device(p)->card)
#define to_netdev(dev) (*(struct netdev **)netdev_priv(dev))
#define has_quirk(card, quirk) test_bit(quirk, &(card)->quirks)

/* calls.c */
int firmware_call(struct card *card, enum call_kind kind);
void add_call_controls(struct card *card);

/* card.c */
struct dentry *numbered_dir(struct dentry *parent, u32 number);
int card_add(char *text);
int card_del(char *name);
void card_del_all(void);

/* dcb.c */
extern const struct dcbnl_rtnl_ops dcb_ops;

/* device.c */
int device_add_to(struct card *card);
void device_remove_from(struct card *card);

/* devlink.c */
int reporters_add_to(struct card *card);
void reporters_remove_from(struct card *card);

/* hwmon.c */
int sensors_add_to(struct card *card);
void sensors_remove_from(struct card *card);

/* main.c */
extern struct dentry *rdmasim_root;

/* netdev.c */
int netdevs_add_to(struct card *card);
void netdevs_remove_from(struct card *card);

/* pci.c */
int driver_add(char *name);
void driver_del_all(void);
struct pci_dev *find_function(const char *address);

/* pma.c */
extern const struct names pma_names;
extern const struct ib_device_ops pma_ops;

/* stats.c */
void set_stats_ops(struct ib_device *ib);

/* ulp.c */
extern const struct file_operations connect_fops;

/* values.c */
extern const struct file_operations set_fops;
struct table *table_alloc(const struct names *names);
void table_read(struct card *card, const struct table *table, int first, u64 *out);

/* verbs.c */
void set_verbs_ops(struct ib_device *ib);

#endif
