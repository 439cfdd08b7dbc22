// SPDX-License-Identifier: GPL-2.0
/*
 * A queue pair as NVMe-oF and NFS make theirs: through an rdma_cm id. The id, the PD and the CQ
 * bear the module's name, and the queue pair that of rdma_cm.
 *
 * Write "MODULE ADDRESS" to the file, with an IPv4 address of any RoCE device. The objects last
 * until the file is closed, and until then the device cannot go.
 */
#include <linux/inet.h>
#include <rdma/rdma_cm.h>

#include "rdmasim.h"

struct connection {
	char module[32];
	struct rdma_cm_id *id;
	struct ib_pd *pd;
	struct ib_cq *cq;
};

static int ignore_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return 0;
}

static int create_objects(struct connection *c, struct sockaddr_in *local)
{
	struct ib_qp_init_attr attr = {
		.qp_type = IB_QPT_RC, .cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
	};
	int err;

	c->id = __rdma_create_kernel_id(&init_net, ignore_event, NULL, RDMA_PS_TCP, IB_QPT_RC, c->module);
	if (IS_ERR(c->id))
		return PTR_ERR(c->id);
	err = rdma_bind_addr(c->id, (struct sockaddr *)local);
	if (err || !c->id->device)
		return err ?: -ENODEV;
	c->pd = __ib_alloc_pd(c->id->device, 0, c->module);
	if (IS_ERR(c->pd))
		return PTR_ERR(c->pd);
	c->cq = __ib_alloc_cq(c->id->device, NULL, 4, 0, IB_POLL_WORKQUEUE, c->module);
	if (IS_ERR(c->cq))
		return PTR_ERR(c->cq);
	attr.send_cq = attr.recv_cq = c->cq;
	return rdma_create_qp(c->id, c->pd, &attr);
}

static ssize_t connect_write(struct file *file, const char __user *data, size_t size, loff_t *offset)
{
	struct connection *c = file->private_data;
	struct sockaddr_in local = { .sin_family = AF_INET };
	char text[64] = "", address[16];

	if (c->id || size >= sizeof(text) || copy_from_user(text, data, size) ||
	    sscanf(text, "%31s %15s", c->module, address) != 2)
		return -EINVAL;
	local.sin_addr.s_addr = in_aton(address);
	return create_objects(c, &local) ?: size;
}

static int connect_open(struct inode *inode, struct file *file)
{
	file->private_data = kzalloc(sizeof(struct connection), GFP_KERNEL);
	return file->private_data ? 0 : -ENOMEM;
}

static int connect_release(struct inode *inode, struct file *file)
{
	struct connection *c = file->private_data;

	if (!IS_ERR_OR_NULL(c->id) && c->id->qp)
		rdma_destroy_qp(c->id);
	if (!IS_ERR_OR_NULL(c->cq))
		ib_free_cq(c->cq);
	if (!IS_ERR_OR_NULL(c->pd))
		ib_dealloc_pd(c->pd);
	if (!IS_ERR_OR_NULL(c->id))
		rdma_destroy_id(c->id);
	kfree(c);
	return 0;
}

const struct file_operations connect_fops = {
	.owner = THIS_MODULE, .open = connect_open, .write = connect_write, .release = connect_release,
};
