package duck

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"pintail/shared/cdc/fault"
)

// Options say where a warehouse is and how to use it. Only Target is required.
type Options struct {
	// Target is a DuckDB file, or md:NAME.
	Target string
	// Access defaults to Owner.
	Access Access
	// Token returns the MotherDuck token. refresh is set after the last one was refused.
	Token func(ctx context.Context, refresh bool) (string, error)
	// Staging defaults to StageParquet.
	Staging Staging
	// WorkDir, if set, holds DuckDB's home, extension and temporary folders.
	WorkDir     string
	MemoryLimit int64 // bytes
	Threads     int
	// PromptTimeout bounds connecting, and the statements that do no real work, such as BEGIN. Those come first, so a
	// connection that died while Lambda was frozen costs only this. The default is 20 seconds for MotherDuck, and none for a file.
	PromptTimeout time.Duration
	// Patience is how long an operation waits for other writers. The default is 2 minutes.
	Patience time.Duration
	// Borrow has a file that another process holds wait, for up to Patience, if that process will Lend it.
	Borrow bool
	// Intercept, if set, is called in place of every statement sent to the warehouse, and sends it
	// by calling run. An error of its own counts as a broken connection.
	Intercept func(statement string, run func() error) error
	// Home, if set, is a schema that holds Pintail's own tables in place of the usual one.
	Home string
}

// IsMotherDuck reports whether a target names a MotherDuck database.
func IsMotherDuck(target string) bool { return strings.HasPrefix(target, "md:") }

// Access says what an opener may do to a warehouse that is empty, or in an older format.
// Either is a one-way step that stops every older build, so it belongs to whoever knows that none is loading.
type Access uint8

const (
	// Owner creates and migrates: a stack's function, or a command that writes to a file.
	Owner Access = iota
	// Founder creates, but does not migrate: a stack may be loading a MotherDuck database that has Pintail's schema.
	Founder
	// Guest does neither, since a stack is known to load the warehouse.
	Guest
	// Reader does neither. It finds nothing in an empty warehouse.
	// It reads an older format as it is, and changes no table's entry in one.
	Reader
)

// Staging is where a batch waits, on this machine, for the statements that read it.
type Staging string

const (
	// StageTemp is a TEMP table on the warehouse's connection.
	StageTemp Staging = "temp"
	// StageParquet is a Parquet file, which MotherDuck is known to read within a transaction.
	StageParquet Staging = "parquet"
)

// dsn returns the driver's name for the target. It holds the token.
func (o Options) dsn(token string) (string, error) {
	if o.Target == "" || o.Target == "md:" || strings.ContainsAny(o.Target, "?#%") {
		// The target is not quoted here, as what follows a ? is likely to be a token.
		return "", fault.BadSetting.Stop(
			"the warehouse must be a DuckDB file or md:NAME, with no ?, # or %% in it; a MotherDuck token goes in MOTHERDUCK_TOKEN")
	}
	settings, err := o.settings()
	if err != nil {
		return "", err
	}
	if !IsMotherDuck(o.Target) {
		// An absolute path has no prefix that DuckDB could take for an extension's.
		path, err := filepath.Abs(o.Target)
		return path + "?" + settings.Encode(), err
	}
	if token == "" { // the client would open a browser and wait
		return "", fault.BadSetting.Stop("%q needs a MotherDuck token; set MOTHERDUCK_TOKEN, or the stack's token secret", o.Target)
	}
	settings.Del("autoinstall_known_extensions")
	settings.Set("motherduck_token", token)
	settings.Set("motherduck_attach_mode", "single")
	// A cached instance would refuse a rotated token as a different configuration.
	settings.Set("motherduck_dbinstance_inactivity_ttl", "0s")
	settings.Set("custom_user_agent", "pintail")
	return o.Target + "?" + settings.Encode(), nil
}

// settings returns the configuration of a local DuckDB instance.
func (o Options) settings() (url.Values, error) {
	// Staged files are read once.
	settings := url.Values{"autoinstall_known_extensions": {"false"}, "enable_external_file_cache": {"false"}}
	if o.MemoryLimit > 0 {
		settings.Set("memory_limit", fmt.Sprint(o.MemoryLimit, "B"))
	}
	if o.Threads > 0 {
		settings.Set("threads", strconv.Itoa(o.Threads))
	}
	if o.WorkDir == "" {
		return settings, nil
	}
	settings.Set("home_directory", o.WorkDir)
	settings.Set("extension_directory", filepath.Join(o.WorkDir, "extensions"))
	settings.Set("temp_directory", filepath.Join(o.WorkDir, "spill"))
	return settings, os.MkdirAll(o.WorkDir, 0o700)
}
