#!/bin/busybox sh
# shellcheck shell=sh
# The first process in scripts/test-kernel's guest. It runs /command on the host's files, and writes
# the exit status to the second serial port. If a step fails, the kernel panics and qemu ends.
set -e
/bin/busybox --install -s /bin

for module in /modules/*.ko; do
	insmod "$module"
done

mkdir -p /host /changes /root
mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /host
mount -t tmpfs tmpfs /changes
mkdir /changes/upper /changes/work
mount -t overlay -o lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work overlay /root

mount -t proc proc /root/proc
mount -t sysfs sysfs /root/sys
mount -t devtmpfs devtmpfs /root/dev
mkdir -p /root/dev/pts /root/dev/shm
mount -t devpts devpts /root/dev/pts
mount -t tmpfs tmpfs /root/dev/shm
mount -t tmpfs tmpfs /root/run
mkdir -m 1777 /root/run/tests
chmod 666 /root/dev/fuse
ln -s /proc/self/fd /root/dev/fd
ln -s fd/0 /root/dev/stdin
ln -s fd/1 /root/dev/stdout
ln -s fd/2 /root/dev/stderr
ip link set lo up
stty -onlcr

# In a mere chroot, the tests could not make namespaces.
cp /command /bin/busybox /root/run
# shellcheck disable=SC2016 # for the shell in the new root
exec switch_root /root /bin/sh -c '
	echo "Linux $(uname -r)"
	bash /run/command </dev/null
	echo $? >/dev/ttyS1
	/run/busybox poweroff -f'
