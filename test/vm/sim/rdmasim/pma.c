// SPDX-License-Identifier: GPL-2.0
/* The performance management agent, which is behind every file of counters/. */
#include <rdma/ib_pma.h>

#include "rdmasim.h"

enum {
	XMIT_DATA, RCV_DATA, XMIT_PACKETS, RCV_PACKETS, UNICAST_XMIT, UNICAST_RCV, MULTICAST_XMIT, MULTICAST_RCV,
	TRAFFIC_COUNTERS,
	SYMBOL = TRAFFIC_COUNTERS, RECOVERY, DOWNED, RCV_ERRORS, REMOTE_PHYSICAL, SWITCH_RELAY, XMIT_DISCARDS,
	XMIT_CONSTRAINT, RCV_CONSTRAINT, INTEGRITY, OVERRUN, VL15, XMIT_WAIT,
	PMA_COUNTERS
};

/* The names of the files that ib_core shows them in. */
static struct rdma_stat_desc descs[PMA_COUNTERS] = {
	[XMIT_DATA] = { "port_xmit_data" },
	[RCV_DATA] = { "port_rcv_data" },
	[XMIT_PACKETS] = { "port_xmit_packets" },
	[RCV_PACKETS] = { "port_rcv_packets" },
	[UNICAST_XMIT] = { "unicast_xmit_packets" },
	[UNICAST_RCV] = { "unicast_rcv_packets" },
	[MULTICAST_XMIT] = { "multicast_xmit_packets" },
	[MULTICAST_RCV] = { "multicast_rcv_packets" },
	[SYMBOL] = { "symbol_error" },
	[RECOVERY] = { "link_error_recovery" },
	[DOWNED] = { "link_downed" },
	[RCV_ERRORS] = { "port_rcv_errors" },
	[REMOTE_PHYSICAL] = { "port_rcv_remote_physical_errors" },
	[SWITCH_RELAY] = { "port_rcv_switch_relay_errors" },
	[XMIT_DISCARDS] = { "port_xmit_discards" },
	[XMIT_CONSTRAINT] = { "port_xmit_constraint_errors" },
	[RCV_CONSTRAINT] = { "port_rcv_constraint_errors" },
	[INTEGRITY] = { "local_link_integrity_errors" },
	[OVERRUN] = { "excessive_buffer_overrun_errors" },
	[VL15] = { "VL15_dropped" },
	[XMIT_WAIT] = { "port_xmit_wait" },
};

const struct names pma_names = { descs, PMA_COUNTERS };

/* Counters stop at their maximum, as the standard says. */
#define capped(value, bits) min_t(u64, value, GENMASK_ULL((bits) - 1, 0))

static void fill_counters(struct ib_pma_portcounters *c, const u64 *v)
{
	c->symbol_error_counter = cpu_to_be16(capped(v[SYMBOL], 16));
	c->link_error_recovery_counter = capped(v[RECOVERY], 8);
	c->link_downed_counter = capped(v[DOWNED], 8);
	c->port_rcv_errors = cpu_to_be16(capped(v[RCV_ERRORS], 16));
	c->port_rcv_remphys_errors = cpu_to_be16(capped(v[REMOTE_PHYSICAL], 16));
	c->port_rcv_switch_relay_errors = cpu_to_be16(capped(v[SWITCH_RELAY], 16));
	c->port_xmit_discards = cpu_to_be16(capped(v[XMIT_DISCARDS], 16));
	c->port_xmit_constraint_errors = capped(v[XMIT_CONSTRAINT], 8);
	c->port_rcv_constraint_errors = capped(v[RCV_CONSTRAINT], 8);
	c->link_overrun_errors = capped(v[INTEGRITY], 4) << 4 | capped(v[OVERRUN], 4);
	c->vl15_dropped = cpu_to_be16(capped(v[VL15], 16));
	c->port_xmit_wait = cpu_to_be32(capped(v[XMIT_WAIT], 32));
	c->port_xmit_data = cpu_to_be32(capped(v[XMIT_DATA], 32));
	c->port_rcv_data = cpu_to_be32(capped(v[RCV_DATA], 32));
	c->port_xmit_packets = cpu_to_be32(capped(v[XMIT_PACKETS], 32));
	c->port_rcv_packets = cpu_to_be32(capped(v[RCV_PACKETS], 32));
}

static void fill_extended(struct ib_pma_portcounters_ext *c, const u64 *v)
{
	c->port_xmit_data = cpu_to_be64(v[XMIT_DATA]);
	c->port_rcv_data = cpu_to_be64(v[RCV_DATA]);
	c->port_xmit_packets = cpu_to_be64(v[XMIT_PACKETS]);
	c->port_rcv_packets = cpu_to_be64(v[RCV_PACKETS]);
	c->port_unicast_xmit_packets = cpu_to_be64(v[UNICAST_XMIT]);
	c->port_unicast_rcv_packets = cpu_to_be64(v[UNICAST_RCV]);
	c->port_multicast_xmit_packets = cpu_to_be64(v[MULTICAST_XMIT]);
	c->port_multicast_rcv_packets = cpu_to_be64(v[MULTICAST_RCV]);
}

/*
 * As on mlx5, every switchdev port repeats the function's counters, which are those of port 1, and
 * a plane has its share of the link's traffic and all of its errors.
 */
static void read_port(struct ib_device *ib, u32 port, u64 *values)
{
	struct card *card = to_card(ib);
	bool smi = to_device(ib)->smi;

	table_read(card, card->ports[smi || card->link == LINK_SWITCHDEV ? 1 : port].pma, 0, values);
	for (int i = 0; smi && i < TRAFFIC_COUNTERS; i++)
		values[i] /= card->planes;
}

static int process_mad(struct ib_device *ib, int flags, u32 port, const struct ib_wc *wc, const struct ib_grh *grh,
		       const struct ib_mad *in, struct ib_mad *out, size_t *size, u16 *pkey_index)
{
	struct ib_pma_mad *reply = (struct ib_pma_mad *)out;
	const struct ib_mad_hdr *request = &in->mad_hdr;
	u64 values[PMA_COUNTERS];

	if (request->mgmt_class != IB_MGMT_CLASS_PERF_MGMT || request->method != IB_MGMT_METHOD_GET)
		return IB_MAD_RESULT_SUCCESS; /* not ours: ib_core looks for an agent */

	reply->mad_hdr = *request;
	reply->mad_hdr.method = IB_MGMT_METHOD_GET_RESP;
	if (request->attr_id == IB_PMA_CLASS_PORT_INFO) {
		if (!has_quirk(to_card(ib), NARROW_PMA))
			((struct ib_class_port_info *)reply->data)->capability_mask = IB_PMA_CLASS_CAP_EXT_WIDTH;
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
	}

	if (firmware_call(to_card(ib), CALL_PMA))
		return IB_MAD_RESULT_FAILURE;
	read_port(ib, port, values);
	if (request->attr_id == IB_PMA_PORT_COUNTERS_EXT)
		fill_extended((void *)reply->data, values);
	else
		fill_counters((void *)reply->data, values);
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

const struct ib_device_ops pma_ops = { .process_mad = process_mad };
