// SPDX-License-Identifier: GPL-2.0
/* A card's temperature sensors. As on mlx5, each value and each limit is a firmware command. */
#include <linux/hwmon.h>
#include <linux/pci.h>

#include "rdmasim.h"

#define MAX_SENSORS 4
#define SENSOR (HWMON_T_INPUT | HWMON_T_CRIT | HWMON_T_LABEL)

struct sensors {
	struct device *hwmon;
	u32 input[MAX_SENSORS], crit[MAX_SENSORS]; /* thousandths of a degree */
};

static umode_t sensor_mode(const void *data, enum hwmon_sensor_types type, u32 attr, int channel)
{
	const struct card *card = data;

	return channel < card->sensor_names.count ? 0444 : 0;
}

static int sensor_read(struct device *dev, enum hwmon_sensor_types type, u32 attr, int channel, long *value)
{
	struct card *card = dev_get_drvdata(dev);
	int err = firmware_call(card, CALL_SENSOR);

	*value = attr == hwmon_temp_input ? card->sensors->input[channel] : card->sensors->crit[channel];
	return err;
}

static int sensor_label(struct device *dev, enum hwmon_sensor_types type, u32 attr, int channel, const char **label)
{
	struct card *card = dev_get_drvdata(dev);

	*label = card->sensor_names.desc[channel].name;
	return 0;
}

static const struct hwmon_ops ops = { .is_visible = sensor_mode, .read = sensor_read, .read_string = sensor_label };
static const struct hwmon_channel_info *channels[] = { HWMON_CHANNEL_INFO(temp, SENSOR, SENSOR, SENSOR, SENSOR), NULL };
static const struct hwmon_chip_info chip = { .ops = &ops, .info = channels };

int sensors_add_to(struct card *card)
{
	struct dentry *all;

	if (!card->sensor_names.count)
		return 0;
	if (!card->pci || card->sensor_names.count > MAX_SENSORS)
		return -EINVAL;
	card->sensors = kzalloc(sizeof(*card->sensors), GFP_KERNEL);
	if (!card->sensors)
		return -ENOMEM;
	all = debugfs_create_dir("sensors", card->dir);
	for (int i = 0; i < card->sensor_names.count; i++) {
		struct dentry *dir = debugfs_create_dir(card->sensor_names.desc[i].name, all);

		debugfs_create_u32("input", 0644, dir, &card->sensors->input[i]);
		debugfs_create_u32("crit", 0644, dir, &card->sensors->crit[i]);
	}
	card->sensors->hwmon = hwmon_device_register_with_info(&card->pci->dev, "rdmasim", card, &chip, NULL);
	return PTR_ERR_OR_ZERO(card->sensors->hwmon);
}

void sensors_remove_from(struct card *card)
{
	if (card->sensors) {
		if (!IS_ERR(card->sensors->hwmon))
			hwmon_device_unregister(card->sensors->hwmon);
		debugfs_lookup_and_remove("sensors", card->dir);
	}
	kfree(card->sensors);
	kfree(card->sensor_names.desc);
}
