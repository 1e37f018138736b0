package collect

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/podlinger/podlinger/apparmor"
	"github.com/podlinger/podlinger/internal/bounded"
	"github.com/podlinger/podlinger/internal/hostfs"
	"github.com/podlinger/podlinger/internal/text"
)

// peer is a label under which the OCI runtime may run.
type peer struct {
	label    apparmor.Label
	attached bool
}

// runtimeLabels follows the shim's label through each program that it runs to
// send a signal. A confined program either keeps its label or moves to the
// attached profile, as its own rules say, so then both are returned.
func (p *pass) runtimeLabels(r *record, first *process) ([]peer, error) {
	shim := p.shims[first.PPID]
	if shim == nil || r.root == "" {
		return nil, errors.New("its shim or its runtime's state is not in view")
	}
	label, err := p.labelOf(shim)
	if err != nil {
		return nil, err
	}
	if r.programs == nil {
		if r.statusOf == "" && r.spec.Binary == "" && !shim.shim.conmon {
			return nil, errors.New("CRI has not said which OCI runtime it uses")
		}
		pid, binary, runtime := shim.PID, cmp.Or(shim.shim.runtime, r.status.Binary, r.spec.Binary, "runc"), r.state.Runtime
		if r.programs, err = bounded.One(p.pool, "programs", func() ([]string, error) { return p.findPrograms(pid, binary, runtime) }); err != nil {
			return nil, err
		}
	}
	peers := []peer{{label: label}}
	for _, program := range r.programs {
		profile, err := p.guard.policy.Attached(program)
		if err != nil {
			return nil, err
		}
		attached := peer{apparmor.Label(profile), true}
		switch {
		case profile == "":
		case len(peers) == 1 && p.guard.policy.Mode(string(peers[0].label)) == "unconfined":
			peers[0] = attached
		default:
			peers = append(peers, attached)
		}
	}
	return peers, nil
}

var defaultPath = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}

// findPrograms resolves the binary that a shim runs and, if that is a wrapper,
// the runc or crun behind it: the one that a script names, else the one on PATH.
func (c *Collector) findPrograms(shim int, binary, runtime string) ([]string, error) {
	dirs, _ := c.proc.SearchPath(shim)
	if len(dirs) == 0 {
		dirs = defaultPath
	}
	program, err := c.lookPath(binary, dirs)
	if err != nil {
		return nil, err
	}
	head, err := hostfs.ReadHead(c.Host.Path(program), 4096)
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(head, []byte("#!")) {
		if strings.Contains(path.Base(program), runtime) {
			return []string{program}, nil
		}
	} else if named := regexp.MustCompile(`[\s"'=](/[\w./-]*` + runtime + `[\w.-]*)[\s"']`).FindSubmatch(head); named != nil {
		runtime = string(named[1])
	}
	wrapped, err := c.lookPath(runtime, dirs)
	if err != nil {
		return nil, err
	}
	return []string{program, wrapped}, nil
}

func (c *Collector) lookPath(name string, dirs []string) (string, error) {
	if path.IsAbs(name) {
		dirs = []string{"/"}
	}
	for _, dir := range dirs {
		if resolved, err := c.Host.Resolve(path.Join(dir, name)); err == nil {
			return resolved, nil
		}
	}
	return "", fmt.Errorf("cannot find the program %s on the node", name)
}

// killsByCgroup reports whether a runc is 1.2 or later, by an error text that
// came with that way of killing. Distributions strip the version from the binary.
func (p *pass) killsByCgroup(program string) bool {
	file, err := os.Open(p.Host.Path(program))
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return false
	}
	key := fmt.Sprint(program, info.Size(), info.ModTime().UnixNano())
	found, known := p.guard.killsByCgroup[key]
	if !known {
		found = contains(file, []byte("unable to kill all processes"))
		p.guard.killsByCgroup[key] = found
	}
	return found
}

func contains(file io.ReaderAt, phrase []byte) bool {
	buffer := make([]byte, 64<<10)
	for offset := int64(0); ; offset += int64(len(buffer) - len(phrase)) {
		n, err := file.ReadAt(buffer, offset)
		if found := bytes.Contains(buffer[:n], phrase); found || err != nil {
			return found
		}
	}
}

// profileFiles are where profiles are loaded from. MicroK8s brings its own for containerd.
var profileFiles = []string{"/etc/apparmor.d/*", "/var/lib/snapd/apparmor/profiles/*", "/snap/microk8s/current/containerd-profile"}

// profileFile returns the file that defines a profile, or "".
func (p *pass) profileFile(profile string) string {
	file, known := p.guard.files[profile]
	if known {
		return file
	}
	header := regexp.MustCompile(`(?m)^\s*profile\s+"?` + regexp.QuoteMeta(profile) + `"?\s.*\{\s*$`)
	host := p.Host
	file, _ = bounded.One(p.pool, "profile files", func() (string, error) {
		for _, pattern := range profileFiles {
			matches, _ := filepath.Glob(filepath.Join(host.Path(path.Dir(pattern)), path.Base(pattern)))
			for _, match := range matches {
				name := path.Join(path.Dir(pattern), filepath.Base(match))
				if content, _ := hostfs.ReadHead(host.Path(name), 256<<10); header.Match(content) {
					return text.Clean(name), nil
				}
			}
		}
		return "", nil
	})
	p.guard.files[profile] = file
	return file
}
