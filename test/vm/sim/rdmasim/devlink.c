// SPDX-License-Identifier: GPL-2.0
/* A card's devlink health reporters. The kernel counts, and holds the card's devlink lock over a recovery. */
#include <linux/pci.h>
#include <net/devlink.h>

#include "rdmasim.h"

struct reporter {
	struct devlink_health_reporter_ops ops;
	struct devlink_health_reporter *health;
};

static int recover(struct devlink_health_reporter *health, void *context, struct netlink_ext_ack *extack)
{
	return firmware_call(devlink_health_reporter_priv(health), CALL_RECOVER);
}

/* Returns once the recovery has ended, well or not. */
static int report(void *data, u64 ignored)
{
	struct reporter *reporter = data;

	devlink_health_report(reporter->health, "simulated fault", NULL);
	return 0;
}

DEFINE_DEBUGFS_ATTRIBUTE(report_fops, NULL, report, "%llu\n");

static const struct devlink_ops no_ops;

int reporters_add_to(struct card *card)
{
	const struct names *names = &card->reporter_names;
	struct reporter *reporters;
	struct dentry *dir;

	if (!names->count)
		return 0;
	if (!card->pci)
		return -EINVAL;
	card->devlink = devlink_alloc(&no_ops, names->count * sizeof(*reporters), &card->pci->dev);
	if (!card->devlink)
		return -ENOMEM;
	devlink_register(card->devlink);
	reporters = devlink_priv(card->devlink);
	dir = debugfs_create_dir("reporters", card->dir);
	for (int i = 0; i < names->count; i++) {
		struct reporter *r = &reporters[i];

		r->ops = (struct devlink_health_reporter_ops){ .name = (char *)names->desc[i].name, .recover = recover };
		r->health = devlink_health_reporter_create(card->devlink, &r->ops, 0, card);
		if (IS_ERR(r->health))
			return PTR_ERR(r->health);
		debugfs_create_file_unsafe(r->ops.name, 0200, dir, r, &report_fops);
	}
	return 0;
}

void reporters_remove_from(struct card *card)
{
	if (card->devlink) {
		struct reporter *reporters = devlink_priv(card->devlink);

		debugfs_lookup_and_remove("reporters", card->dir);
		for (int i = 0; i < card->reporter_names.count; i++)
			if (!IS_ERR_OR_NULL(reporters[i].health))
				devlink_health_reporter_destroy(reporters[i].health);
		devlink_unregister(card->devlink);
		devlink_free(card->devlink);
	}
	kfree(card->reporter_names.desc);
}
