package main

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"pintail/shared/kafka/consumer"
)

type drainKafkaCommand struct {
	target
	subscriptionFlags
	registryFlags
	signalFlags
	TransactionTopic []string `group:"Kafka" env:"PINTAIL_TRANSACTION_TOPICS" placeholder:"PREFIX.transaction" help:"A connector's transaction topic. Its tables then show only whole source transactions. Repeat it for more."`
	Follow           bool     `help:"Keep running until interrupted."`
	BatchMB          uint16   `name:"batch-mb" placeholder:"N" help:"Megabytes of records in a batch. The default is 48."`
}

func (drainKafkaCommand) Help() string {
	return "Loads each topic from the group's offsets up to its present end, and exits. " +
		"A topic that must stop keeps its offsets, and the others go on. " +
		"With --signal-topic, each run also takes the mending of suspect tables a step further.\n\n" +
		"Example:\n\n\tpintail drain kafka --db local.duckdb --brokers localhost:9092 --topic 'shop.public.*'"
}

func (d drainKafkaCommand) Run(ctx context.Context, c *console) error {
	if err := errors.Join(d.check(ctx), d.signals().Check()); err != nil {
		return err
	}
	d.exclusive = true
	return d.use(ctx, func(o opened) error {
		o.Registry, o.Kafka, o.Signals = d.registry(), d.kafka(), d.signals()
		var surveyed sync.Once
		o.Kafka.OnSurvey = func(cluster []string) { surveyed.Do(func() { warnOfUnused(ctx, c, o, cluster) }) }
		o.Kafka.BatchBytes, o.Kafka.TransactionTopics = int(d.BatchMB)<<20, d.TransactionTopic
		if err := d.checkGroup(ctx, o); err != nil {
			return err
		}
		if d.Follow {
			return follow(ctx, c, o, d.JSON, func(onError func(error)) error { return o.FollowKafka(ctx, onError) })
		}
		progress := newLoadProgress(c)
		o.OnBatch, o.OnMend, o.Kafka.OnBacklog = progress.batch, c.noteMending, progress.backlog
		report, err := o.DrainKafka(ctx)
		if report.Behind > 0 && err == nil {
			err = fmt.Errorf("%d offsets are left in partitions that another member of the group holds; stop it, or pass another --group", report.Behind)
		}
		if report.Held > 0 {
			c.note("%d offsets wait for the rest of their source transaction.", report.Held)
		}
		return printLoaded(c, summary{Tables: report.Results}, d.JSON, err)
	})
}

// checkGroup keeps a second database out of the first one's group, which both get by default. It would start where the
// first has got to, and then take records that the first never sees. Naming the group, or a signal topic, shows that it is meant.
func (d drainKafkaCommand) checkGroup(ctx context.Context, o opened) error {
	tables, err := o.Warehouse.Records(ctx)
	if err != nil || len(tables) > 0 || d.Group != "" || d.SignalTopic != "" {
		return err
	}
	subscription, err := o.Subscription(ctx)
	if err != nil {
		return err
	}
	// The drain reports a cluster that cannot be asked, and a follower waits for it.
	if loaded, _ := subscription.HasLoaded(ctx); loaded {
		return fmt.Errorf("the default consumer group %q has already loaded these topics into another database, so this new one would get none of their rows.\n"+
			"Give it a group of its own, as in --group %[1]s-2, and it loads them from the start", consumer.DefaultGroup)
	}
	return nil
}
