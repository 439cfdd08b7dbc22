// SPDX-License-Identifier: GPL-2.0
/* The values of counters. Nothing ticks: a running counter is worked out when it is read. */
#include "rdmasim.h"

struct table *table_alloc(const struct names *names)
{
	struct table *table = kzalloc(struct_size(table, counters, names->count), GFP_KERNEL);

	if (table)
		table->names = names;
	return table;
}

/* Periods count from the clock's start, so all counters with one period burst together. */
static u64 time_running(const struct counter *c, u64 now)
{
	return c->period ? now / c->period * c->burst + min(now % c->period, c->burst) : now;
}

static u64 value_at(const struct counter *c, u64 now)
{
	return c->value + mul_u64_u64_div_u64(c->rate, time_running(c, now) - time_running(c, c->since), NSEC_PER_SEC);
}

/* Gives the values from the first on, all as they were at one moment. */
void table_read(struct card *card, const struct table *table, int first, u64 *out)
{
	u64 now;

	mutex_lock(&card->values_lock);
	now = ktime_get_ns();
	for (int i = first; i < table->names->count; i++)
		*out++ = value_at(&table->counters[i], now);
	mutex_unlock(&card->values_lock);
}

static struct table *find_table(struct card *card, const char *kind, u32 number)
{
	if (!strcmp(kind, "bound"))
		return xa_load(&card->bound, number);
	if (number > MAX_PORTS)
		return NULL;
	if (!strcmp(kind, "pma"))
		return card->ports[number].pma;
	if (!strcmp(kind, "hw"))
		return card->ports[number].hw;
	if (!strcmp(kind, "ethtool"))
		return card->netdevs[number].statistics;
	return NULL;
}

static struct counter *find_counter(struct table *table, const char *name)
{
	for (int i = 0; table && i < table->names->count; i++)
		if (!strcmp(table->names->desc[i].name, name))
			return &table->counters[i];
	return NULL;
}

/*
 * Takes one of these, where KIND is pma, hw, ethtool or bound, and NUMBER that of a port, a netdev
 * or a bound set. "hw 0" is the device's own counters.
 *
 *   KIND NUMBER = VALUE:NAME
 *   KIND NUMBER + RATE BURST_NS PERIOD_NS:NAME
 */
static int set(struct card *card, char *name, u64 now)
{
	const char *order = strsep(&name, ":");
	u64 amount, burst, period;
	struct counter *counter;
	char kind[8], sign;
	u32 number;
	int words = sscanf(order, "%7s %u %c %llu %llu %llu", kind, &number, &sign, &amount, &burst, &period);

	if (!name || words < 4)
		return -EINVAL;
	counter = find_counter(find_table(card, kind, number), name);
	if (!counter)
		return -ENOENT;
	if (sign == '=' && words == 4) {
		counter->value = amount;
		counter->since = now;
	} else if (sign == '+' && words == 6 && burst <= period) {
		*counter = (struct counter){ value_at(counter, now), amount, now, burst, period };
	} else {
		return -EINVAL;
	}
	return 0;
}

/* The lines of one write take effect at the same moment. */
static ssize_t set_write(struct file *file, const char __user *data, size_t size, loff_t *offset)
{
	char *text = size > MAX_TEXT ? ERR_PTR(-E2BIG) : memdup_user_nul(data, size);
	struct card *card = file->private_data;
	char *rest = text, *line;
	int err = 0;
	u64 now;

	if (IS_ERR(text))
		return PTR_ERR(text);
	mutex_lock(&card->values_lock);
	now = ktime_get_ns();
	while (!err && (line = strsep(&rest, "\n")) && *line)
		err = set(card, line, now);
	mutex_unlock(&card->values_lock);
	kfree(text);
	return err ?: size;
}

const struct file_operations set_fops = { .owner = THIS_MODULE, .open = simple_open, .write = set_write };
