package duck

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/duckdb/duckdb-go/v2"

	"pintail/shared/cdc/fault"
	"pintail/shared/warehouse/retry"
	"pintail/shared/warehouse/sqlgen"
)

// failed is an error that is known to be a kind of failure.
type failed struct {
	retry.Failure
	text  string
	cause error
}

func (e *failed) Error() string { return e.text }

// Is matches the cause without exposing it, since its text is not redacted.
func (e *failed) Is(target error) bool { return errors.Is(e.cause, target) }

// Failed returns an error that Classify takes for a kind of failure.
func Failed(failure retry.Failure, text string) error { return &failed{Failure: failure, text: text} }

// ErrOutdated ends an attempt that went on from what is no longer stored.
var ErrOutdated = Failed(retry.Outdated, "another writer changed the table's state")

// Classify returns what an error means for the attempt that met it.
func Classify(err error) retry.Failure {
	known, found := errors.AsType[*failed](err)
	switch {
	case err == nil:
		return retry.None
	case !found || fault.IsStop(err):
		return retry.Final
	}
	return known.Failure
}

// These are the phrases of DuckDB and MotherDuck that Pintail goes by. Neither has a type for them:
// a COMMIT that fails for want of memory or disk has the same type as one that meets a conflict.
var (
	refusals = []string{
		"Jwt is expired", "Invalid MotherDuck token", "not authenticated", "Jwt header is an invalid JSON", "UNAUTHENTICATED",
	}
	conflicts    = []string{"write-write conflict", "Conflict on", "Transaction conflict"}
	outOfMemory  = []string{"Out of Memory", "failed to pin block", "could not allocate block", "failed to allocate data"}
	outOfDisk    = regexp.MustCompile(`(?i)no space left on device|file too large|disk quota exceeded|max_temp_directory_size`)
	writeRefusal = regexp.MustCompile(`(?i)read[- _]?(only|scaling)|permission[ _]denied`)
)

const (
	catalogChanged   = "Remote catalog has changed"
	checkpointFailed = "Failed to create checkpoint"
	alreadyExists    = "already exists"
	fileLocked       = "Could not set lock"
	replayFailed     = "Failure while replaying WAL"
	noDatabase       = "no database/share named"
	notAQuery        = "Expected a single SELECT statement"
	foreignKey       = "foreign key"
	stillClosing     = "Unique file handle conflict" // another connection of this process has not let go of the file
)

func mentions(err error, phrases ...string) bool {
	return err != nil && slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
}

// redacted classifies a failure to connect or to run a statement, and removes any token from its text.
func redacted(cause error, token string) error {
	if cause == nil {
		return nil
	}
	text := cause.Error()
	if token != "" {
		text = strings.NewReplacer(token, "[redacted]", url.QueryEscape(token), "[redacted]").Replace(text)
	}
	text, _, _ = strings.Cut(text, "\n\nLINE ") // DuckDB's excerpt of the SQL
	err := &failed{text: "warehouse: " + text, cause: cause}
	err.Failure = err.classify()
	return err
}

func (e *failed) classify() retry.Failure {
	typed, found := errors.AsType[*duckdb.Error](e.cause)
	is := func(kinds ...duckdb.ErrorType) bool { return found && slices.Contains(kinds, typed.Type) }
	switch {
	case is(duckdb.ErrorTypeConversion):
		return retry.Final // first, since these quote users' values
	case mentions(e, sqlgen.Outranked):
		return retry.Outranked
	case outOfDisk.MatchString(e.text):
		return retry.DiskFull
	case mentions(e, outOfMemory...):
		return retry.Exhausted
	case mentions(e, catalogChanged): // running it again on the same connection may never help
		return retry.Broken
	case mentions(e, refusals...):
		return retry.Refused
	case is(duckdb.ErrorTypeTransaction), mentions(e, conflicts...):
		return retry.Conflict
	case is(duckdb.ErrorTypeCatalog, duckdb.ErrorTypeBinder):
		return retry.Missing
	}
	return retry.Broken
}

// AlreadyExists reports whether a statement failed because the name that it would create is taken.
func AlreadyExists(err error) bool { return mentions(err, alreadyExists) }

// WriteRefusal returns the error within err with which DuckDB, MotherDuck or the system refused a write, or nil.
func WriteRefusal(err error) error {
	if known, found := errors.AsType[*failed](err); found && writeRefusal.MatchString(known.text) {
		return known
	}
	return nil
}

// ChangedByHand is the stop for a table that stays retry.Missing.
func ChangedByHand(err error) error {
	return fault.WarehouseEdited.Stop(
		"%w. If one of Pintail's tables was changed by hand, undo that, or drop the table and load it again", err)
}

type general struct{ error }

func (e general) Unwrap() error { return e.error }

// General marks a stop as one that is about the whole warehouse, and so cannot be stored in it.
func General(stop error) error { return general{stop} }

// IsGeneral reports whether General has marked an error.
func IsGeneral(err error) bool { return errors.As(err, new(general)) }
