package main

import (
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/podlinger/podlinger/agent"
	"github.com/podlinger/podlinger/internal/export/terminal"
	"github.com/podlinger/podlinger/internal/look"
	"github.com/podlinger/podlinger/report"
)

var gives = map[string]string{
	look.SourceCRI:      "sandboxes and containers",
	look.SourceProc:     "processes",
	look.SourceRunc:     "the OCI runtime's state and error log",
	look.SourcePods:     "probes, hooks and deletions",
	look.SourceCgroup:   "PID limits, short-lived execs and orphaned cgroups",
	look.SourceAppArmor: "whether a kill would be denied",
	look.SourceAuditLog: "records of denied signals",
}

var grants = map[string]string{
	look.SourceCRI:      "Run as root. In a pod, mount the socket's directory under /host. For an unusual socket, set --runtime-endpoint.",
	look.SourceProc:     "Run as root. In a pod, set hostPID and mount /sys/fs/cgroup at /host/sys/fs/cgroup.",
	look.SourceRunc:     "Run as root. In a pod, add SYS_PTRACE, or mount the runtime's state directory under /host.",
	look.SourcePods:     "Give --kubeconfig (kubelet's own will do) and --node-name, or --pods with this node's manifests. In a pod, apply the manifest's RBAC.",
	look.SourceCgroup:   "In a pod, mount /sys/fs/cgroup at /host/sys/fs/cgroup.",
	look.SourceAppArmor: "Run as root, with securityfs mounted. In a pod, add SYS_PTRACE, and run Unconfined or under podlinger's own profile.",
	look.SourceAuditLog: "Run as root. In a pod, add SYSLOG; for auditd's log, DAC_READ_SEARCH and SYS_PTRACE.",
}

func newDoctor(options *agent.Options) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Say what podlinger can and cannot see here, and how to grant the rest",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			document, err := agent.Scan(cmd.Context(), *options, 0)
			if err != nil {
				return err
			}
			printer := terminal.Printer{Out: cmd.OutOrStdout()}
			printer.Raw(0, "Node "+document.Node)
			for _, source := range document.Sources {
				printer.Raw(2, fmt.Sprintf("%-9s %-14s %s", source.Name, source.Status, gives[source.Name]))
				if source.Message != "" {
					printer.Line(27, source.Message)
				}
				if source.Status == report.SourceUnavailable || source.Status != report.SourceOK && source.Name == look.SourcePods {
					printer.Line(27, grants[source.Name])
				}
			}
			if _, err := os.Readlink("/proc/1/ns/pid"); err != nil {
				printer.Line(0, "Other processes' links cannot be read. Without SYS_PTRACE, what a blocked thread waits in and what a hung exec runs are not known.")
			}
			unknown := slices.DeleteFunc(document.Checks, func(check report.Check) bool { return check.Message == "" })
			if printer.Unknown(unknown); len(unknown) == 0 {
				printer.Line(0, "Every check can be made.")
			}
			return unreadable(io.Discard, document)
		},
	}
}
