// Package function owns the Lambda functions: their settings from the environment, secrets,
// warm connections, deadlines and the log. Each trigger's file holds the rest of its function.
package function

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambda/messages"
	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/aws/aws-sdk-go-v2/aws"

	_ "pintail/infra/oldlibs" // so that the binary starts on provided.al2023
	"pintail/infra/version"
	"pintail/shared/cdc"
	"pintail/shared/cdc/fault"
	"pintail/shared/heap"
	"pintail/shared/pipeline"
	"pintail/shared/secrets"
	"pintail/shared/secrets/private"
	"pintail/shared/telemetry"
	"pintail/shared/warehouse"
)

// Environment is a function's view of its process.
type Environment struct {
	// Getenv is called only while the function is constructed.
	Getenv func(name string) string
	Log    io.Writer
}

// Response is the answer to a trigger. Mappings and schedules ignore it; sam local invoke prints it.
type Response struct {
	Tables []cdc.Result `json:"tables"`
	// Behind means that a drain left changes for the next run.
	Behind bool `json:"behind,omitempty"`
}

// Function handles one invocation at a time, as Lambda delivers them. Nothing connects before an
// invocation needs it, since Lambda allows ten seconds to start and MotherDuck can take most of them.
type Function struct {
	trigger
	pipeline *pipeline.Pipeline
	log      *telemetry.Log
	aws      aws.Config
	secrets  *secrets.Store
	health   healthWatch

	name, stack, configFile string
	memory                  pipeline.Memory
}

// trigger is the part of a function that depends on what invokes it.
type trigger struct {
	// handle does one invocation's work. It must be safe to repeat.
	handle func(ctx context.Context, payload []byte) (Response, error)
	// refused, if set, reports whether an error of handle is a refused login. If so, the secrets are read again
	// and handle is retried once.
	refused func(err error) bool
}

// newFunction reads the settings that all functions share. complete adds the function's sources to them, and sets its trigger.
func newFunction(name string, env Environment, complete func(*Function, *pipeline.Settings) error) (*Function, error) {
	f := &Function{name: name, stack: env.Getenv("PINTAIL_STACK")}
	f.configFile = filepath.Join(env.Getenv("LAMBDA_TASK_ROOT"), "pintail.yaml")
	f.log = telemetry.New(telemetry.Options{
		Out: env.Log, Stack: f.stack, Function: name, HeartbeatTopics: env.list("PINTAIL_HEARTBEAT_TOPICS"),
	})
	settings, err := f.readSettings(env)
	if err == nil {
		err = complete(f, &settings)
	}
	if err != nil {
		return nil, err
	}
	f.pipeline = pipeline.New(settings)
	return f, nil
}

// Start serves a function under Lambda, and never returns.
func Start(construct func(Environment) (*Function, error)) {
	private.ByDefault()
	// MotherDuck's extension reads HOME itself, whatever DuckDB was told.
	if os.Getenv("HOME") == "" {
		_ = os.Setenv("HOME", os.TempDir()) // fails only for a malformed name
	}
	f, err := construct(Environment{Getenv: os.Getenv, Log: os.Stdout})
	if err != nil {
		telemetry.New(telemetry.Options{Out: os.Stdout}).Failed(fault.BadSetting.Wrap(err))
		os.Exit(1)
	}
	f.log.Started(version.Commit(), warehouse.FormatVersion)
	debug.SetMemoryLimit(f.memory.GoBytes())
	heap.Pace()
	lambda.Start(f)
}

// Invoke implements lambda.Handler. Its error holds no secret, and has the type Stop if it
// needs a person and Retry otherwise.
func (f *Function) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	if invocation, ok := lambdacontext.FromContext(ctx); ok {
		f.log.Begin(invocation.AwsRequestID)
	}
	ctx, cancel := beforeDeadline(ctx)
	defer cancel()
	answer, err := f.dispatch(ctx, payload)
	if err == nil {
		return answer, nil
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("gave up before Lambda's timeout, and the next attempt will resume; "+
			"if this repeats, check the network or raise MemoryMB: %w", err)
	}
	// A person may fix any failure by correcting a secret, so the next invocation reads them all again.
	f.reset()
	f.log.Failed(err)
	failure := messages.InvokeResponse_Error{Type: "Retry", Message: f.log.Redact(err.Error())}
	if fault.IsStop(err) {
		failure.Type = "Stop"
	}
	return nil, failure
}

// Close releases the warehouse. Lambda never calls it.
func (f *Function) Close() error { return f.pipeline.Close() }

func (f *Function) dispatch(ctx context.Context, payload []byte) ([]byte, error) {
	if request, ok := operatorRequest(payload); ok {
		return f.operate(warehouse.During(ctx, warehouse.Run{Name: string(request.Action), ByHand: true}), request)
	}
	ctx = warehouse.During(ctx, warehouse.Run{Name: f.name, Started: time.Now()})
	sent := f.pipeline.Warehouse.Sent()
	response, err := f.handle(ctx, payload)
	if err != nil && f.refused != nil && f.refused(err) {
		f.reset()
		response, err = f.handle(ctx, payload)
	}
	if f.pipeline.Warehouse.Sent() > sent && (err == nil || fault.IsStop(err)) {
		f.reportHealth(ctx, err != nil)
	}
	f.pipeline.Conclude(ctx)
	if err != nil {
		return nil, err
	}
	return json.Marshal(response)
}

// warned has the secrets read again, since a source's login that was rotated fails no invocation.
func (f *Function) warned(text string) {
	f.log.Warn("", text)
	f.secrets.Forget()
}

func (f *Function) reset() {
	f.secrets.Forget()
	f.pipeline.Reset()
}

// beforeDeadline leaves time to roll back and say why. At Lambda's own deadline the process is killed in silence.
func beforeDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, ok := ctx.Deadline()
	if !ok {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, deadline.Add(-min(5*time.Second, time.Until(deadline)/4)))
}
