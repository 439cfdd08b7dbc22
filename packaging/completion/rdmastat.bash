# Bash completion for rdmastat. It reads the commands and flags from the program's own help.

# _rdmastat_offer adds the words that begin like the current one. compgen -W would expand them.
_rdmastat_offer() {
	local word
	for word; do
		[[ $word == "$current"* ]] && COMPREPLY+=("$(printf %q "$word")")
	done
}

# _rdmastat_argument completes what the help calls $1.
_rdmastat_argument() {
	local -a words
	case $1 in
	FILE) compopt -o default ;;
	COMMAND) compopt -o default && mapfile -t words < <(compgen -c -- "$current") ;;
	DEVICE | GLOB) mapfile -t words < <(command ls "${HOST_SYS:-/sys}/class/infiniband" 2>/dev/null) ;;
	*\|*) IFS='|' read -ra words <<<"$1" ;;
	esac
	_rdmastat_offer "${words[@]}"
}

_rdmastat() {
	local program=${1/#\~\//$HOME/} current=$2 previous=$3 help argument i
	local -a commands flags
	COMPREPLY=()

	# What follows -- is another command's line.
	for ((i = 2; i < COMP_CWORD; i++)); do
		[[ ${COMP_WORDS[i]} == -- ]] || continue
		if declare -F _command_offset >/dev/null; then
			_command_offset $((i + 1))
		elif ((i + 1 == COMP_CWORD)); then
			_rdmastat_argument COMMAND
		else
			_rdmastat_argument FILE
		fi
		return
	done

	help=$("$program" -h 2>/dev/null) || return
	mapfile -t commands < <(sed -n '/^Commands/,/^$/s/^  \([a-z]*\) .*/\1/p' <<<"$help")
	if [[ $current != -* ]] && { ((COMP_CWORD == 1)) || [[ $COMP_CWORD == 2 && $previous == help ]]; }; then
		_rdmastat_offer "${commands[@]}"
		return
	fi
	if ((COMP_CWORD > 1)) && [[ " ${commands[*]} " == *" ${COMP_WORDS[1]} "* ]]; then
		help=$("$program" "${COMP_WORDS[1]}" -h 2>/dev/null)
	fi

	# Bash splits -flag=value into three words.
	[[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
	mapfile -t flags < <(sed -n '/^Flags:/,$s/^  \(-[^[:cntrl:]]*\).*/\1/p' <<<"$help")
	for i in "${flags[@]}"; do
		[[ $i == "${previous/#--/-} "* ]] && argument=${i#* }
	done
	if [[ ${argument-} ]]; then
		_rdmastat_argument "$argument"
	elif [[ $current != -* && $help =~ \[([A-Z]+)\.\.\.\] ]]; then
		_rdmastat_argument "${BASH_REMATCH[1]}"
	else
		_rdmastat_offer "${flags[@]%% *}" -h
	fi
}

complete -F _rdmastat rdmastat
