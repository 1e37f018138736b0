# apparmor_parser --skip-kernel-load --stdout attach.profile > attach.bin
profile exact /usr/sbin/runc {}
profile globbed /opt/**/{runc,crun} {}
