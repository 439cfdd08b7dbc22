#!/bin/sh
# Prints the messages in a kernel's source that may tell of a card's state, as lines of "log", driver and
# format, apart by tabs.
#
#	sh log.sh linux-source-6.12 > log.txt
set -eu
export LC_ALL=C
cd "$1"

# messages DRIVER WORDS FILE... prints each string that has a space and one of the words.
messages() {
	driver=$1 words=$2
	shift 2
	grep -ohP '"(\\.|[^"\\])*"' "$@" | sed 's/^"//; s/\(\\n\)\?"$//' | grep ' ' | grep -P "$words" | sed "s/^/log\t$driver\t/"
}

net=drivers/net/ethernet hw=drivers/infiniband/hw
{
	messages mlx5 '[Hh]ealth|Fatal|unrecoverable|after timeout|leak|PCI(e)? slot|firmware version|[Tt]emperature|Cable|module event|TX timeout|WC error|Link (up|down)|op_mod' \
		$net/mellanox/mlx5/core/*.c $hw/mlx5/cq.c
	messages bnxt_re 'STALL|[Ff]irmware (reset|fatal)|found at|registered with|temperature|TX timeout|Link is' \
		$net/broadcom/bnxt/bnxt.c $hw/bnxt_re/*.c
	messages irdma 'Rebuild failed|rebuilt|DDP package (was|already)|(PE|HMC|Push) Error|a reset$|abnormal|tx_timeout recovery|Link is' \
		$net/intel/ice/ice_main.c $net/intel/i40e/i40e_main.c $hw/irdma/*.c
	messages efa 'completion|Admin queue|registered|process command' $hw/efa/*.c
	messages ionic 'FW|Link (up|down)' $net/pensando/ionic/*.c
	messages hfi1 'freeze recovery|Implementation|temperature|8051: Link' $hw/hfi1/*.c
	messages core 'device recovery|Bus Error|aer_uncor|containment event|Slot\(|IO_PAGE_FAULT|WATCHDOG|Request device' \
		drivers/pci/pcie/*.c drivers/pci/hotplug/pciehp_ctrl.c drivers/iommu/amd/iommu.c drivers/iommu/intel/dmar.c \
		net/sched/sch_generic.c
	sed -n '/aer_error_severity_string\[\] =/,/}/s/.*"\(.*\)".*/log\tcore\tPCIe Bus Error: severity=\1, type=%s/p' drivers/pci/pcie/aer.c
} | sort -u
