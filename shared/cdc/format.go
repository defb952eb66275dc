package cdc

// mostWrongFormat is by how many the records that Pintail cannot read at all may outnumber those that it can.
const mostWrongFormat = 100

// WrongFormatRemedy is the way past a stop for records in a wrong format.
const WrongFormatRemedy = "To pass records that are already in the topic, set `on_wrong_format: dead_letter` for the table"

// checkFormat stops a topic that is in a wrong format, as opposed to one with a bad record here and there.
// The count goes on from batch to batch, since a quiet topic may bring one record at a time.
func (p *Plan) checkFormat(batch *Batch, places []place, progress Progress) error {
	open := p.State.Finding(DeadLetters, "")
	if open == nil || batch.Aside() || batch.Options.KeepWrongFormat {
		return nil
	}
	count, reached := open.Basis.WrongFormat, progress.Partitions()
	var latest *DeadLetter
	for i := range batch.DeadLetters {
		letter := &batch.DeadLetters[i]
		if point, seen := reached[letter.Record.Partition]; letter.WrongFormat && (!seen || letter.Record.Offset > point.Offset) {
			count, latest = count+1, letter
		}
	}
	for _, at := range places {
		if at.fresh {
			count--
		}
	}
	if count >= mostWrongFormat && latest != nil {
		return Stop("%q is in a format that Pintail cannot read: %d or more of its records are like the one at partition %d offset %d, where %s. %s",
			batch.Source, mostWrongFormat, latest.Record.Partition, latest.Record.Offset, latest.Reason, WrongFormatRemedy)
	}
	open.Basis.WrongFormat = max(count, 0)
	return nil
}
