// SPDX-License-Identifier: GPL-2.0
/* A card's description, and its life. */
#include <linux/pci.h>

#include "rdmasim.h"

static LIST_HEAD(cards);
static DEFINE_MUTEX(cards_lock);

static const char *const link_names[] = {
	[LINK_IB] = "ib", [LINK_ROCE] = "roce", [LINK_IWARP] = "iwarp", [LINK_SWITCHDEV] = "switchdev",
};
static const char *const quirk_names[] = {
	[NO_PMA] = "no_pma", [NARROW_PMA] = "narrow_pma", [NO_QUERY_QP] = "no_query_qp",
	[RATE_FROM_NETDEV] = "rate_from_netdev",
};

struct dentry *numbered_dir(struct dentry *parent, u32 number)
{
	char name[12];

	snprintf(name, sizeof(name), "%u", number);
	return debugfs_create_dir(name, parent);
}

static int add_name(struct names *names, const char *name, unsigned int flags)
{
	struct rdma_stat_desc *desc = krealloc_array(names->desc, names->count + 1, sizeof(*desc), GFP_KERNEL);

	if (!desc)
		return -ENOMEM;
	desc[names->count++] = (struct rdma_stat_desc){ .name = name, .flags = flags };
	names->desc = desc;
	return 0;
}

static int parse_port(const char *text, u32 *port)
{
	return kstrtou32(text, 10, port) || *port < 1 || *port > MAX_PORTS ? -EINVAL : 0;
}

/* NUMBER NAME [PHYS_PORT_NAME] */
static int describe_netdev(struct card *card, char *words)
{
	u32 number;

	if (parse_port(strsep(&words, " "), &number) || !words)
		return -EINVAL;
	card->netdevs[number].name = strsep(&words, " ");
	card->netdevs[number].port_name = words;
	return 0;
}

/* Takes one line of a description, which is a key, a space and a value. */
static int describe(struct card *card, const char *key, char *value)
{
	int link = sysfs_match_string(link_names, value);
	int quirk = sysfs_match_string(quirk_names, value);

	if (!strcmp(key, "name"))
		card->name = value;
	else if (!strcmp(key, "node_desc"))
		card->node_desc = value;
	else if (!strcmp(key, "smi"))
		card->smi_name = value;
	else if (!strcmp(key, "link") && link >= 0)
		card->link = link;
	else if (!strcmp(key, "quirk") && quirk >= 0)
		set_bit(quirk, &card->quirks);
	else if (!strcmp(key, "ports"))
		return parse_port(value, &card->port_count);
	else if (!strcmp(key, "planes"))
		return parse_port(value, &card->planes);
	else if (!strcmp(key, "netdev"))
		return describe_netdev(card, value);
	else if (!strcmp(key, "counter"))
		return add_name(&card->port_names, value, 0);
	else if (!strcmp(key, "optional"))
		return add_name(&card->port_names, value, IB_STAT_FLAG_OPTIONAL);
	else if (!strcmp(key, "device_counter"))
		return add_name(&card->device_names, value, 0);
	else if (!strcmp(key, "statistic"))
		return add_name(&card->ethtool_names, value, 0);
	else if (!strcmp(key, "sensor"))
		return add_name(&card->sensor_names, value, 0);
	else if (!strcmp(key, "reporter"))
		return add_name(&card->reporter_names, value, 0);
	else if (!strcmp(key, "pci") && !card->pci)
		return (card->pci = find_function(value)) ? 0 : -ENODEV;
	else
		return -EINVAL;
	return 0;
}

static int parse(struct card *card)
{
	char *rest = card->text, *line;

	while ((line = strsep(&rest, "\n")) && *line) {
		char *key = strsep(&line, " ");
		int err = line ? describe(card, key, line) : -EINVAL;

		if (err)
			return err;
	}
	return card->name && !card->smi_name == !card->planes ? 0 : -EINVAL;
}

static int alloc_tables(struct card *card)
{
	for (u32 i = 0; i <= card->port_count; i++) {
		struct port *port = &card->ports[i];

		port->pma = table_alloc(&pma_names);
		port->hw = table_alloc(i ? &card->port_names : &card->device_names);
		if (!port->pma || !port->hw)
			return -ENOMEM;
	}
	return 0;
}

static ssize_t log_write(struct file *file, const char __user *data, size_t size, loff_t *offset)
{
	struct card *card = file->private_data;
	char line[256] = "";

	if (!card->pci || size >= sizeof(line) || copy_from_user(line, data, size))
		return -EINVAL;
	/* Not as an error, which the slow console would print. */
	dev_info(&card->pci->dev, "%s\n", strim(line));
	return size;
}

static const struct file_operations log_fops = { .owner = THIS_MODULE, .open = simple_open, .write = log_write };

static int create(struct card *card)
{
	int err = parse(card) ?: alloc_tables(card);

	if (err)
		return err;
	card->dir = debugfs_create_dir(card->name, rdmasim_root);
	if (IS_ERR(card->dir))
		return PTR_ERR(card->dir);
	debugfs_create_file("set", 0200, card->dir, card, &set_fops);
	debugfs_create_file("log", 0200, card->dir, card, &log_fops);
	add_call_controls(card);
	return sensors_add_to(card) ?: reporters_add_to(card) ?: netdevs_add_to(card) ?: device_add_to(card);
}

/* The controls go late: unregistering waits for hung calls, which only they can end. */
static void destroy(struct card *card)
{
	device_remove_from(card);
	netdevs_remove_from(card);
	reporters_remove_from(card);
	sensors_remove_from(card);
	debugfs_remove(card->dir);
	for (int i = 0; i <= MAX_PORTS; i++) {
		kfree(card->ports[i].pma);
		kfree(card->ports[i].hw);
		kfree(card->netdevs[i].statistics);
	}
	kfree(card->port_names.desc);
	kfree(card->device_names.desc);
	kfree(card->ethtool_names.desc);
	pci_dev_put(card->pci);
	kfree(card->text);
	kfree(card);
}

int card_add(char *text)
{
	static atomic_t last_id;
	struct card *card = kzalloc(sizeof(*card), GFP_KERNEL);
	int err;

	if (!card)
		return -ENOMEM;
	card->id = atomic_inc_return(&last_id);
	card->port_count = 1;
	card->node_desc = "simulated";
	card->text = kstrdup(text, GFP_KERNEL);
	mutex_init(&card->values_lock);
	xa_init(&card->bound);
	err = card->text ? create(card) : -ENOMEM;
	if (err) {
		destroy(card);
		return err;
	}
	mutex_lock(&cards_lock);
	list_add(&card->node, &cards);
	mutex_unlock(&cards_lock);
	return 0;
}

/* Takes the name that the card was added with. */
int card_del(char *name)
{
	struct card *card;

	mutex_lock(&cards_lock);
	list_for_each_entry(card, &cards, node) {
		if (sysfs_streq(card->name, name)) {
			list_del(&card->node);
			mutex_unlock(&cards_lock);
			destroy(card);
			return 0;
		}
	}
	mutex_unlock(&cards_lock);
	return -ENODEV;
}

void card_del_all(void)
{
	struct card *card, *next;

	list_for_each_entry_safe(card, next, &cards, node)
		destroy(card);
}
