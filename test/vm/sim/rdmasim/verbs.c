// SPDX-License-Identifier: GPL-2.0
/* Verbs: as much as ib_core's MAD layer needs, and a process to hold idle objects. */
#include <linux/kfifo.h>
#include <net/netlink.h>

#include "rdmasim.h"

struct sim_cq {
	struct ib_cq ib;
	spinlock_t lock;
	bool armed;
	DECLARE_KFIFO_PTR(done, struct ib_wc);
};

struct sim_qp {
	struct ib_qp ib;
	enum ib_qp_state state;
};

struct sim_ah { struct ib_ah ib; };
struct sim_pd { struct ib_pd ib; };
struct sim_srq { struct ib_srq ib; };
struct sim_context { struct ib_ucontext ib; };

#define to_cq(p) container_of(p, struct sim_cq, ib)
#define to_qp(p) container_of(p, struct sim_qp, ib)

static int sim_alloc_context(struct ib_ucontext *context, struct ib_udata *udata) { return 0; }
static void sim_drop_context(struct ib_ucontext *context) {}
static int sim_pd(struct ib_pd *pd, struct ib_udata *udata) { return 0; }
static int sim_destroy_ah(struct ib_ah *ah, u32 flags) { return 0; }
static int sim_create_ah(struct ib_ah *ah, struct rdma_ah_init_attr *attr, struct ib_udata *udata) { return 0; }
static int sim_create_srq(struct ib_srq *srq, struct ib_srq_init_attr *attr, struct ib_udata *udata) { return 0; }
static int sim_destroy_srq(struct ib_srq *srq, struct ib_udata *udata) { return 0; }
static int sim_destroy_qp(struct ib_qp *qp, struct ib_udata *udata) { return 0; }
static int sim_post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad) { return 0; }
static struct ib_mr *sim_dma_mr(struct ib_pd *pd, int access) { return ERR_PTR(-EOPNOTSUPP); }

/* It pins no memory. */
static struct ib_mr *sim_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access, struct ib_udata *udata)
{
	return kzalloc(sizeof(struct ib_mr), GFP_KERNEL) ?: ERR_PTR(-ENOMEM);
}

static int sim_dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
	kfree(mr);
	return 0;
}

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 11, 0)
static int sim_create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr, struct uverbs_attr_bundle *unused)
#else
static int sim_create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr, struct ib_udata *unused)
#endif
{
	spin_lock_init(&to_cq(ib)->lock);
	ib->cqe = clamp(attr->cqe, 2U, 4096U);
	return kfifo_alloc(&to_cq(ib)->done, ib->cqe, GFP_KERNEL);
}

static int sim_destroy_cq(struct ib_cq *ib, struct ib_udata *udata)
{
	kfifo_free(&to_cq(ib)->done);
	return 0;
}

static int sim_poll_cq(struct ib_cq *ib, int most, struct ib_wc *wc)
{
	return kfifo_out_spinlocked(&to_cq(ib)->done, wc, most, &to_cq(ib)->lock);
}

static int sim_arm_cq(struct ib_cq *ib, enum ib_cq_notify_flags flags)
{
	struct sim_cq *cq = to_cq(ib);
	unsigned long irq;
	bool missed;

	spin_lock_irqsave(&cq->lock, irq);
	cq->armed = true;
	missed = !kfifo_is_empty(&cq->done);
	spin_unlock_irqrestore(&cq->lock, irq);
	return missed && (flags & IB_CQ_REPORT_MISSED_EVENTS);
}

static void finish(struct ib_cq *ib, struct ib_wc wc)
{
	struct sim_cq *cq = to_cq(ib);
	unsigned long irq;
	bool notify;

	spin_lock_irqsave(&cq->lock, irq);
	kfifo_put(&cq->done, wc);
	notify = cq->armed;
	cq->armed = false;
	spin_unlock_irqrestore(&cq->lock, irq);
	if (notify)
		ib->comp_handler(ib, ib->cq_context);
}

static int sim_create_qp(struct ib_qp *ib, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	if (attr->qp_type == IB_QPT_SMI || attr->qp_type == IB_QPT_GSI)
		ib->qp_num = attr->qp_type == IB_QPT_GSI;
	else
		ib->qp_num = atomic_inc_return(&to_card(ib->device)->last_qpn) + 1;
	return 0;
}

static int sim_modify_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	if (mask & IB_QP_STATE)
		to_qp(ib)->state = attr->qp_state;
	return 0;
}

static int sim_query_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask, struct ib_qp_init_attr *init)
{
	*attr = (struct ib_qp_attr){ .qp_state = to_qp(ib)->state, .port_num = ib->port };
	return firmware_call(to_card(ib->device), CALL_QP);
}

/* One driver attribute of each type that nldev has a helper for. */
static int sim_qp_details(struct sk_buff *msg, struct ib_qp *qp)
{
	struct nlattr *table = nla_nest_start(msg, RDMA_NLDEV_ATTR_DRIVER);

	if (!table || rdma_nl_put_driver_u32(msg, "sq_depth", 64) ||
	    rdma_nl_put_driver_u32_hex(msg, "flags", 0xbeef) ||
	    rdma_nl_put_driver_u64(msg, "wqes", 1ULL << 40) ||
	    rdma_nl_put_driver_u64_hex(msg, "queue_addr", 0xffff888000001000ULL) ||
	    rdma_nl_put_driver_string(msg, "mode", "idle")) {
		if (table)
			nla_nest_cancel(msg, table);
		return -EMSGSIZE;
	}
	nla_nest_end(msg, table);
	return 0;
}

/* Only the MAD layer may send, and what it sends is lost. */
static int sim_post_send(struct ib_qp *ib, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
	if (ib->qp_num > 1) {
		*bad = wr;
		return -EOPNOTSUPP;
	}
	for (; wr; wr = wr->next)
		finish(ib->send_cq, (struct ib_wc){ .wr_cqe = wr->wr_cqe, .opcode = IB_WC_SEND, .qp = ib });
	return 0;
}

static const struct ib_device_ops verbs_ops = {
	.alloc_ucontext = sim_alloc_context,
	.dealloc_ucontext = sim_drop_context,
	.disassociate_ucontext = sim_drop_context, /* without it a device cannot change netns */
	.alloc_pd = sim_pd,
	.dealloc_pd = sim_pd,
	.create_ah = sim_create_ah,
	.destroy_ah = sim_destroy_ah,
	.get_dma_mr = sim_dma_mr,
	.reg_user_mr = sim_user_mr,
	.dereg_mr = sim_dereg_mr,
	.create_cq = sim_create_cq,
	.destroy_cq = sim_destroy_cq,
	.poll_cq = sim_poll_cq,
	.req_notify_cq = sim_arm_cq,
	.create_srq = sim_create_srq,
	.destroy_srq = sim_destroy_srq,
	.create_qp = sim_create_qp,
	.destroy_qp = sim_destroy_qp,
	.modify_qp = sim_modify_qp,
	.fill_res_qp_entry = sim_qp_details,
	.post_recv = sim_post_recv,
	.post_send = sim_post_send,
	INIT_RDMA_OBJ_SIZE(ib_ah, sim_ah, ib),
	INIT_RDMA_OBJ_SIZE(ib_cq, sim_cq, ib),
	INIT_RDMA_OBJ_SIZE(ib_pd, sim_pd, ib),
	INIT_RDMA_OBJ_SIZE(ib_qp, sim_qp, ib),
	INIT_RDMA_OBJ_SIZE(ib_srq, sim_srq, ib),
	INIT_RDMA_OBJ_SIZE(ib_ucontext, sim_context, ib),
};

void set_verbs_ops(struct ib_device *ib)
{
	ib_set_device_ops(ib, &verbs_ops);
	if (!has_quirk(to_card(ib), NO_QUERY_QP))
		ib->ops.query_qp = sim_query_qp;
}
