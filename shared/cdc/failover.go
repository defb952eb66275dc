package cdc

import (
	"encoding/binary"
	"hash/fnv"
	"slices"
	"time"
)

// A binlog position belongs to one server, so it can fall when a connector moves to another. A GTID stays with its
// transaction. Say a table has loaded up to a1:40 from file 9, and then gets a1:41 from file 2: the new server has
// a1:41, so it has all before it, and the connector went on from where it was. Nothing was lost or undone.
// If it gets b7:1 instead, the new server may never have had a1:40, and only a snapshot can tell.

// GTID names a MySQL or MariaDB transaction on every server that has it. The zero GTID is none.
type GTID struct {
	// Writer stands for the server on which it first committed, and Number rises with each commit there.
	Writer uint64 `json:"writer"`
	Number uint64 `json:"number"`
}

// NewGTID returns a writer's transaction. writer is MySQL's server UUID, or MariaDB's domain and server ID.
func NewGTID(writer string, number uint64) GTID {
	digest := fnv.New64a()
	_, _ = digest.Write([]byte(writer)) // a hash takes any write
	return GTID{Writer: digest.Sum64(), Number: number}
}

// after reports whether g is a later transaction of other's writer.
func (g GTID) after(other GTID) bool { return g.Writer == other.Writer && g.Number > other.Number }

// Proof is how far the server that a connector has moved to is known to have the old one's transactions.
type Proof struct {
	// Through is the latest of them that has come from the new server's log, and Time its time at the source.
	Through GTID      `json:"through"`
	Time    time.Time `json:"time"`
	// Left is a position in the old log, from before Through. The new log has Through at a lower one.
	Left Token `json:"left"`
}

// covers reports whether a change may have come from both servers. Its second copy is in the new epoch and looks new,
// so a create would meet its own row. Such a change is no evidence.
func (p Proof) covers(c *Change) bool {
	return p.Left != "" && c.GTID.Writer == p.Through.Writer && c.GTID.Number <= p.Through.Number
}

// gtidBytes is the length of the GTID that ends a gtidPoint's Commit. Before it is where that transaction began in the log.
const gtidBytes = 16

func splitGTID(commit Token) (began Token, g GTID) {
	if len(commit) <= gtidBytes {
		return "", GTID{}
	}
	raw := []byte(commit[len(commit)-gtidBytes:])
	return commit[:len(commit)-gtidBytes], GTID{Writer: binary.BigEndian.Uint64(raw), Number: binary.BigEndian.Uint64(raw[8:])}
}

// continuesElsewhere reports whether a change follows the partition's latest by its GTID, and precedes it by its position.
func (o *orderer) continuesElsewhere(c *Change, at Point) bool {
	if c.GTID == (GTID{}) {
		return false
	}
	began, latest := splitGTID(o.server(gtidPoint, c).Commit)
	if c.GTID == latest { // the same server would repeat the transaction no earlier than it began
		return at.Commit < began
	}
	stream := o.server(streamPoint, c)
	return c.GTID.after(latest) && at.Commit < stream.Commit && micros(c.Time) >= stream.Time
}

// carryOver starts the epoch that a change which continuesElsewhere needs, if the batch proves enough. Say partition 0 has
// reached a1:40 and partition 1 a1:45, and the new server repeats from a1:41. That change does not show that it has a1:45,
// so the proof goes by the latest GTID that the batch has from the new log.
func (o *orderer) carryOver(c *Change) bool {
	proof := Proof{Through: c.GTID, Time: c.Time, Left: o.server(streamPoint, c).Commit[headBytes:]}
	for i := range o.batch.Changes {
		if later := &o.batch.Changes[i]; later.GTID.after(proof.Through) && Token(later.Position.Commit) < proof.Left && later.Origin.Server == c.Origin.Server {
			proof.Through, proof.Time = later.GTID, later.Time
		}
	}
	// A change up to that time may have come from either server, so each partition must show for itself that its position fell.
	return o.state.CarryOver(o.reached(), c.Origin.Server, proof.Time.Add(time.Microsecond), proof)
}

// CarryOver starts an epoch that leaves the table in no doubt, if the proof covers all that it holds. It reports whether it did.
func (s *State) CarryOver(progress Progress, server string, from time.Time, proof Proof) bool {
	for key, point := range progress {
		if _, latest := splitGTID(point.Commit); pointKind(key[0]) == gtidPoint && latest.after(proof.Through) {
			return false
		}
	}
	// A keyless table knows a repeat only by its position, and would store the new server's repeats as further rows.
	// With a floor at file 9, a partition last seen at file 1 may get a change from before the proof in the new server's file 2:
	// its position has not fallen, so it stays in the old epoch, and loses to the floor.
	positional := s.Keyless() || s.Floor != "" && len(progress.Partitions()) > 1
	if positional || progress.LastChange().After(proof.Time) || progress.LastRead().After(proof.Time) || s.addEpoch(server, from) != nil {
		return false
	}
	s.Epochs[len(s.Epochs)-1].Proof = proof
	return true
}

// Proof returns that of the table's latest epoch, or the zero Proof.
func (s State) Proof() Proof {
	if len(s.Epochs) == 0 {
		return Proof{}
	}
	return s.Epochs[len(s.Epochs)-1].Proof
}

// mostReplicaLag is how long after a proof a position above its Left is taken for the old log's. The new log gets there too, in time.
const mostReplicaLag = time.Hour

// followGTID moves the partition's gtidPoint. Say the proof reaches a1:45, and a lagging partition then brings a1:47
// from the old server's log. The new server may never have had that, so the epoch is in doubt after all.
func (o *orderer) followGTID(c *Change, at Point, fresh bool) {
	if c.GTID == (GTID{}) {
		return
	}
	point := o.server(gtidPoint, c)
	began, latest := splitGTID(point.Commit)
	proof, epoch := o.state.Proof(), Bound(len(o.state.Epochs), Position{})
	if fresh && began < epoch && c.GTID.after(proof.Through) && Token(c.Position.Commit) >= proof.Left && c.Time.Sub(proof.Time) < mostReplicaLag {
		o.state.doubtEpoch()
	}
	moved := c.GTID != latest || began[:headBytes] != at.Commit[:headBytes]
	at.Commit += Token(bigEndian(c.GTID.Writer, c.GTID.Number))
	if point.meet(at); moved {
		point.advance(at)
	}
}

// doubtLateTruncates takes back a proof if a lagging partition brings a truncate from around the failover:
// its position may be the one server's, and that of another partition's rows the other's.
func (p *Plan) doubtLateTruncates(floor Token) {
	late := func(t Row) bool { return t.Token > floor && t.Time.Before(p.State.Epochs[len(p.State.Epochs)-1].From) }
	if p.partitioned && p.State.Proof().Left != "" && slices.ContainsFunc(p.Truncates, late) {
		p.State.doubtEpoch()
	}
}
