#!/bin/sh
# The first process of a test's host, in new namespaces. Gives it an empty disk, says "up", and
# stays. Of the machine it keeps /usr, read-only, less the HIDDEN folders.
# Usage: boot.sh NAME USER_ID [HIDDEN...]
set -eu
name=$1 user=$2
shift 2

# Built on /sys, which hides nothing that is still needed.
mount -t tmpfs -o mode=755 "$name" /sys
cd /sys
mkdir -p dev etc "home/$name" machine proc sys
mkdir -m 1777 tmp dev/shm
chown "$user:$user" "home/$name"
for folder in usr bin sbin lib lib64; do
  if [ -L "/$folder" ]; then
    cp -P "/$folder" .
  elif [ -d "/$folder" ]; then
    mount --mkdir --bind -o ro "/$folder" "$folder"
  fi
done
if [ -d "${SANITIZER_REPORTS:-}" ]; then # Shared, or they would end with the host.
  mount --mkdir --bind "$SANITIZER_REPORTS" ".$SANITIZER_REPORTS"
fi
for device in null zero random urandom; do
  : >"dev/$device"
  mount --bind "/dev/$device" "dev/$device"
done
ln -s /proc/self/fd dev/fd
cp /etc/ld.so.cache etc/
[ ! -d /etc/alternatives ] || cp -a /etc/alternatives etc/ # Such as c++ and awk.
printf 'root:x:0:0::/:/bin/sh\n%s:x:%s:%s::/home/%s:/bin/sh\n' "$name" "$user" "$user" "$name" \
  >etc/passwd
echo "127.0.0.1 localhost $name" >etc/hosts
mount -t proc proc proc
mount -t sysfs -o ro sysfs sys

pivot_root . machine
umount -l /machine
rmdir /machine
for hidden; do
  if [ -d "$hidden" ]; then mount -t tmpfs -o mode=755 hidden "$hidden"; fi
done
echo "$name" >/proc/sys/kernel/hostname
ip link set lo up

echo up
exec env --ignore-signal=CHLD sleep infinity # So the kernel reaps the orphans.
