package cdc

import (
	"fmt"
	"time"
)

// Epoch is a stretch of changes that outranks all before it, whatever their positions. After a failover takes the binlog
// from file 80 back to file 1, every new change would otherwise lose to its stored row.
//
// It cannot start at each partition's next record: a lagging one still has changes from file 80, which would then outrank
// file 1 for good. So a partition enters it at its first unseen record that is no older than From, or that proves a reset.
type Epoch struct {
	Server string          `json:"server,omitempty"` // empty for all of them
	From   time.Time       `json:"from"`
	Starts map[int32]int64 `json:"starts,omitempty"`
	// Proof is set for a failover that lost nothing, and so needs no snapshot.
	Proof Proof `json:"proof,omitzero"`
}

// Reset is evidence that positions no longer give the order.
type Reset struct {
	Time  time.Time `json:"time"` // of the first record known to follow the reset
	Cause string    `json:"cause"`
}

// ResetError stops a table until it has a new epoch. The warehouse stores its evidence for that epoch.
type ResetError struct {
	Reset
	Source string // what to pass to new-epoch
	// Streamed says that the record has a GTID, so the connector went on from one and did not start over.
	Streamed bool
}

func (e *ResetError) Error() string {
	return fmt.Sprintf("%s. Nothing was applied. Run `pintail new-epoch --source %q`, then take a new snapshot (docs/recovery.md)", e.Cause, e.Source)
}

func (e *ResetError) finding() Finding {
	return Finding{Kind: LogReset, Time: e.Time, Text: e.Error(), Basis: Basis{Streamed: e.Streamed}}
}

// stopForEpoch returns the stop for a change that has shown a reset.
func stopForEpoch(source string, c *Change, at time.Time, format string, args ...any) error {
	return &StopError{Err: &ResetError{Source: source, Streamed: c.GTID != (GTID{}), Reset: Reset{Time: at, Cause: fmt.Sprintf(format, args...)}}}
}

// StartEpoch declares an epoch for one server's changes, or for all if server is empty.
func (s *State) StartEpoch(server string, from time.Time) error {
	err := s.addEpoch(server, from)
	if err == nil && s.Source != Collection && s.Key != nil { // a collection's drainer starts epochs itself, and says why
		s.doubtEpoch()
	}
	return err
}

func (s *State) doubtEpoch() {
	start := Bound(len(s.Epochs), Position{})
	s.Raise(Finding{Kind: NewEpoch, Position: start, Time: s.Epochs[len(s.Epochs)-1].From, Basis: Basis{Old: Cutoff{Otherwise: start}},
		Text: "the table has a new epoch, and changes from around the reset may be lost or undone"})
}

func (s *State) addEpoch(server string, from time.Time) error {
	if len(s.Epochs) == maxEpoch {
		return Stop("the table has had %d epochs, which is the most; drop it and load it again", maxEpoch)
	}
	if len(s.Servers) < 2 {
		server = ""
	}
	s.Epochs = append(s.Epochs, Epoch{Server: server, From: from.UTC()})
	s.Mending.Request.spoil(Interrupted)
	s.Clear(func(f Finding) bool { return f.Kind == LogReset })
	return nil
}

// epochOf returns the epoch of a change, settling its partition's start if the change is the first
// of a declared epoch. fresh says that its offset is new, and reset that it cannot belong to the old one.
func (s *State) epochOf(c *Change, fresh, reset bool) int {
	if s.Source == Collection {
		return len(s.Epochs)
	}
	for i := len(s.Epochs) - 1; i >= 0; i-- {
		epoch := &s.Epochs[i]
		if epoch.Server != "" && epoch.Server != c.Origin.Server {
			continue
		}
		start, settled := epoch.Starts[c.Record.Partition]
		if settled && c.Record.Offset >= start {
			return i + 1
		}
		if !settled && (reset || fresh && !c.clock().Before(epoch.From)) {
			put(&epoch.Starts, c.Record.Partition, c.Record.Offset)
			return i + 1
		}
	}
	return 0
}

// clock is the time that epochs go by: the source's for a source position, and Kafka's for an offset.
func (c *Change) clock() time.Time {
	if c.Position.Log == Offsets {
		return c.Record.Time
	}
	return c.when()
}

// when is the source's time, or failing that Kafka's.
func (c *Change) when() time.Time {
	if c.Time.IsZero() {
		return c.Record.Time
	}
	return c.Time
}
