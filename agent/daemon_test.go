package agent

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/podlinger/podlinger/internal/kube"
)

func TestARequestWaitsForTheFirstLookOnlyThroughTheStart(t *testing.T) {
	const limit = kube.StartSpread + time.Second
	for name, c := range map[string]struct{ asked, looked, answered time.Duration }{
		"before the look":       {time.Second, 4 * time.Second, 4 * time.Second},
		"after it":              {5 * time.Second, 4 * time.Second, 5 * time.Second},
		"a look that is slow":   {time.Second, time.Hour, limit},
		"long into such a look": {time.Minute, time.Hour, time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			d := &daemon{started: time.Now(), firstLook: make(chan struct{})}
			defer time.AfterFunc(c.looked, func() { close(d.firstLook) }).Stop()
			time.Sleep(c.asked)
			var answered time.Duration
			d.afterFirstLook(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { answered = time.Since(d.started) })).
				ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/findings", nil))
			if answered != c.answered {
				t.Errorf("%s: answered after %s, want %s", name, answered, c.answered)
			}
		})
	}
}
