package collect

import (
	"bytes"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/podlinger/podlinger/internal/bounded"
	"github.com/podlinger/podlinger/internal/hostfs"
	"github.com/podlinger/podlinger/internal/kube"
	"github.com/podlinger/podlinger/internal/look"
	"github.com/podlinger/podlinger/procfs"
)

// handlers is a container's exec handlers. It does not change once made, as
// looks and samples share it.
type handlers struct {
	commands    []kube.Command
	withScripts bool
}

// match is how a process relates to its container's handlers.
type match struct {
	against       *handlers // nil until its arguments have been read
	runs, namedBy look.Handlers
	piped         bool
}

func (h *handlers) match(args []string) match {
	m := match{against: h}
	for _, command := range h.commands {
		if command.Pattern.Runs(args) {
			m.runs |= command.Of
		}
		if command.Pattern.Names(args) {
			m.namedBy |= command.Of
		}
	}
	return m
}

func (h *handlers) matchName(name string) match {
	m := match{against: h}
	for _, command := range h.commands {
		if command.Pattern.NamesProgram(name) {
			m.namedBy |= command.Of
		}
	}
	return m
}

// target is a container that has exec handlers.
type target struct {
	id       string
	session  int // its init's
	terminal bool
	pause    int
	handlers *handlers
	place    *place
	cgroups  []string
}

// describe gives the members of a container that are outside its init's
// session, matched against its handlers. The second result is false if any
// could not be read.
func (t *table) describe(c target, members []*process) (outside []look.Process, whole bool) {
	if !slices.ContainsFunc(members, func(p *process) bool { return p.Session != c.session }) {
		return nil, true
	}
	var unmatched []*process
	var pids []int
	inside := make(map[int]bool, len(members))
	for _, p := range members {
		inside[p.PID] = true
		switch {
		case p.unread || p.Session == c.session || p.match.against == c.handlers:
		case p.State == 'Z':
			p.match = c.handlers.matchName(p.Comm)
		default:
			unmatched, pids = append(unmatched, p), append(pids, p.PID)
		}
	}
	results := bounded.Each(t.pool, len(pids), func(int) string { return "args " + c.id }, func(i int) (match, error) {
		args, err := t.proc.Args(pids[i])
		m := c.handlers.match(args)
		stdin, _ := t.proc.Link(pids[i], "fd/0")
		m.piped = strings.HasPrefix(stdin, "pipe:")
		return m, err
	})
	whole = true
	for i, p := range unmatched {
		if err := results[i].Err; err == nil {
			p.match = results[i].Value
		} else if !procfs.Gone(err) {
			whole = false
		}
	}
	for _, p := range members {
		if p.unread || p.Session == c.session {
			continue
		}
		described := p.describe()
		// An orphan's new parent is the container's init, or pause where the pod shares its PIDs.
		described.Exec = p.PID == p.Session && !inside[p.PPID] && p.PPID != c.pause
		// CRI-O gives probes a terminal if the container has one.
		described.Interactive = p.Terminal && !c.terminal || described.Exec && p.match.piped
		described.Runs, described.NamedBy = p.match.runs, p.match.namedBy
		outside = append(outside, described)
	}
	return outside, whole
}

const (
	maxScript  = 32 << 10
	maxScripts = 8
)

// withScripts returns the handlers with the scripts that they run, read from
// the container's root, so that what a script starts can be tied to its probe.
func (p *pass) withScripts(id string, h *handlers, pid int) *handlers {
	proc := path.Join(p.ProcRoot, strconv.Itoa(pid))
	extended, err := bounded.One(p.pool, "script "+id, func() (*handlers, error) {
		cwd, _ := p.proc.Link(pid, "cwd")
		commands := slices.Clone(h.commands)
		for i, command := range commands {
			files := command.Pattern.Files()
			for _, file := range files[:min(len(files), maxScripts)] {
				if script := readScript(proc+"/root", cwd, file); script != nil {
					commands[i].Pattern = commands[i].Pattern.WithScript(string(script))
				}
			}
		}
		return &handlers{commands: commands, withScripts: true}, nil
	})
	if err != nil {
		return h
	}
	return extended
}

func readScript(root, cwd, file string) []byte {
	dirs := []string{"/"}
	if !path.IsAbs(file) {
		dirs = []string{cwd, "/usr/local/bin", "/usr/bin", "/bin"}
	}
	for _, dir := range dirs {
		// Files of the kernel can block, or be consumed by a read.
		found := hostfs.Within(root, path.Join(dir, file))
		if top, _, _ := strings.Cut(strings.TrimPrefix(found, root+"/"), "/"); top == "proc" || top == "sys" || top == "dev" {
			continue
		}
		if content, err := hostfs.ReadHead(found, maxScript); err == nil && !bytes.Contains(content, []byte{0}) {
			return content
		}
	}
	return nil
}
