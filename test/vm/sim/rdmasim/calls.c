// SPDX-License-Identifier: GPL-2.0
/* Counting, slowing, failing and hanging a card's calls. */
#include <linux/delay.h>

#include "rdmasim.h"

static const char *const kind_names[CALL_KINDS] = {
	[CALL_PMA] = "pma", [CALL_STATS] = "stats", [CALL_PORT] = "port", [CALL_QP] = "qp",
	[CALL_BOUND] = "bound", [CALL_ETHTOOL] = "ethtool", [CALL_SPEED] = "speed",
	[CALL_FEC] = "fec", [CALL_REASON] = "reason", [CALL_MODULE] = "module", [CALL_DCB] = "dcb",
	[CALL_SENSOR] = "sensor", [CALL_RECOVER] = "recover",
};

/* Stands for a wait on the firmware. Like the real one, no signal ends it. */
int firmware_call(struct card *card, enum call_kind kind)
{
	struct call *call = &card->calls[kind];
	u32 delay = READ_ONCE(call->delay_us);

	atomic_inc(&call->count);
	if (delay)
		usleep_range(delay, delay + 1);
	while (READ_ONCE(call->hang))
		msleep(20);
	return -(int)READ_ONCE(call->fail);
}

void add_call_controls(struct card *card)
{
	struct dentry *calls = debugfs_create_dir("calls", card->dir);

	for (int i = 0; i < CALL_KINDS; i++) {
		struct dentry *dir = debugfs_create_dir(kind_names[i], calls);

		debugfs_create_atomic_t("count", 0644, dir, &card->calls[i].count);
		debugfs_create_u32("delay_us", 0644, dir, &card->calls[i].delay_us);
		debugfs_create_u32("fail", 0644, dir, &card->calls[i].fail);
		debugfs_create_bool("hang", 0644, dir, &card->calls[i].hang);
	}
}
