package function

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"pintail/internal/mappings"
	"pintail/shared/cdc"
)

// isWatch recognises the input of kafka-batch's schedule. A mapping's payload is never this short.
func isWatch(payload []byte) bool {
	var input struct{ Watch string }
	return len(payload) < 64 && json.Unmarshal(payload, &input) == nil && input.Watch == "mappings"
}

// watch reports how many of the function's own mappings are not delivering. It sends the warehouse no statement, so it does not wake it.
func (k *kafkaBatch) watch(ctx context.Context) error {
	invocation, ok := lambdacontext.FromContext(ctx)
	if !ok {
		return errors.New("the mappings can be watched only under Lambda, which tells a function its name")
	}
	loaded, err := k.pipeline.AWS()
	if err != nil {
		return err
	}
	all, err := mappings.List(ctx, lambda.NewFromConfig(loaded), k.stack, invocation.InvokedFunctionArn)
	if err != nil {
		return err
	} else if len(all) == 0 {
		return cdc.Stop("the function has no event-source mapping, so one was deleted by hand; raise MappingGeneration and deploy again")
	}
	failing := 0
	for _, m := range all {
		if m.Trouble != "" {
			failing++
			k.log.Warn(m.Topic, m.Trouble)
		}
	}
	k.log.Mappings(failing)
	return nil
}
