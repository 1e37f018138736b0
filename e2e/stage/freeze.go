package stage

// Mount makes a small file system of its own at dir, for Freeze.
func (s *Stage) Mount(t T, dir string) {
	t.Helper()
	s.Sh(t, "modprobe loop; mkdir -p %s; truncate -s 16M %[1]s.img; mkfs.ext4 -qF %[1]s.img; mount -o loop %[1]s.img %[1]s", dir)
	t.Cleanup(func() { s.Sh(t, "umount -l %s; rm %[1]s.img", dir) })
}

// Freeze puts whatever writes under dir into uninterruptible sleep.
func (s *Stage) Freeze(t T, dir string) {
	t.Helper()
	s.Sh(t, "fsfreeze -f %s", dir)
	t.Cleanup(func() { s.Sh(t, "fsfreeze -u %s 2>/dev/null || true", dir) })
}
