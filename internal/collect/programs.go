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

// findSender returns the label of a container's shim, and notes in the record
// which programs that runs to send a signal.
func (p *pass) findSender(r *record, first *process) (apparmor.Label, error) {
	shim := p.shims[first.PPID]
	if shim == nil || r.root == "" {
		return "", errors.New("its shim or its runtime's state is not in view")
	}
	label, err := p.labelOf(shim)
	if err != nil || r.programs != nil {
		return label, err
	}
	if r.statusOf == "" && r.spec.Binary == "" && !shim.shim.conmon {
		return "", errors.New("CRI has not said which OCI runtime it uses")
	}
	pid, binary, runtime := shim.PID, cmp.Or(shim.shim.runtime, r.status.Binary, r.spec.Binary, "runc"), r.state.Runtime
	r.programs, err = bounded.One(p.pool, "programs", func() ([]string, error) { return p.findPrograms(pid, binary, runtime) })
	return label, err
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
	} else {
		runtime = wrapped(head, runtime)
	}
	behind, err := c.lookPath(runtime, dirs)
	if err != nil {
		return nil, err
	}
	return []string{program, behind}, nil
}

// wrapped returns the path by which a script names the runtime, else the runtime's name.
func wrapped(script []byte, runtime string) string {
	if named := regexp.MustCompile(`[\s"'=](/[\w./-]*` + runtime + `[\w.-]*)[\s"']`).FindSubmatch(script); named != nil {
		return string(named[1])
	}
	return runtime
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
func (g *guard) killsByCgroup(program string) (bool, error) {
	return bounded.One(g.pool, "runc binary", func() (bool, error) {
		file, err := os.Open(g.host.Path(program))
		if err != nil {
			return false, err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return false, err
		}
		key := fmt.Sprint(program, info.Size(), info.ModTime().UnixNano())
		found, known := g.usesCgroupKill[key]
		if !known {
			if found, err = contains(file, []byte("unable to kill all processes")); err == nil {
				g.usesCgroupKill[key] = found
			}
		}
		return found, err
	})
}

func contains(file io.ReaderAt, phrase []byte) (bool, error) {
	buffer := make([]byte, 64<<10)
	for offset := int64(0); ; offset += int64(len(buffer) - len(phrase)) {
		n, err := file.ReadAt(buffer, offset)
		if found := bytes.Contains(buffer[:n], phrase); found || errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			return false, err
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
	file, err := bounded.One(p.pool, "profile files", func() (string, error) {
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
	if err == nil {
		p.guard.files[profile] = file
	}
	return file
}
