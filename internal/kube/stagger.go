package kube

import (
	"context"
	"math/rand/v2"
	"time"
)

// StartSpread is the time over which agents that start together make their first calls.
const StartSpread = 10 * time.Second

// Stagger waits for a random part of StartSpread, or until ctx ends.
func Stagger(ctx context.Context) {
	select {
	case <-time.After(rand.N(StartSpread)):
	case <-ctx.Done():
	}
}
