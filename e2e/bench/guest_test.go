//go:build e2e

package bench_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/podlinger/podlinger/e2e/stage"
)

// BenchmarkGuest has every part real, and on most machines emulated.
func BenchmarkGuest(b *testing.B) {
	node, err := stage.Attach()
	stage.Must(b, err)
	node.StandInForKubelet(b)
	for _, name := range []string{"prometheus-process-exporter", "prometheus-node-exporter"} {
		program, err := os.ReadFile(stage.Do(b, "command -v %s", name))
		stage.Must(b, err)
		node.Write(b, "/usr/local/bin/"+name, string(program))
	}
	for i := range 19 {
		node.Start(b, fmt.Sprint("pod-", i), `{hostNetwork: true, containers: [{command: [sh, -c, 'for i in $(seq 15); do sleep 86400 & done; wait'],
          readinessProbe: {exec: {command: ["true"]}, timeoutSeconds: 20, periodSeconds: 60}}]}`)
	}
	leaky := node.Admit(b, stage.Manifest(b, "leaky", `{hostNetwork: true, containers: [{readinessProbe: {exec: {command: [sleep, "5"]}, timeoutSeconds: 2, periodSeconds: 10}}]}`))
	leaky.Launch(b)
	node.IgnoreTimeouts(b, leaky.IDs["app"])
	leaky.StartProbes()
	machine{node.Sh, func(address, path string) ([]byte, error) { return node.Fetch(address)(path) }}.againstPeers(b, "--pods "+stage.PodsDir)
}
