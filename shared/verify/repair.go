package verify

import (
	"context"

	"pintail/shared/cdc"
	"pintail/shared/mongo"
)

// repairer writes what a verifier has found to differ.
type repairer struct {
	*verifier
	// copying is made when it is first needed.
	copying *copying
}

// repair mends what it can of the confirmed differences, then compares those keys again, so that the report is what remains.
func (v *repairer) repair(ctx context.Context) error {
	if err := v.checkKeyForm(v.report.Extra, v.report.TableRows); err != nil {
		return err
	}
	v.report.sort()
	if err := v.Approve(v.report); err != nil {
		return err
	}
	before, lacked, mended := v.report.Total(), v.report.Missing-v.report.Extra, &spool[suspect]{}
	err := v.takeConfirmed().chunks(v.chunkRows(), func(chunk []suspect) error {
		for _, s := range chunk {
			if err := mended.add(suspect{Key: s.Key}); err != nil {
				return err
			}
		}
		v.OnProgress(Repairing, mended.count)
		return v.mend(ctx, chunk)
	})
	if err != nil {
		mended.discard()
		return err
	}
	err = v.settle(ctx, mended)
	v.report.Repaired = before - v.report.Total()
	v.report.TableRows += lacked - (v.report.Missing - v.report.Extra)
	return err
}

// checkKeyForm refuses to remove most of a table's rows if their keys may only be spelt in another way.
func (v *repairer) checkKeyForm(extra, rows int64) error {
	if v.source.KeyInDoubt && 2*extra > rows {
		return cannot("most keys of %q are not in %s, which suggests that the connector sends the key in another form; "+
			"nothing was removed. Declare the key's type under `columns`, or take a new snapshot", v.Table, v.report.Source)
	}
	return nil
}

// takeConfirmed returns the confirmed differences, which the report then no longer counts.
func (v *repairer) takeConfirmed() *spool[suspect] {
	found := v.confirmed
	v.confirmed, v.tallies, v.report.Counts, v.report.Differences = &spool[suspect]{}, nil, Counts{}, []Difference{}
	return found
}

func (v *repairer) mend(ctx context.Context, chunk []suspect) (err error) {
	if v.table.State.Source != cdc.Collection {
		_, err := v.rewrite(ctx, chunk)
		return err
	}
	if chunk, err = v.removeNullKeys(ctx, chunk); err != nil || len(chunk) == 0 {
		return err
	}
	batch, err := v.source.reader.(*mongo.Reader).Reread(ctx, v.keysOf(chunk))
	if err == nil {
		_, err = v.Warehouse.Apply(ctx, batch)
	}
	return err
}
