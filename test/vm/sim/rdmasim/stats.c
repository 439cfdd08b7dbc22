// SPDX-License-Identifier: GPL-2.0
/* Hardware counters: of a port, of the device, and bound to queue pairs. */
#include <rdma/rdma_counter.h>

#include "rdmasim.h"

/* With a lifespan of 0, sysfs never gives a value from before it was set. */
static struct rdma_hw_stats *alloc_stats(const struct names *names)
{
	struct rdma_hw_stats *stats = rdma_alloc_hw_stats_struct(names->desc, names->count, 0);

	for (int i = 0; stats && i < names->count; i++)
		if (names->desc[i].flags & IB_STAT_FLAG_OPTIONAL)
			set_bit(i, stats->is_disabled);
	return stats;
}

static struct rdma_hw_stats *alloc_port_stats(struct ib_device *ib, u32 port)
{
	return alloc_stats(&to_card(ib)->port_names);
}

static struct rdma_hw_stats *alloc_device_stats(struct ib_device *ib)
{
	return alloc_stats(&to_card(ib)->device_names);
}

static int get_stats(struct ib_device *ib, struct rdma_hw_stats *stats, u32 port, int index)
{
	struct card *card = to_card(ib);
	int err = firmware_call(card, CALL_STATS);

	if (err)
		return err;
	table_read(card, card->ports[port].hw, 0, stats->value);
	return stats->num_counters;
}

static int switch_optional(struct ib_device *ib, u32 port, unsigned int index, bool enable)
{
	return 0;
}

static struct rdma_hw_stats *alloc_bound_stats(struct rdma_counter *set)
{
	return alloc_stats(&to_card(set->device)->port_names);
}

static int update_bound(struct rdma_counter *set)
{
	struct card *card = to_card(set->device);
	struct table *table = xa_load(&card->bound, set->id);
	int err = firmware_call(card, CALL_BOUND);

	if (!err && table)
		table_read(card, table, 0, set->stats->value);
	return err;
}

/* ib_core leaves it to the driver to number a set, and to note it in the queue pair. */
static int bind_qp(struct rdma_counter *set, struct ib_qp *qp)
{
	static atomic_t last_id;
	struct card *card = to_card(set->device);

	if (!set->id) {
		struct table *table = table_alloc(&card->port_names);

		set->id = atomic_inc_return(&last_id);
		if (!table || xa_insert(&card->bound, set->id, table, GFP_KERNEL)) {
			kfree(table);
			return -ENOMEM;
		}
	}
	qp->counter = set;
	return 0;
}

static int unbind_qp(struct ib_qp *qp)
{
	qp->counter = NULL;
	return 0;
}

static int free_bound(struct rdma_counter *set)
{
	struct card *card = to_card(set->device);

	mutex_lock(&card->values_lock);
	kfree(xa_erase(&card->bound, set->id));
	mutex_unlock(&card->values_lock);
	return 0;
}

static const struct ib_device_ops device_ops = {
	.alloc_hw_device_stats = alloc_device_stats,
	.get_hw_stats = get_stats,
};

static const struct ib_device_ops port_ops = {
	.alloc_hw_port_stats = alloc_port_stats,
	.get_hw_stats = get_stats,
	.modify_hw_stat = switch_optional,
	.counter_alloc_stats = alloc_bound_stats,
	.counter_update_stats = update_bound,
	.counter_bind_qp = bind_qp,
	.counter_unbind_qp = unbind_qp,
	.counter_dealloc = free_bound,
};

/* ib_core goes by which operations exist, so a card has only those that it has counters for. */
void set_stats_ops(struct ib_device *ib)
{
	if (to_card(ib)->device_names.count)
		ib_set_device_ops(ib, &device_ops);
	if (to_card(ib)->port_names.count)
		ib_set_device_ops(ib, &port_ops);
}
