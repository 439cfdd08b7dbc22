# What prolog, epilog and healthcheck share. They look for this file beside themselves.
# shellcheck shell=sh disable=SC2034

# Slurm gives these programs no PATH.
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C
umask 077

# The settings. Change them in /etc/rdmastat/slurm.sh, which an upgrade leaves alone.
CONFIG=/etc/rdmastat/rdmastat.toml
DRAIN_ON=CRITICAL
KEEP_DAYS=7
# shellcheck source=/dev/null
[ ! -e /etc/rdmastat/slurm.sh ] || . /etc/rdmastat/slurm.sh

node=${SLURMD_NODENAME:?is not set; give the name that Slurm has for this node}
starts=/run/rdmastat-jobs
reports=/var/log/rdmastat-jobs

log() { logger -t rdmastat-slurm -- "${0##*/}${SLURM_JOB_ID:+ of job $SLURM_JOB_ID}: $*"; }

# logged COMMAND... sends what the command prints to the log, since Slurm drops it.
logged() {
	output=$("$@" 2>&1)
	status=$?
	[ -z "$output" ] || log "$output"
	return $status
}

# judge WINDOW sets verdict, summary and finding. It goes by the text, since a crash also has the status 2.
judge() {
	output=$(rdmastat check -gate -config "$CONFIG" -window "$1" -timeout 40s 2>&1)
	summary=$(printf '%s\n' "$output" | grep -E -m 1 '^RDMA (OK|WARNING|CRITICAL|UNKNOWN): ') ||
		summary="RDMA UNKNOWN: no verdict; ${output:-rdmastat check printed nothing}"
	verdict=${summary%%:*}
	verdict=${verdict#RDMA }
	# "sinfo -R" shows 20 characters, so the worst finding's port and its check come first.
	finding=$(printf '%s\n' "$output" | sed -En "/^$verdict /{
		s/^[A-Z]+ +([a-z]+) +([^ ]+): /\2 \1: /
		s/^$verdict +([a-z]+) +/\1: /
		p;q;}")
	finding=${finding:-${summary#*; }}
	[ "$verdict" = OK ] || log "$summary"
}

# is_stranded finds an rdmastat that has ended but for a thread which waits in a driver.
is_stranded() {
	grep -Eqs '^[0-9]+ \(rdmastat\) Z( [^ ]+){16} ([2-9]|[0-9]{2,}) ' /proc/[0-9]*/stat
}

is_unfit() {
	case " $DRAIN_ON " in *" $verdict "*) return 0 ;; esac
	return 1
}

# is_mended needs a port that works. A host that has lost its cards, and its memory of them, is OK too.
is_mended() {
	case $summary in
	*': 0 active ports'*) return 1 ;;
	'RDMA OK: '* | 'RDMA WARNING: '*) return 0 ;;
	esac
	return 1
}

# signed TEXT appends a checksum. It tells our reason from one that somebody has edited, and needs
# no file on a node that may lose its disk at a reboot.
signed() {
	sum=$(printf %s "$1" | cksum)
	printf '%s #%08x' "$1" "${sum%% *}"
}

# is_ours REASON passes over what Slurm appends by itself while a node reboots.
is_ours() {
	own=$(printf %s "$1" | sed -E 's/( : (reboot issued|reboot timed out|Not responding))+$//')
	[ "$own" = "$(signed "${own% #*}")" ]
}

# read_node sets reason, and drained_by to nobody, us or others. Slurm cannot change a node on a
# condition, so call it just before the change.
read_node() {
	if ! shown=$(sinfo --all --noheader --nodes="$node" --format='%T %E') || [ -z "$shown" ]; then
		log "sinfo does not show the node $node"
		return 1
	fi
	reason=${shown#* }
	drained_by=others
	case ${shown%% *} in
	# With a mark after it, as for a pending reboot, the state is not ours alone.
	drained | draining) ! is_ours "$reason" || drained_by=us ;;
	drain* | down* | fail*) ;;
	*) [ "$reason" != none ] || drained_by=nobody ;;
	esac
}

# drain leaves an earlier reason of ours too, and with it the time that Slurm shows for the drain.
drain() {
	# Quotes and backslashes go too, for the sake of whatever reads the reason after Slurm.
	text=$(printf %.300s "$finding" | tr -c ' !#-\133\135-~' '?')
	wanted=$(signed "$text - rdmastat")
	read_node || return
	[ "$drained_by" = nobody ] || return 0
	logged scontrol update NodeName="$node" State=DRAIN Reason="$wanted" && log "drained $node: $text"
}

# UNDRAIN, since RESUME would also bring back a node that is down.
resume() {
	read_node || return
	[ "$drained_by" = us ] || return 0
	logged scontrol update NodeName="$node" State=UNDRAIN && log "resumed $node, which was drained for $reason"
}
