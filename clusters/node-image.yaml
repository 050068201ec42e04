# The node image that the suite builds. Its own files are in node-image/.
# It has no CoreDNS and no default StorageClass, and cannot pull images. It changes no kernel setting of
# the host.
debian: bookworm
packages:
  [systemd, dbus, containerd, runc, containernetworking-plugins, iptables, iproute2, conntrack, mount, procps]

# A privileged systemd could reach the host's devices and kernel through these.
masked:
  - getty.target
  - timers.target
  - console-getty.service
  - kmod-static-nodes.service
  - modprobe@.service
  - systemd-binfmt.service
  - systemd-firstboot.service
  - systemd-logind.service
  - systemd-modules-load.service
  - systemd-pstore.service
  - systemd-random-seed.service
  - systemd-remount-fs.service
  - systemd-repart.service
  - systemd-sysctl.service
  - systemd-tmpfiles-setup-dev.service
  - systemd-udevd.service
  - systemd-journald-audit.socket
  - proc-sys-fs-binfmt_misc.automount
  - dev-hugepages.mount
  - sys-fs-fuse-connections.mount
  - sys-kernel-config.mount
  - sys-kernel-debug.mount
  - sys-kernel-tracing.mount

# What the images inside take from a node image's own system, with the libraries that these need.
# Programs from conda-forge name the loader and these parts of libc, although ldd calls them static.
userland:
  - /bin/sh /bin/sleep /bin/mv /bin/mount /bin/umount
  - /lib/*-linux-gnu/libdl.so.2 /lib/*-linux-gnu/libm.so.6 /lib/*-linux-gnu/libpthread.so.0
  - /lib/*-linux-gnu/libresolv.so.2 /lib/*-linux-gnu/librt.so.1
kube-proxy:
  - /usr/sbin/conntrack /usr/sbin/ip*tables /usr/sbin/ip*tables-save /usr/sbin/ip*tables-restore
  - /usr/lib/*-linux-gnu/xtables/*
