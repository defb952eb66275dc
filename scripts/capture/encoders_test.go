//go:build capture

package capture

import (
	"os"
	"testing"

	"pintail/internal/stack"
)

func TestEncoders(t *testing.T) {
	command := stack.Command(t, stack.Tool(t, "encoders", "encoders-python"), stack.Root(t)+"/scripts/capture/encoders/encode.py")
	command.Stderr = os.Stderr
	records, err := command.Output()
	must(t, err)
	writeFixture(t, "encoders", records)
}
