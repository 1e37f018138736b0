package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

func freeAddress() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

// await gets an address until it answers with the phrase.
func await(t *testing.T, address, phrase string) string {
	t.Helper()
	var body []byte
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if response, err := http.Get("http://" + address); err == nil {
			body, _ = io.ReadAll(response.Body)
			if _ = response.Body.Close(); strings.Contains(string(body), phrase) {
				return string(body)
			}
		}
	}
	t.Fatalf("%s does not give %q: %s", address, phrase, body)
	return ""
}

func TestTheAgentAnswersWhileItsRuntimeHangs(t *testing.T) {
	t.Parallel()
	node, flags := sickNode(t)
	node.Write("/config.yaml", "lookInterval: 1s")
	web, api := freeAddress(), freeAddress()
	ctx, stop := context.WithCancel(t.Context())
	var logged strings.Builder
	status := make(chan int, 1)
	go func() {
		status <- run(ctx, append(flags, "agent", "--config", node.Root+"/config.yaml", "--web.listen-address", web, "--api.listen-address", api), io.Discard, &logged)
	}()
	expectClean(t, "/metrics", await(t, web+"/metrics", "podlinger_leaked_exec_processes"))
	expectClean(t, "/findings", await(t, api+"/findings", "ChildrenSurvive"))
	expectClean(t, "/pods", await(t, api+"/pods/default/leaky", "ChildrenSurvive"))
	await(t, api+"/findings?since=lately", "want a duration")
	await(t, web+"/findings", "not found")

	node.Hung.Store(true)
	await(t, web+"/metrics", `podlinger_source_up{source="cri"} 0`)
	await(t, web+"/metrics", "podlinger_leaked_exec_processes")
	await(t, web+"/healthz", "ok")
	await(t, web+"/readyz", "ok")
	stop()
	if got := <-status; got != 0 || strings.Count(logged.String(), "event=") != 1 {
		t.Errorf("status %d, with log:\n%s", got, logged.String())
	}
	expectClean(t, "the log", logged.String())
}

func TestAScrapeReadsNothing(t *testing.T) {
	t.Parallel()
	node, flags := sickNode(t)
	node.Write("/config.yaml", "lookInterval: 10m")
	web := freeAddress()
	var group sync.WaitGroup
	t.Cleanup(group.Wait)
	group.Go(func() {
		run(t.Context(), append(flags, "agent", "--config", node.Root+"/config.yaml", "--web.listen-address", web, "--api.listen-address="), io.Discard, io.Discard)
	})
	await(t, web+"/metrics", "podlinger_leaked_exec_processes")
	calls := node.Calls.Load()
	node.Remove("/proc")
	for range 10 {
		await(t, web+"/metrics", "podlinger_leaked_exec_processes")
	}
	if node.Calls.Load() != calls {
		t.Error("a scrape called the runtime")
	}
}
