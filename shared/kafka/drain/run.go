package drain

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/cdc/fault"
	"pintail/shared/glob"
	"pintail/shared/kafka/client"
	"pintail/shared/kafka/load"
)

// run is one reading of some topics.
type run struct {
	Drainer
	mode cdc.Mode
	// follow has it read past the surveyed ends. onFailure, if set, hears of each topic as it fails, from either goroutine.
	follow    bool
	onFailure func(error)
	// resting has the stopped topics that are not to be tried.
	resting client.Failures
	// seat is its place in the group while it uses a transaction topic that it has found.
	seat *seat

	admin  *client.Client
	survey survey
	found  found
	owner  owner // of its commits
	holds  cdc.Holds
	gates  gates
	claims *claims
	reader *client.Reader
	// recordWeight is the mean among the records of the latest poll.
	recordWeight int
	// backlogged is set once it has seemed to have several batches to read, and unpiled once one was written by itself.
	backlogged bool
	unpiled    atomic.Bool

	done         load.Tally
	behind, held int64
	// lostPile says that it ended early, with time for another run to read those records again.
	lostPile bool
}

// once is drain with a client of its own.
func (r *run) once(ctx context.Context) (report Report, err error) {
	if r.admin, err = r.Open(); err != nil {
		return report, err
	}
	defer r.admin.Close()
	defer r.seat.leave()
	return r.drain(ctx)
}

// drain loads up to the surveyed ends.
func (r *run) drain(ctx context.Context) (Report, error) {
	if err := r.begin(ctx); err != nil {
		return Report{Results: r.done.Results()}, err
	}
	return r.finish(ctx)
}

// finish is the rest of a drain that has begun.
func (r *run) finish(ctx context.Context) (_ Report, err error) {
	// An idle run does not even join the group, which takes seconds on a real cluster.
	if len(r.survey.Logs) > 0 && (r.survey.needsWork() || r.checks() || r.gates.areDue()) {
		reading, cancel := beforeDeadline(ctx, 3, 90*time.Second) // in time for the last batches to be written
		defer cancel()
		err = r.load(ctx, reading)
	}
	failed := r.claims.failures()
	if r.mode == cdc.Live {
		failed = unpaused(failed)
	}
	report := Report{Results: r.done.Results(), Behind: r.behind, Held: r.held}
	for _, topic := range slices.Sorted(maps.Keys(failed)) {
		if fault.IsStop(failed[topic]) {
			report.Stopped = append(report.Stopped, topic)
		}
	}
	if err = errors.Join(err, failed.Err()); err == nil && report.Behind > 0 {
		err = ctx.Err()
	}
	return report, err
}

// checks reports whether the run looks for the tables of idle topics.
func (r *run) checks() bool { return r.AlwaysCheck || r.survey.checkIsDue() }

// begin surveys the topics, and decides how each is to be read.
func (r *run) begin(ctx context.Context) (err error) {
	if r.mode == cdc.Live {
		r.Group = cmp.Or(r.Group, DefaultGroup)
	}
	r.BatchBytes = cmp.Or(r.BatchBytes, DefaultBatchBytes)
	all, surveyed := r.Subscription, time.Now().UTC()
	if r.finds() {
		r.survey, r.found, err = r.lookAndFind(ctx, r.admin)
	} else {
		r.TransactionTopics = r.named()
		all.Topics = slices.Concat(all.Topics, r.TransactionTopics)
		r.survey, err = all.look(ctx, r.admin)
	}
	if err != nil {
		return err
	}
	r.Loader.Warehouse.NoteSources(r.survey.Cluster...)
	r.holds = r.readHolds(ctx)
	r.survey.obey(r.holds)
	if err := r.meetGroup(ctx); err != nil {
		return err
	}
	for id, c := range r.survey.commits {
		if r.holds[id.Topic].Replaces != "" {
			r.survey.commits[id] = r.inherit(id, c)
		}
	}
	r.adopt(ctx)
	r.tellSurvey(ctx)
	if r.mode == cdc.Replay {
		err = r.survey.rewind(r.Topics[0])
	} else if err = r.divide(ctx, surveyed); err == nil {
		r.haltUnreadable(ctx)
	}
	r.claims = newClaims(r.survey, r.resting)
	for topic := range r.resting {
		r.survey.Drop(topic)
	}
	return err
}

// tellSurvey calls the hooks, and gives the loader the settings of the topics that may be read on.
func (r *run) tellSurvey(ctx context.Context) {
	var backlog int64
	var goingOn []string
	for _, id := range r.survey.IDs() {
		p := r.survey.at(id)
		if !slices.Contains(r.TransactionTopics, id.Topic) {
			backlog += p.lag()
		}
		if r.follow || p.Written > 0 && p.lag() > 0 {
			goingOn = append(goingOn, id.Topic)
		}
	}
	if r.OnSurvey != nil {
		r.OnSurvey(r.survey.Cluster)
	}
	if r.OnBacklog != nil {
		r.OnBacklog(backlog)
	}
	r.Loader.NoteRetentions(r.admin.Retentions(ctx, slices.Compact(goingOn)))
}

// haltUnreadable stores the stop of each topic that has a table, and is now gone or forbidden.
func (r *run) haltUnreadable(ctx context.Context) {
	for topic, cause := range r.survey.Failed {
		if !glob.IsPattern(topic) {
			_ = r.Loader.Halt(ctx, topic, nil, cause) // the run reports the cause, whether or not it could be stored
		}
	}
}

// fail halts a topic.
func (r *run) fail(topic string, err error) {
	if r.claims.fail(topic, err) {
		r.reader.PauseFetchTopics(topic)
		if r.onFailure != nil {
			r.onFailure(&client.TopicError{Topic: topic, Err: err})
		}
	}
}
