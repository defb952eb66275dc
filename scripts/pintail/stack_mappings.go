package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"pintail/shared/ops"
)

// mapping is one of a stack's event-source mappings.
type mapping struct {
	topic string
	// group is set for a mapping of KafkaBrokers, which kafka-drain can reach too.
	group string
	// trouble, unless empty, says why no record is being applied.
	trouble string
}

// mappings asks Lambda itself, since kafka-batch has no connection to the brokers.
func (d *deployment) mappings(ctx context.Context) ([]mapping, error) {
	i := slices.IndexFunc(d.functions, func(f deployedFunction) bool { return f.kind == kafkaBatch })
	if i < 0 {
		return nil, nil
	}
	var all []mapping
	pages := lambda.NewListEventSourceMappingsPaginator(d.lambda, &lambda.ListEventSourceMappingsInput{FunctionName: &d.functions[i].name})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing the event-source mappings: %w; check that you may lambda:ListEventSourceMappings", err)
		}
		for _, m := range page.EventSourceMappings {
			for _, topic := range m.Topics {
				all = append(all, d.readMapping(topic, m))
			}
		}
	}
	return all, nil
}

func (d *deployment) readMapping(topic string, from types.EventSourceMappingConfiguration) mapping {
	m := mapping{topic: topic}
	if own := from.SelfManagedKafkaEventSourceConfig; own != nil {
		m.group = aws.ToString(own.ConsumerGroupId)
	}
	switch state, result := aws.ToString(from.State), aws.ToString(from.LastProcessingResult); {
	case strings.HasPrefix(state, "Disabl"):
		m.trouble = fmt.Sprintf("its event-source mapping is disabled; run `aws lambda update-event-source-mapping --uuid %s --enabled`", aws.ToString(from.UUID))
	case strings.HasPrefix(result, "PROBLEM"):
		m.trouble = fmt.Sprintf("its event-source mapping reports %q; read the log /pintail/%s/%s, or if that is silent check the mapping's network and secret", result, d.name, kafkaBatch)
	}
	return m
}

// scope returns a function's share of a report on the whole stack. first is whether no other has answered yet.
func (f deployedFunction) scope(first bool, mappings []mapping) ops.Scope {
	scope := ops.Scope{SourcesOnly: !first}
	for _, m := range mappings {
		scope.Topics = append(scope.Topics, m.topic)
		if f.kind == kafkaDrain && m.group != "" {
			scope.Mappings = append(scope.Mappings, ops.Mapping{Topic: m.topic, Group: m.group})
		}
	}
	return scope
}
