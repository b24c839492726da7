#!/bin/sh
# The first process of a sandbox: hide the host's tables and services, then reap orphans until the
# time limit. Usage: sandbox.sh HOME SECONDS
set -eu
[ $$ = 1 ] || { echo "sandbox.sh: this is only for new namespaces" >&2; exit 1; }

mount -t overlay overlay -o "lowerdir=/etc,upperdir=$1/etc,workdir=$1/etc.work" /etc
for directory in d hourly daily weekly monthly; do
    mkdir -p "$1/cron.$directory" "/etc/cron.$directory"
    mount --bind "$1/cron.$directory" "/etc/cron.$directory"
done
: >/etc/crontab
rm -f /etc/anacrontab /etc/cron.allow /etc/cron.deny /etc/at.allow
mount --bind "$1/spool" /var/spool
mount -t tmpfs -o mode=755 tmpfs /run
echo ready
sleep "$2" &
wait
