# Bash completion for fabmark and its programs. It reads their help, so it never goes stale.
# shellcheck shell=bash

# Prints the help of one option as one line.
_fabmark_help_of() {
	awk -v option="$1" '
		/^ +-/ && match($0, /^ +/) && RLENGTH < 8 {
			head = $0; sub(/^ +/, "", head); sub(/  .*/, "", head); gsub(/[],=[]/, " ", head)
			inside = index(" " head " ", " " option " ")
		}
		inside && !/^ / { exit }
		inside { printf "%s ", $0 }' | tr -s ' '
}

_fabmark_values() {
	local about=$1
	shift
	case $about in
	*--provider*) echo auto shm tcp sockets udp verbs efa cxi opx psm3 ucx ;;
	*--case=*) "$@" --list 2>/dev/null | grep -v '^ ' ;;
	*iface=*) ls /sys/class/net ;;
	*=WORD*) about=${about##*: } && about=${about%% (default*} && echo "${about//,/}" ;;
	*) return 1 ;;
	esac
}

_fabmark() {
	local word=$2 option=$3 help words command=("$1")

	# Bash splits --op=write at the sign.
	[[ $word == = ]] && word=
	[[ $option == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}
	if [[ ${1##*/} == fabmark ]] && ((COMP_CWORD > 1)); then
		command+=("${COMP_WORDS[1]}")
	fi
	help=$("${command[@]}" --help 2>/dev/null)
	if [[ $word == -* ]]; then
		words=$(grep -oE -- '(^| |\[)--[a-z][a-z0-9-]*' <<<"$help" | tr -d ' [' | sort -u)
	elif [[ ${1##*/} == fabmark ]] && ((COMP_CWORD == 1)); then
		words=$(sed -n '/^Subcommands:/,/^$/s/^  \([a-z]*\) .*/\1/p' <<<"$help")
	else
		words=$(_fabmark_values "$(_fabmark_help_of "$option" <<<"$help")" "${command[@]}")
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

# bash-completion loads this file under the name of the command that it is for.
complete -o default -F _fabmark "${BASH_SOURCE[0]##*/}"
