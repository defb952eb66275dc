package pipeline

import (
	"context"

	"pintail/internal/mend"
)

// Wake has the next Kafka drain look for tables to mend, even if it finds nothing to load.
// Whatever gives a table a finding from outside a drain calls it. With no signal topic it does nothing.
func (p *Pipeline) Wake(ctx context.Context) error {
	if p.Signals.Topic == "" {
		return nil
	}
	checkpoints, err := p.Checkpoints()
	if err != nil {
		return err
	}
	return mend.Wake(ctx, checkpoints)
}
