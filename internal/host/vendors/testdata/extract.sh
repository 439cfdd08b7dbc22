#!/bin/sh
# Prints what the drivers' source names, as lines of kind, driver and name, apart by tabs.
#
#	sh extract.sh linux-source-6.1 linux-source-6.12 > linux.txt
set -eu
export LC_ALL=C

# found KIND DRIVER PATTERN FILE prints each match of a Perl pattern. Older kernels lack some files.
found() {
	[ ! -e "$4" ] || grep -ohP "$3" "$4" | sed "s/^/$1\t$2\t/"
}

counters() {
	ib=$1/drivers/infiniband
	described='(\.name\s*=|^\s*\[IRDMA_HW_STAT.*\]\s*=)\s*"\K[^"]+'
	found counter bnxt_re "$described" "$ib/hw/bnxt_re/hw_counters.c"
	found counter cxgb4 "$described" "$ib/hw/cxgb4/provider.c"
	found counter erdma "$described" "$ib/hw/erdma/erdma_verbs.c"
	found counter irdma "$described" "$ib/hw/irdma/verbs.c"
	found counter rxe "$described" "$ib/sw/rxe/rxe_hw_counters.c"
	found counter efa 'op\(EFA_\w+, "\K[^"]+' "$ib/hw/efa/efa_verbs.c"
	found counter hns 'HNS_ROCE_HW_CNT\(\w+, "\K[^"]+' "$ib/hw/hns/hns_roce_main.c"
	found counter mlx4 '^\tDIAG_COUNTER\(\K\w+' "$ib/hw/mlx4/main.c"
	found counter mlx5 '^\tINIT_(Q|CONG|EXT_PPCNT)_COUNTER\(\K\w+' "$ib/hw/mlx5/counters.c"
	found counter hfi1 '"\KDRIVER_\w+' "$ib/hw/hfi1/verbs.c"
	# hfi1 puts ",32" after the names of its narrow counters. Its many bits of error status are left out.
	sed '/^\[C_MISC_PLL_LOCK_FAIL_ERR\]/,/^};/d' "$ib/hw/hfi1/chip.c" | grep -P '^\[C_\w+\] = \w+\(' |
		sed -E '/= ([RT]XE32|CCE_)|CNTR_32BIT/s/\("?(\w+).*/(\1,32/; t named; s/\("?(\w+).*/(\1/; :named' |
		sed -E 's/.*\(/counter\thfi1\t/'
	found counter standard 'PORT_PMA_ATTR(_EXT)?\(\K[a-zV]\w+' "$ib/core/sysfs.c"
}

# pauses DRIVER FILE prints the statistics about flow control, with 3 for any priority.
pauses() {
	grep -P '"\S+ *"[,)]|STAT\w*\(' "$2" |
		sed -E 's/##n##|%u/3/; /%s_pause/{h; s/%s/prio3/p; g; s/%s/global/}' |
		grep -oP '("|STAT\w*\()\K[a-z0-9_.]*(pause|pfc|xoff|ppp)[a-z0-9_.]*(?= *[",)])' |
		grep -vP '(?<![a-z0-9])[0124-7](?![a-z0-9])|(prio?|ppp)[0124-7]' | sed "s/^/pause\t$1\t/"
}

netdevs() {
	net=$1/drivers/net/ethernet
	pauses mlx5_core "$net/mellanox/mlx5/core/en_stats.c"
	pauses mlx4_en "$net/mellanox/mlx4/en_ethtool.c"
	pauses bnxt_en "$net/broadcom/bnxt/bnxt_ethtool.c"
	pauses ice "$net/intel/ice/ice_ethtool.c"
	pauses i40e "$net/intel/i40e/i40e_ethtool.c"
	pauses ionic "$net/pensando/ionic/ionic_stats.c"
	pauses hns3 "$net/hisilicon/hns3/hns3pf/hclge_main.c"
	pauses cxgb4 "$net/chelsio/cxgb4/cxgb4_ethtool.c"
	pauses qede "$net/qlogic/qede/qede_ethtool.c"
	pauses be2net "$net/emulex/benet/be_ethtool.c"

	id='\K0x[0-9a-fA-F]+'
	found vf bnxt_re "BROADCOM, $id(?=.*_VF)" "$net/broadcom/bnxt/bnxt.c"
	found vf mlx4 "MLX_VF\($id" "$net/mellanox/mlx4/main.c"
	found vf mlx5 "MELLANOX, $id(?=.*IS_VF)" "$net/mellanox/mlx5/core/main.c"
	found vf irdma "IAVF_DEV_ID_\w*VF\w*\s+$id" "$net/intel/iavf/iavf_devids.h"
	found vf irdma "IDPF_DEV_ID_VF\s+$id" "$net/intel/idpf/idpf_devids.h"
	found vf ionic "IONIC_ETH_VF\s+$id" "$net/pensando/ionic/ionic.h"
	found vf hns "HNAE3_DEV_ID_\w*VF\s+$id" "$net/hisilicon/hns3/hnae3.h"
	found vf qedr "CHIP_NUM_\w+_IOV\s+$id" "$net/qlogic/qede/qede_main.c"
	found vf ocrdma "OC_DEVICE_ID\d\s+$id(?=.*VF)" "$net/emulex/benet/be.h"
	found vf mana "MANA_VF_DEVICE_ID\s+$id" "$1/include/net/mana/gdma.h"
	found vf efa "EFA\d_VF\s+$id" "$1/drivers/infiniband/hw/efa/efa_main.c"
}

for source; do
	counters "$source"
	netdevs "$source"
done | sort -u
