#!/bin/sh
# gdb.sh PROGRAM [ARGUMENT]...
# Prints a backtrace at each crash. Cases run in child processes, so gdb follows those too. It
# stops whenever one of them ends, and is sent on until the first process has.

# gdb reads commands from regular files only. This one loses its name at once, so none is left.
script=$(mktemp) && exec 4>"$script" && rm "$script" || exit 126
cat >&4 <<'END'
set confirm off
set detach-on-fork off
set schedule-multiple on
set auto-solib-add off
set print inferior-events off
set print thread-events off
set print symbol-loading off
handle SIGINT SIGTERM SIGHUP SIGPIPE nostop noprint pass
run
while $_thread || $_inferior != 1
	if $_thread
		sharedlibrary
		backtrace
	else
		inferior 1
	end
	continue
end
END
SHELL=/bin/sh exec gdb -q -nx -batch -return-child-result \
	-iex 'set debuginfod enabled off' -iex 'set suppress-cli-notifications on' \
	-x /dev/fd/4 --args "$@"
