#!/bin/sh
# watch.sh LEADER [FILE]...
# Once standard input closes, ends what is left of the session that LEADER started, and removes
# its files from /dev/shm. The FILEs were there before it, and stay.
# The input also closes when the runner is killed or its ssh connection drops. This is a shell
# script because it runs on the other hosts too, which need no Python.
leader=$1
shift
# No file name holds two slashes in a row.
IFS=/
older="/$*//"
IFS='
'

members() {
	grep -lsE "\) [^ZX] [0-9]+ [0-9]+ $leader " /proc/[0-9]*/stat | cut -d / -f 3
}

# Mappings can be read only while their process lives, so they are noted before the signal.
send() {
	for pid in $living; do
		files="$files$IFS$(grep -so '/dev/shm/.*' "/proc/$pid/maps")"
	done
	for pid in $living; do
		kill -s "$1" "$pid" && kill -s CONT "$pid"
	done 2>/dev/null
}

read -r _
files=
if kill -s 0 -- "-$leader" 2>/dev/null; then
	round=0
	while living=$(members) && [ -n "$living" ] && [ $round -lt 100 ]; do
		[ $round -eq 0 ] && send TERM
		[ $round -ge 30 ] && send KILL
		round=$((round + 1))
		sleep 0.05
	done
fi

# The shm provider names a region after its process, which covers a leader that crashed.
for file in $files "/dev/shm/$leader":*; do
	case $older in
	*"/$file//"*) ;;
	*) [ -f "$file" ] && rm -f -- "$file" ;;
	esac
done
exit 0
