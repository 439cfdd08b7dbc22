// SPDX-License-Identifier: GPL-2.0
/* The module, and its controls that belong to no card. */
#include "rdmasim.h"

struct dentry *rdmasim_root;

/* Hands what was written, in one piece, to the function that the file was made with. */
static ssize_t command_write(struct file *file, const char __user *data, size_t size, loff_t *offset)
{
	int (*command)(char *text) = file->private_data;
	char *text = size > MAX_TEXT ? ERR_PTR(-E2BIG) : memdup_user_nul(data, size);
	int err;

	if (IS_ERR(text))
		return PTR_ERR(text);
	err = command(text);
	kfree(text);
	return err ?: size;
}

static const struct file_operations command_fops = {
	.owner = THIS_MODULE, .open = simple_open, .write = command_write,
};

static int __init rdmasim_init(void)
{
	rdmasim_root = debugfs_create_dir("rdmasim", NULL);
	debugfs_create_file("add", 0200, rdmasim_root, card_add, &command_fops);
	debugfs_create_file("del", 0200, rdmasim_root, card_del, &command_fops);
	debugfs_create_file("driver", 0200, rdmasim_root, driver_add, &command_fops);
	debugfs_create_file("connect", 0200, rdmasim_root, NULL, &connect_fops);
	return 0;
}

static void __exit rdmasim_exit(void)
{
	card_del_all();
	debugfs_remove(rdmasim_root);
	driver_del_all();
}

module_init(rdmasim_init);
module_exit(rdmasim_exit);
MODULE_DESCRIPTION("Simulated RDMA cards for testing monitors");
MODULE_LICENSE("GPL");
