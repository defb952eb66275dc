package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pintail/shared/cdc"
	"pintail/shared/cdc/value"
	"pintail/shared/glob"
)

func (c Config) validate() error {
	if c.ViewSchema == "*" || strings.HasPrefix(strings.ToLower(c.ViewSchema), cdc.Prefix) || strings.ContainsRune(c.ViewSchema, 0) {
		return fmt.Errorf(`view_schema is %q; views need a schema of their own, such as "*_clean"`, c.ViewSchema)
	}
	for _, pattern := range slices.Sorted(maps.Keys(c.Tables)) {
		if !glob.Valid(pattern) || pattern == "" {
			return fmt.Errorf("tables: %q is not a source or a glob; %s", pattern, glob.Syntax)
		}
		if t := c.Tables[pattern]; t.Merge && t.Table.Name == "" && glob.IsPattern(pattern) {
			return fmt.Errorf("tables: %q: `merge` needs a `table` for the sources to share, such as shop.orders or \"shop.*\"", pattern)
		}
		if err := c.Tables[pattern].validate(); err != nil {
			return fmt.Errorf("tables: %q: %w", pattern, err)
		}
	}
	return nil
}

const mostFlatten = 16

func (t Table) validate() error {
	problems := []error{
		oneOf("mend", t.Mend, MendAuto, MendAsk),
		oneOf("order", t.Order, OrderSource, OrderOffset),
		oneOf("decimal_handling", t.DecimalHandling, DecimalPrecise, DecimalString, DecimalDouble),
		oneOf("on_truncate", t.OnTruncate, TruncateMirror, TruncateIgnore),
		oneOf("on_column_drop", t.OnColumnDrop, ColumnDropMirror, ColumnDropKeep),
		oneOf("on_wrong_format", t.OnWrongFormat, WrongFormatStop, WrongFormatDeadLetter),
		oneOf("mode", t.Mode, ModeSnapshot, ModeStream),
		oneOf("on_drop", t.OnDrop, DropMirror, DropStop),
	}
	refuse := func(wrong bool, format string, args ...any) {
		if wrong {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	refuse(t.MaxColumns < 0 || t.MaxColumns > cdc.MaxFields, "max_columns must be from 1 to %d", cdc.MaxFields)
	refuse(t.Flatten < 0 || t.Flatten > mostFlatten, "flatten must be from 0 to %d; declare deeper paths under `columns`",
		mostFlatten)
	refuse(len(distinct(t.Key)) != len(t.Key), "key names a field twice; list each once")
	for _, field := range t.Key {
		refuse(t.ExcludesKey(field), "the key field %q cannot be excluded; hash it instead", field)
	}
	for _, field := range t.Include {
		refuse(t.ExcludesKey(field), "%q is under both include and exclude; keep one", field)
	}
	for _, field := range t.Hash {
		refuse(t.ExcludesKey(field), "%q is under both exclude and hash; keep one", field)
	}
	for _, field := range t.Unmasked {
		refuse(t.ExcludesKey(field) || t.Hashes(field), "%q is both masked and under unmasked; keep one", field)
	}
	for _, field := range slices.Sorted(maps.Keys(t.Columns)) {
		kind := t.Columns[field].Kind
		refuse(kind == value.Unknown || kind == value.SafeInt || t.Columns[field].Varying(),
			"columns: %q needs a type, such as BIGINT or VARCHAR", field)
	}
	return errors.Join(problems...)
}

func oneOf[T ~string](key string, value T, allowed ...T) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%s is %q; use one of %q", key, value, allowed)
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
