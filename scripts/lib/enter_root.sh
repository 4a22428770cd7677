#!/usr/bin/env bash
# Runs a command in a bootstrapped system, as root: enter_root.sh DIRECTORY COMMAND...
# The system has mounts and processes of its own, so none of either outlasts the command.
set -euo pipefail

if (($$ != 1)); then
	exec unshare --mount --pid --fork --kill-child "$BASH" "$0" "$@"
fi
root=$1
shift

mount --bind "$root" "$root"
cd "$root"
mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
mount -t tmpfs -o mode=755 tmpfs dev
# Copies of the devices, with the mode that udev gives them on an installed system.
cp -a /dev/{null,zero,full,random,urandom,tty,fuse} dev
chmod 666 dev/*
mkdir -m 1777 dev/shm dev/pts
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx /proc/self/fd dev
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr

# After a mere chroot, the kernel would refuse the user namespaces that some tests make.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
pivot_root . mnt
hash -r
umount -l /mnt
# This shell stays, as the process that adopts orphans.
env -i PATH="$PATH" "$@" || exit
