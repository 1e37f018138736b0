package collect

import (
	"time"

	"github.com/podlinger/podlinger/internal/bounded"
)

// NewImpatient returns a collector that soon gives up on a read.
func NewImpatient(options Options) (*Collector, error) {
	const patience = 100 * time.Millisecond
	return newCollector(options, bounded.NewPool(patience), bounded.NewPool(patience))
}
