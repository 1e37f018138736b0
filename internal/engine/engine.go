// Package engine joins the pure stages: history, detect and track. The same
// looks and samples always give the same findings.
package engine

import (
	"slices"
	"sync"
	"time"

	"github.com/podlinger/podlinger/internal/config"
	"github.com/podlinger/podlinger/internal/detect"
	"github.com/podlinger/podlinger/internal/history"
	"github.com/podlinger/podlinger/internal/look"
	"github.com/podlinger/podlinger/internal/track"
)

// How long a fault that was there from the start is watched before its
// object's age is taken for its own. A scan has only its two looks. The agent
// pages people, so it outwaits a pod that was merely stopping when it started.
const (
	ScanWatch  = 0
	AgentWatch = time.Minute
)

// eventsSoon is the wait for the look that reads a new suspect's events.
const eventsSoon = 10 * time.Second

// Engine is safe for concurrent use.
type Engine struct {
	mu      sync.Mutex
	config  *config.Config
	history *history.History
	tracker *track.Tracker
	look    *look.Look
	result  detect.Result
	state   *track.State
}

// New returns an engine that has seen nothing.
func New(config *config.Config, watch time.Duration) *Engine {
	return &Engine{config: config, history: history.New(), tracker: track.New(config, watch)}
}

// AddSample folds in a sample.
func (e *Engine) AddSample(sample *look.Sample) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.history.AddSample(sample)
}

// AddLook judges a look.
func (e *Engine) AddLook(l *look.Look) *track.State {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.history.AddLook(l)
	before := e.result.Suspects
	e.look, e.result = l, detect.Judge(l, e.history, e.config)
	e.state = e.tracker.Update(l, e.result)
	if slices.ContainsFunc(e.result.Suspects, func(uid string) bool { return !slices.Contains(before, uid) }) {
		e.state.NextLook = min(e.state.NextLook, eventsSoon)
	}
	return e.state
}

// Suspects returns the UIDs of the pods whose events the next look should read.
func (e *Engine) Suspects() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.result.Suspects
}

// State returns the outcome of the last look, or nil before the first.
func (e *Engine) State() *track.State {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.state
}
