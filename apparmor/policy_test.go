package apparmor

import (
	"errors"
	"os"
	"syscall"
	"testing"
)

// A pipe with nothing in it reads as the kernel's revision file does before any profile is loaded.
func TestAKernelWithNoProfileYet(t *testing.T) {
	sys := t.TempDir()
	policy := NewPolicy(sys)
	if _, err := policy.Refresh(); err == nil || errors.Is(err, ErrDisabled) {
		t.Errorf("a sysfs that is not in view gave %v", err)
	}
	parameters := sys + "/module/apparmor/parameters"
	err := errors.Join(os.MkdirAll(parameters, 0o755), os.WriteFile(parameters+"/enabled", []byte("Y\n"), 0o644),
		os.MkdirAll(policy.path(""), 0o755), os.WriteFile(policy.path("profiles"), nil, 0o644), syscall.Mkfifo(policy.path("revision"), 0o644))
	writer, openErr := os.OpenFile(policy.path("revision"), os.O_RDWR, 0)
	if err := errors.Join(err, openErr); err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	if changed, err := policy.Refresh(); !changed || err != nil || policy.Mode(string(Unconfined)) != "unconfined" {
		t.Errorf("got %t, %v", changed, err)
	}
}
