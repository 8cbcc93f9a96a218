#!/bin/sh
# The name that fabtests gives its runner, for the scripts that call it.
exec "$(dirname "$(readlink -f "$0")")/fabmark" conform "$@"
