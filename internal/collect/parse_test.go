package collect

import (
	"path"
	"strings"
	"testing"
)

func FuzzShimAndWrapper(f *testing.F) {
	f.Add("containerd-shim", "-namespace\x00k8s.io\x00-id=a\x00-address")
	f.Add("conmon", "#!/bin/sh\nexec /opt/bin/runc.real \"$@\"\n")
	f.Fuzz(func(t *testing.T, name, content string) {
		parsed := parseShim(name, strings.Split(content, "\x00"))
		for _, value := range []string{parsed.id, parsed.namespace, parsed.runtime} {
			if !strings.Contains(content, value) || strings.Contains(value, "\x00") {
				t.Errorf("made up %q", value)
			}
		}
		if got := wrapped([]byte(content), "runc"); got != "runc" && (!path.IsAbs(got) || !strings.Contains(got, "runc") || !strings.Contains(content, got)) {
			t.Errorf("the script runs %q", got)
		}
	})
}
