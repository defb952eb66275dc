// Package drain reads Kafka itself, and owns what a consumer group's offsets mean.
//
// A drain, a follower's round and a replay are each a run. A run surveys the topics and claims their partitions.
// One goroutine then reads, through a gate where a connector has a transaction topic, a second decodes, and a third commits.
package drain

import (
	"context"

	"pintail/shared/cdc"
	"pintail/shared/kafka/client"
	"pintail/shared/kafka/load"
)

// DefaultGroup is the consumer group of a drain that names none.
const DefaultGroup = "pintail"

// Drainer loads a subscription's topics as a member of its group.
type Drainer struct {
	Subscription
	Loader *load.Loader
	// BatchBytes bounds the records of one batch, over all topics. 0 means DefaultBatchBytes.
	BatchBytes int
	// TransactionTopics has the transaction topic of each connector whose tables are to show only whole source transactions.
	// If it is empty they are found, and used only where that does no harm. It may also be NoTransactions.
	TransactionTopics []string
	// SpillBytes bounds the disk that a large transaction may wait on. 0 means half of what the temporary folder has free.
	SpillBytes int64
	// AlwaysCheck looks for the tables of idle topics on every run, and not just once a day.
	AlwaysCheck bool
	// OnSurvey, if set, is told of the cluster's topics as each run begins, unless its group is another warehouse's.
	OnSurvey func(cluster []string)
	// OnBacklog, if set, is told how many offsets of tables' topics there are to read, as each run begins.
	OnBacklog func(offsets int64)
}

// Report is what a run did.
type Report struct {
	// Results has one entry for each topic that had anything to load.
	Results []cdc.Result `json:"results"`
	// Behind counts the offsets that were there at the start and are still not loaded, failed topics aside.
	Behind int64 `json:"behind"`
	// Held counts those that wait for the rest of their source transaction.
	Held int64 `json:"held,omitempty"`
	// Stopped names the topics that need a person. They have kept their offsets.
	Stopped []string `json:"stopped,omitempty"`
}

// Drain loads every topic up to where it ended when the call began. If ctx has a deadline, Drain commits what fits
// before it, starting with the topics that have waited longest, and that is no error. A failed topic is a
// TopicError within the error, and does not hold up the others. The report is valid even with an error.
func (d Drainer) Drain(ctx context.Context) (Report, error) {
	var done load.Tally
	for throttled := false; ; {
		r := &run{Drainer: d, seat: &seat{}, done: done}
		report, err := r.once(ctx)
		switch done = r.done; {
		case r.yields():
			d.TransactionTopics = []string{NoTransactions}
		case client.IsThrottledLogin(err) && !throttled:
			throttled = true
		case !r.lostPile:
			return report, err
		}
	}
}

// Replay loads all that one topic still holds. It joins no group and moves no offset or checkpoint,
// so it may run beside the live consumer.
func (d Drainer) Replay(ctx context.Context, topic string) (Report, error) {
	d.Subscription, d.TransactionTopics = Subscription{Connection: d.Connection, Topics: []string{topic}}, []string{NoTransactions}
	r := &run{Drainer: d, seat: &seat{}, mode: cdc.Replay}
	report, err := r.once(ctx)
	if err == nil && report.Behind == 0 && len(report.Results) > 0 {
		err = d.Loader.Replayed(ctx, &report.Results[0], func(number int32) (from, to int64) {
			log := r.survey.Logs[client.PartitionID{Topic: topic, Number: number}]
			return log.Start, log.End
		})
	}
	return report, err
}
