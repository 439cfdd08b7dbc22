// SPDX-License-Identifier: GPL-2.0
/*
 * PCI drivers that do nothing, and bind only by driver_override. They give a card's function the
 * driver link by which monitors tell its vendor, and virtual functions.
 */
#include <linux/pci.h>

#include "rdmasim.h"

struct named_driver {
	struct list_head node;
	struct pci_driver pci;
	char name[32];
};

static LIST_HEAD(drivers);
static DEFINE_MUTEX(drivers_lock);

static int probe(struct pci_dev *pci, const struct pci_device_id *id)
{
	return 0;
}

static void remove(struct pci_dev *pci)
{
	pci_disable_sriov(pci);
}

int driver_add(char *name)
{
	struct named_driver *driver = kzalloc(sizeof(*driver), GFP_KERNEL);
	int err;

	if (!driver)
		return -ENOMEM;
	strscpy(driver->name, strim(name), sizeof(driver->name));
	driver->pci = (struct pci_driver){
		.name = driver->name, .probe = probe, .remove = remove, .sriov_configure = pci_sriov_configure_simple,
	};
	err = pci_register_driver(&driver->pci);
	if (err) {
		kfree(driver);
		return err;
	}
	mutex_lock(&drivers_lock);
	list_add(&driver->node, &drivers);
	mutex_unlock(&drivers_lock);
	return 0;
}

void driver_del_all(void)
{
	struct named_driver *driver, *next;

	list_for_each_entry_safe(driver, next, &drivers, node) {
		pci_unregister_driver(&driver->pci);
		kfree(driver);
	}
}

/* The caller must put the function. */
struct pci_dev *find_function(const char *address)
{
	unsigned int domain, bus, slot, function;

	if (sscanf(address, "%x:%x:%x.%x", &domain, &bus, &slot, &function) != 4)
		return NULL;
	return pci_get_domain_bus_and_slot(domain, bus, PCI_DEVFN(slot, function));
}
